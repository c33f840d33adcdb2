"""infra/slurm.sh under a real Slurm: a controller and two nodes, which share a home folder.

The nodes' names resolve nowhere, and each machine's own host name leads to 127.0.1.1.
"""

import os
import shutil
from pathlib import Path

import pytest
from audit import table_faults
from hosts import wait_for
from testbed import script, stored, write_study

pytestmark = [pytest.mark.cluster, pytest.mark.slurm]

SETTINGS = """
ClusterName=test
SlurmctldHost=login({login.address})
SlurmUser=root
AuthInfo=socket={login.home}/shared/munge.socket
StateSaveLocation={login.home}/state
SlurmdSpoolDir={login.home}/spool
SlurmctldPidFile={login.home}/slurmctld.pid
SlurmdPidFile={login.home}/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
PropagateResourceLimits=NONE
NodeName=first NodeAddr={nodes[0].address} NodeHostname=node1 CPUs=1
NodeName=second NodeAddr={nodes[1].address} NodeHostname=node2 CPUs=1
PartitionName=all Nodes=ALL Default=YES
"""
KEYS = """
models = ["relu", "held"]
model.held.neuron = "held.py:neuron"
trials = 4
splits = 2
"""
# While `hold` exists, a worker that loads this neuron names its host there, and waits.
NEURON = """
import pathlib, socket, sys, time
from sp_core.neurons import NEURONS

neuron, hold = NEURONS["sp"], pathlib.Path("{hold}")
if sys.argv[0].endswith("default_worker.py") and hold.exists():
    (hold / socket.gethostname()).touch()
    while hold.exists():
        time.sleep(0.1)
"""
STOPPED = "Stopped. The same command goes on from what is stored."


class Slurm:
    def __init__(self, network):
        self.shared, self.hold = network.shared, network.shared / "hold"
        settings = {"SLURM_CONF": str(network.shared / "slurm.conf")}
        self.login = network.add("login", settings)
        self.nodes = [network.add(name, settings) for name in ("node1", "node2")]
        (self.shared / "slurm.conf").write_text(SETTINGS.format(login=self.login, nodes=self.nodes))
        (self.login.disk / "munge.key").write_bytes(os.urandom(64))
        (self.login.disk / "munge.key").chmod(0o600)
        self.login.serve(
            "munge",
            "munged --foreground --force --key-file ~/munge.key --socket ~/shared/munge.socket "
            "--pid-file ~/munge.pid --seed-file ~/munge.seed",
        )
        wait_for((self.shared / "munge.socket").exists)
        self.login.serve("slurm", "mkdir state; slurmctld -D")
        for node, name in zip(self.nodes, ("first", "second"), strict=True):
            node.serve("slurm", f"mkdir spool; slurmd -D -N {name}")
        wait_for(lambda: self.run("sinfo --noheader --format=%D,%t || true") == "2,idle")
        write_study(self.shared, "grown", KEYS)
        (self.shared / "held.py").write_text(NEURON.format(hold=self.hold))

    def run(self, command):
        return self.login.run(f"cd shared; {command}").strip()

    def submit(self, nodes=2, options="grown.toml --out runs"):
        sizes = f"--nodes={nodes} --cpus-per-task=1"
        return self.run(f"sbatch --parsable {sizes} {script('slurm.sh')} {options}")

    def until_held(self):
        """Wait until both nodes have a trial in flight."""
        wait_for(lambda: {path.name for path in self.hold.iterdir()} == {"node1", "node2"})
        for path in self.hold.iterdir():
            path.unlink()

    def state(self, job):
        return self.run(f"squeue --noheader --states=all --jobs={job} --format=%T")

    def ended(self, job):
        """The job's state and output, once it has left the nodes as it found them."""
        wait_for(lambda: self.state(job) not in ("RUNNING", "COMPLETING", "PENDING"))
        said = (self.shared / f"slurm-{job}.out").read_text()
        assert "Traceback" not in said, said
        for node in self.nodes:
            wait_for(lambda node=node: not node.processes("ray"), 30)
        assert not list(self.shared.glob(".spgrow-*"))
        return self.state(job), said

    def rays_folders(self):
        found = set()
        for node in self.nodes:
            [raylet] = node.processes("--raylet_socket_name")
            [flag] = [flag for flag in raylet.cmdline() if flag.startswith("--temp_dir=")]
            found.add(Path(flag.partition("=")[2]).parent)
        assert [folder.exists() for folder in found] == [True, True]
        return found


@pytest.fixture(scope="module")
def slurm(network):
    slurm = Slurm(network)
    slurm.run("spgrow run grown.toml --out local --workers 1 --track none")
    return slurm


@pytest.fixture
def hold(slurm):
    slurm.hold.mkdir()
    yield
    shutil.rmtree(slurm.hold, ignore_errors=True)


def wait_until_removed(folders):
    wait_for(lambda: not any(folder.exists() for folder in folders), 30)


def test_a_study_outlives_scancel_a_time_limit_and_a_requeue(slurm, hold):
    folder = slurm.shared / "runs/grown"

    for stop, state in [
        ("scancel {}", "CANCELLED"),
        ("scontrol update JobId={} TimeLimit=1", "TIMEOUT"),
    ]:
        job = slurm.submit()
        slurm.until_held()
        scratch = slurm.rays_folders()
        assert "running" in slurm.run("spgrow status runs/grown")  # from another host
        slurm.run(stop.format(job))
        ended, said = slurm.ended(job)
        assert (ended, said.count(STOPPED)) == (state, 1), said
        assert "goes on without" not in said
        wait_until_removed(scratch)
    assert stored(folder) < 16

    job = slurm.submit()
    slurm.until_held()
    slurm.run(f"scontrol requeue {job}")
    wait_for(lambda: slurm.state(job) == "PENDING")
    slurm.run(f"scontrol update JobId={job} StartTime=now")  # or it waits for two minutes
    slurm.until_held()
    scratch = slurm.rays_folders()
    slurm.hold.rmdir()
    ended, said = slurm.ended(job)
    assert (ended, said.count(STOPPED)) == ("COMPLETED", 1), said
    assert f"Ray's head is at {slurm.nodes[0].address}:" in said
    wait_until_removed(scratch)
    slurm.run(f"python {script('audit.py')} runs/grown local/grown sqlite:///runs/mlflow.db")


def test_a_job_of_one_node(slurm):
    ended, said = slurm.ended(slurm.submit(1, "grown.toml --out alone --track none"))
    assert ended == "COMPLETED", said
    assert "Ray's head is at 127.0.0.1:" in said
    assert not list(table_faults(slurm.shared / "alone/grown", slurm.shared / "local/grown"))


def test_a_study_that_is_refused_fails_the_job_with_its_reason(slurm):
    ended, said = slurm.ended(slurm.submit(2, "missing.toml"))
    assert ended == "FAILED"
    assert "error: " in said
    assert "missing.toml" in said
