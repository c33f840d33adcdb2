"""One study, run as users run it, seen through each of the other commands."""

import json
import re
import shutil
import subprocess

import polars as pl
import pytest

import spgrow

NAMES = ["a/b (50%)", "it's", "<script>", "=1+1", "курс_€"]
STUDY = """
name = "l'étude 100%"
trials = 11
splits = 2
folds = 2
seeds = 1
max_neurons = 4
[search]
steps = 20
"""
# Every connection is traced, where there is no network that one could reach.
ISOLATED = [
    "unshare",
    "--net",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]
TRACED = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,bind", "-o", "trace.txt"]


@pytest.fixture(scope="module")
def home(lab, tmp_path_factory):
    home = tmp_path_factory.mktemp("données 50%25 ?#")
    data = ""
    for seed, name in enumerate(NAMES):
        lab.table(seed=seed).rename({"y": name}).write_csv(home / f"{seed}.csv")
        data += f'[[data]]\nfile = "{seed}.csv"\nname = "{name}"\ntarget = "{name}"\n'
    (home / "study.toml").write_text(STUDY + data, encoding="utf-8")
    can_trace = all(map(shutil.which, ["strace", "unshare", "ip"]))
    can_trace = can_trace and subprocess.call([*ISOLATED, *TRACED, "true"], cwd=home) == 0
    prefix = [*ISOLATED, *TRACED] if can_trace else []
    out, err = lab.command("run", "study.toml", "--workers", 2, cwd=home, prefix=prefix)
    (home / "output.txt").write_text(out + err, encoding="utf-8")
    return home


@pytest.fixture(scope="module")
def folder(home):
    return next(home.glob("runs/*/store.db")).parent


def test_the_run_ends_on_a_verdict_without_noise(home, folder):
    output = (home / "output.txt").read_text(encoding="utf-8")
    assert output.startswith("Starting 220 trials in 20 searches.")
    assert re.search(r"Trials: \d+ of 220", output)
    assert all(word in output for word in ("relu", "sp", "naive", "linear", "spgrow ui"))
    assert not re.search(r"INFO|WARN|Warning|\d\d:\d\d:\d\d|pid=", output)
    assert "winner" in json.loads((folder / "verdict.json").read_bytes())
    assert len(list(folder.glob("models/*/*.safetensors"))) == 15
    assert {path.name for path in home.iterdir() if path.is_dir()} == {"runs"}


def test_nothing_but_loopback_is_contacted_or_listened_on(home):
    if not (home / "trace.txt").exists() or not (home / "trace.txt").read_text():
        pytest.skip("needs strace and network namespaces")
    calls = re.findall(
        r'(connect|bind)\(.*?port=htons\((\d+)\).*?"([^"]+)"', (home / "trace.txt").read_text()
    )
    assert len(calls) > 10
    assert {address for *_, address in calls} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_mlflow_has_every_run(lab, folder):
    lab.assert_tracked(folder)


def test_one_worker_gives_the_results_of_two(lab, home, folder):
    lab.command("run", "study.toml", "--workers", 1, "--out", "alone", "--track", "none", cwd=home)
    alone = spgrow.load(home / "alone" / folder.name)
    lab.assert_same(alone, spgrow.load(folder))
    assert alone.verdict["winner"] == spgrow.load(folder).verdict["winner"]
    shutil.rmtree(home / "alone")


def test_status_and_compare_find_the_study(lab, home, folder):
    status = json.loads(lab.command("status", "--json", cwd=home)[0])
    assert (status["state"], status["trials_done"], status["runs_waiting"]) == ("finished", 220, 0)
    verdict = (folder / "verdict.json").read_bytes()
    (folder / "verdict.json").unlink()
    lab.command("compare", "study.toml", cwd=home)
    assert (folder / "verdict.json").read_bytes() == verdict


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quikstart"], "Did you mean 'quickstart'"),
        (["run", "0.csv"], "--target"),
        (["run", "gone.csv", "--target", "y"], "gone.csv"),
        (["run", "study.toml", "--target", "y"], "[[data]]"),
        (["run", "study.toml", "--trials", "0"], "trials"),
        (["init"], "exists already"),
        (["status", "nowhere"], "no study in nowhere"),
    ],
)
def test_bad_input_ends_with_status_2(lab, home, arguments, message):
    assert message in lab.command(*arguments, cwd=home, status=2)[1]


def test_init_writes_the_study_of_a_table(lab, home, tmp_path):
    from spgrow import spec
    from spgrow.data.loading import load

    lab.command("init", home / "1.csv", "--target", "it's", "--drop", "b", cwd=tmp_path)
    study = spec.read(tmp_path / "study.toml")
    [dataset] = load(study.data, study.base).datasets
    assert (study.name, dataset.features) == ("1", 1)
    assert dataset.y.tolist() == pl.read_csv(home / "1.csv")["it's"].to_list()
