"""A cluster on test hosts: a laptop, Ray's head, three nodes, and MLflow with PostgreSQL."""

import secrets
import shlex
from pathlib import Path

import numpy as np
import polars as pl
from cluster import RAY_WAS_SLOW
from hosts import Host, Network, wait_for

from spgrow.results.progress import progress
from spgrow.results.store import STORE, reading
from spgrow.tracking.environment import QUIET

INFRA = Path(__file__).absolute().parent
_KINDS = {
    "grown": "search = { steps = 20 }",
    "deep": 'network = "deep"\nsearch = { epochs = 4 }',
    "classes": 'network = "deep"\nsearch = { epochs = 4 }',
}
KINDS = tuple(_KINDS)


class Testbed:
    __test__ = False  # whatever pytest makes of the name

    def __init__(self, network: Network) -> None:
        settings = QUIET | {
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        }
        self.laptop, self.head = network.add("laptop", settings), network.add("head", settings)
        self.nodes = [network.add(f"node{number}", settings) for number in (1, 2, 3)]
        self.tracker = network.add("tracker")
        self.job_server = f"http://{self.head.address}:8265"
        self.tracking_uri = f"http://{self.tracker.address}:5000"

    def start(self) -> None:
        """All but the nodes."""
        self.tracker.run(self.manage("up --only postgres"))
        login = {
            "MLFLOW_TRACKING_URI": self.tracking_uri,
            "MLFLOW_TRACKING_USERNAME": "admin",
            "MLFLOW_TRACKING_PASSWORD": self.secret("mlflow-password"),
        }
        self.head.environment |= login
        self.laptop.environment |= login
        (self.head.disk / "ray_bootstrap_config.yaml").write_text("{}\n")
        address = self.head.address
        options = f"--head --num-cpus=0 --node-ip-address={address} --dashboard-host={address}"
        _start_ray(self.head, options)
        self.tracker.run(self.manage("up --only mlflow"))
        _wait_until_started(self.head)

    def manage(self, arguments: str) -> str:
        """The command that acts on the tracker's services."""
        options = f"--folder cluster --mlflow-host {self.tracker.address}"
        return f"python {script('cluster.py')} {arguments} {options}"

    def secret(self, name: str) -> str:
        return (self.tracker.disk / "cluster/secrets" / name).read_text()

    def join(self, *nodes: Host) -> None:
        for node in nodes:
            _start_ray(node, f"--address={self.head.address}:6379 --num-cpus=1")
        for node in nodes:
            _wait_until_started(node)


def script(name: str) -> str:
    return shlex.quote(str(INFRA / name))


def _start_ray(host: Host, options: str) -> None:
    (host.disk / "ray.log").write_text("")
    start = f"ray start --block --object-store-memory=200000000 {options}"
    host.serve("start", f"until {start} >ray.log 2>&1; do grep '{RAY_WAS_SLOW}' ray.log; done")


def _wait_until_started(host: Host) -> None:
    wait_for(lambda: "Ray runtime started" in (host.disk / "ray.log").read_text())


def stored(folder: Path) -> int:
    """How many trials a study's folder holds."""
    if not (folder / STORE).exists():
        return 0
    with reading(folder) as db:
        return progress(db).trials_done


def write_study(folder: Path, kind: str, keys: str) -> None:
    """KIND.toml, which begins with `keys`, and its table."""
    a, b, noise = np.random.default_rng(0).normal(size=(3, 120))
    y = abs(a) * b + noise / 10
    target = np.where(y > 0.2, "high", np.where(y < -0.2, "low", "mid")) if kind == "classes" else y
    pl.DataFrame({"a": a, "b": b, "y": target}).write_csv(folder / f"{kind}.csv")
    (folder / f"{kind}.toml").write_text(
        f"{keys}\n{_KINDS[kind]}\nfolds = 2\nseeds = 2\nmax_neurons = 4\n"
        'baselines = ["naive", "linear"]\n'
        f'[[data]]\nfile = "{kind}.csv"\ntarget = "y"\n'
    )
