"""Studies on hosts that share no disk, while hosts are lost, added and cut off."""

import time
from types import SimpleNamespace

import pytest
from hosts import wait_for
from testbed import KINDS, Testbed, script, stored, write_study

from spgrow.results.store import STORE
from spgrow.tracking.receipt import Receipt

pytestmark = pytest.mark.cluster

# Taken in this order, each leaves room on a node of one CPU for one trial of every later study.
CPUS = {"grown": 0.55, "deep": 0.3, "classes": 0.15}
KEYS = """
models = ["one", "other"]
model = {{ one.neuron = "{kind}.py:one", other.neuron = "{kind}.py:other" }}
trials = 4
splits = 2
cpus = {cpus}
"""
# A worker that loads these says so on its host's disk, and waits while there is a file `hold`.
NEURONS = """
import pathlib, sys, time
from sp_core.neurons import NEURONS

one, other = NEURONS["relu"], NEURONS["sp"]
if sys.argv[0].endswith("default_worker.py"):
    (pathlib.Path.home() / "working-on-{kind}").touch()
    while (pathlib.Path.home() / "hold").exists():
        time.sleep(0.1)
"""


@pytest.fixture(scope="module")
def bed(network):
    bed = Testbed(network)
    bed.start()
    return bed


@pytest.fixture(scope="module")
def story(bed):
    laptop, (lost, cut, late) = bed.laptop, bed.nodes
    folders = [bed.head.disk / "spgrow-runs" / kind for kind in KINDS]
    submit = f"spgrow submit --ray {bed.job_server}"
    for node in (lost, cut):
        (node.disk / "hold").touch()
    bed.join(lost, cut)
    for kind in KINDS:
        write_study(laptop.disk, kind, KEYS.format(kind=kind, cpus=CPUS[kind]))
        (laptop.disk / f"{kind}.py").write_text(NEURONS.format(kind=kind))
        laptop.run(f"{submit} {kind}.toml --detach")
        for node in (lost, cut):
            wait_for((node.disk / f"working-on-{kind}").exists)
    following = [laptop.start(f"{submit} {kind}.toml") for kind in KINDS]
    wait_for(lambda: all(Receipt.read(folder).experiment for folder in folders))

    for host in (lost, cut, bed.tracker):
        host.cut_off()
    back = time.monotonic() + 60
    lost.power_off()
    (cut.disk / "hold").unlink()  # its trials end, and their results have nowhere to go
    bed.join(late)
    wait_for(lambda: all(stored(folder) and Receipt.read(folder).error for folder in folders))
    bed.tracker.reconnect()
    for kind in KINDS:
        laptop.run(f"spgrow run {kind}.toml --out local --workers 1 --track none")
    time.sleep(max(0, back - time.monotonic()))
    cut.reconnect()

    said = [laptop.finish(process) for process in following]
    # A study that ended before MLflow was back has runs waiting, which the same command delivers.
    for kind, folder in zip(KINDS, folders, strict=True):
        if Receipt.read(folder).error:
            laptop.run(f"{submit} {kind}.toml")
    return SimpleNamespace(said=dict(zip(KINDS, said, strict=True)))


@pytest.mark.parametrize("kind", KINDS)
def test_the_tables_equal_a_local_runs_and_mlflow_has_everything_once(bed, story, kind):
    assert "Traceback" not in story.said[kind]
    assert stored(bed.laptop.disk / "runs" / kind) == 16
    assert (bed.nodes[2].disk / f"working-on-{kind}").exists()
    bed.laptop.run(f"python {script('audit.py')} runs/{kind} local/{kind} {bed.tracking_uri}")


def test_the_hosts_share_no_disk_and_have_no_way_out(bed, story):
    assert (bed.head.disk / "spgrow-runs/grown" / STORE).exists()
    node = bed.nodes[2]
    assert node.run(f"find . -name '*.csv' -path '*laptop*' -o -name {STORE}") == ""
    assert [line.split()[0] for line in node.run("ip route").splitlines()] == ["10.0.0.0/24"]
