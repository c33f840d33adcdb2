"""A study submitted to the cluster of infra/cluster.py, through a stop and the loss of a node."""

import ipaddress
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import psutil
import pytest
import requests

pytestmark = pytest.mark.cluster

INFRA = Path(__file__).parents[2] / "infra"

STUDY = """
models = ["relu", "held"]
trials = 6
splits = 2
folds = 2
seeds = 2
max_neurons = 4
baselines = ["naive", "linear"]

[[data]]
file = "../tables/near.csv"
target = "y"

[[data]]
file = "{root}/tables/far*.csv"
target = "y"

[search]
steps = 20

[model.held]
neuron = "{root}/neurons/held.py:neuron"
"""

# While `hold` exists, a worker that loads this neuron waits, and names its node. So the test can
# act while trials are certainly in flight.
NEURON = """
import pathlib, sys, time
from sp_core.neurons import NEURONS

neuron = NEURONS["sp"]

if (ray := sys.modules.get("ray")) and ray.is_initialized():
    context, hold = ray.get_runtime_context(), pathlib.Path("{root}/hold")
    if hold.exists() and context.worker.mode == ray.WORKER_MODE:
        (hold / f"{{context.get_job_id()}}-{{context.get_node_id()}}").touch()
        while hold.exists():
            time.sleep(0.1)
"""


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


class Site:
    """The cluster, and a user's folders beside it."""

    def __init__(self, root):
        self.root, self.folder, self.clients = root, root / "cluster", []
        self.environment = {
            k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "MLFLOW_"))
        }

    def manage(self, *arguments):
        command = [sys.executable, INFRA / "cluster.py", *arguments, "--folder", self.folder]
        return subprocess.run([*command, "--cpus", "1"], check=True, stdout=subprocess.PIPE).stdout

    def start(self, *arguments, **environment):
        self.clients.append(
            subprocess.Popen(
                [sys.executable, "-m", "spgrow", *arguments],
                cwd=self.root / "my study",
                env=self.environment | environment,
                text=True,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        )
        return self.clients[-1]

    def command(self, *arguments, status=0, **environment):
        return self.finish(self.start(*arguments, **environment), status)

    @staticmethod
    def finish(process, status=0):
        said = process.communicate(timeout=600)[0]
        assert process.returncode == status, said
        assert "Traceback" not in said
        return said

    def processes(self):
        found = set()
        for record in (self.folder / "logs").glob("*.pid"):
            leader = psutil.Process(int(record.read_text().split()[0]))
            found |= {leader, *leader.children(recursive=True)}
        return found

    def stored_trials(self):
        with closing(sqlite3.connect(self.folder / "runs" / "sales" / "store.db")) as db:
            return set(db.execute("SELECT * FROM trials"))


@pytest.fixture(scope="module")
def site():
    # Not pytest's own folder: under root, PostgreSQL's account could not enter that.
    site = Site(root := Path(tempfile.mkdtemp(prefix="spgrow-test-")).resolve())
    root.chmod(0o711)
    for name in ("my study", "tables", "neurons"):
        (root / name).mkdir()
    for seed, name in enumerate(["near", "far-1"]):
        a, b = np.random.default_rng(seed).normal(size=(2, 80))
        pl.DataFrame({"a": a, "b": b, "y": abs(a) * b}).write_csv(root / "tables" / f"{name}.csv")
    (root / "my study" / "sales.toml").write_text(STUDY.format(root=root))
    (root / "neurons" / "held.py").write_text(NEURON.format(root=root))
    site.command("run", "sales.toml", "--out", "local", "--workers", "1", "--track", "none")
    try:
        site.manage("up")
        # The head has some trials already, since none ends while the story holds the workers.
        begun = ("--out", site.folder / "runs", "--trials", "2", "--track", "none")
        site.command("run", "sales.toml", "--workers", "1", *begun)
        show = f"source '{site.folder}/env.sh'; env -0"
        settings = subprocess.check_output(["bash", "-c", show], env=site.environment, text=True)
        site.environment = dict(line.split("=", 1) for line in settings.split("\0") if line)
        yield site
    finally:
        for client in site.clients:
            client.kill()
        site.manage("down")
        shutil.rmtree(root)


@pytest.fixture(scope="module")
def story(site):
    """Submits, leaves, returns, stops, resumes, loses a node and gains one."""
    (hold := site.root / "hold").mkdir()
    password = site.environment["MLFLOW_TRACKING_PASSWORD"]
    uri = site.environment["MLFLOW_TRACKING_URI"].replace("//", f"//admin:{password}@")
    submit = ("submit", "sales.toml", "--tracking-uri", uri)
    seen = SimpleNamespace()

    def held(count):
        wait_for(lambda: len(list(hold.iterdir())) >= count)

    seen.detached = site.command(*submit, "--detach")
    held(2)
    following = site.start(*submit)
    seen.returned = following.stdout.readline()
    following.stdout.readline()  # of the job's log
    following.send_signal(signal.SIGINT)
    seen.left = site.finish(following, 130)

    table = site.root / "tables" / "near.csv"
    rows = table.read_text()
    table.write_text(rows + "1,2,3\n")
    seen.refused = site.command(*submit, status=1)
    table.write_text(rows)

    seen.stopped = site.command(*submit, "--stop", "--fetch")
    seen.trials_at_stop = site.stored_trials()

    following = site.start(*submit)
    held(4)
    site.manage("down", "--only", "worker-1")  # SIGKILL, with a trial in flight
    site.manage("up", "--only", "worker-1")
    held(5)  # the new node has been given work
    shutil.rmtree(hold)
    seen.finished = site.finish(following)
    return seen


def test_one_command_starts_returns_to_and_resumes_the_job(site, story):
    job = story.detached.split()[3]
    assert story.returned == f"Found the job {job}\n"
    assert "The job goes on" in story.left
    assert "other data" in story.refused
    assert "Stopped" in story.stopped
    assert story.finished.startswith("Started the job")
    assert set() < story.trials_at_stop < site.stored_trials()


def test_results_equal_a_local_runs_and_every_run_is_on_the_server(site, story):
    here, uri = site.root / "my study", site.environment["MLFLOW_TRACKING_URI"]
    assert [path.name for path in (here / "runs").iterdir()] == ["sales"]
    trials = pl.read_parquet(here / "runs/sales/trials.parquet")
    assert trials["state"].to_list() == ["complete"] * 48
    audit = [sys.executable, INFRA / "audit.py", here / "runs/sales", here / "local/sales", uri]
    subprocess.run(audit, check=True, env=site.environment)
    [served] = (site.folder / "artifacts").rglob("report.html")
    assert served.read_bytes() == (here / "runs/sales/report.html").read_bytes()


def test_other_local_results_are_not_overwritten(site, story):
    store = site.root / "my study/local/sales/store.db"
    before = store.read_bytes()
    assert "local/sales-2" in site.command("submit", "sales.toml", "--fetch", "--out", "local")
    assert store.read_bytes() == before


def test_a_wrong_token_is_refused(site):
    assert "token" in site.command("submit", "sales.toml", status=1, RAY_AUTH_TOKEN="wrong")


def test_mlflow_needs_its_password(site):
    url = (
        f"{site.environment['MLFLOW_TRACKING_URI']}/api/2.0/mlflow/experiments/get?experiment_id=0"
    )
    logins = [None, ("admin", "wrong"), ("admin", site.environment["MLFLOW_TRACKING_PASSWORD"])]
    assert [requests.get(url, auth=login).status_code for login in logins] == [401, 401, 200]


def test_every_socket_is_on_loopback(site):
    hosts = set()
    for process in site.processes():
        with suppress(psutil.NoSuchProcess):
            for found in process.net_connections():
                hosts |= {
                    end.ip.removeprefix("::ffff:") for end in (found.laddr, found.raddr) if end
                }
    assert "127.0.0.1" in hosts
    assert all(ipaddress.ip_address(host).is_loopback for host in hosts), hosts


def test_no_secret_reaches_a_log_a_command_a_job_or_the_results(site, story):
    secrets = {path.name: path.read_text() for path in (site.folder / "secrets").iterdir()}
    jobs = requests.get(
        f"{site.environment['RAY_API_SERVER_ADDRESS']}/api/jobs/",
        headers={"Authorization": f"Bearer {secrets['ray-token']}"},
    )
    assert "spgrow-study" in jobs.text
    texts = {"jobs": jobs.content, "output": repr(story).encode()}
    for process in site.processes():
        with suppress(psutil.NoSuchProcess):
            texts[process.pid] = repr(process.cmdline()).encode()
    scratch = Path(json.loads((site.folder / "cluster.json").read_text())["scratch"])
    folders = [site.folder / name for name in ("logs", "runs", "artifacts", "postgres")]
    for folder in [*folders, *scratch.glob("**/logs"), site.root / "my study"]:
        for path in filter(Path.is_file, folder.rglob("*")):
            with suppress(FileNotFoundError):
                texts[path] = path.read_bytes()
    assert any("job-driver" in str(place) for place in texts)
    for secret in secrets.values():
        assert [place for place, text in texts.items() if secret.encode() in text] == []


def test_down_stops_what_up_started_and_nothing_else(site, story):
    started = site.processes()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        site.manage("down", "--only", "mlflow")
        # As after a reboot, when a recorded id has gone to another process.
        (site.folder / "logs" / "mlflow.pid").write_text(f"{stranger.pid} 1000000000")
        assert b"running" not in site.manage("down")
        assert stranger.poll() is None
    for process in started:
        with suppress(psutil.NoSuchProcess):
            assert not process.is_running() or process.status() == psutil.STATUS_ZOMBIE, process
    assert len(site.stored_trials()) == 48
