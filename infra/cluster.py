"""A real cluster on one machine, without Docker: Ray, PostgreSQL and an MLflow server.

    python infra/cluster.py up      # starts whatever is not running
    python infra/cluster.py down    # stops what `up` started, and keeps the results

Everything listens on 127.0.0.1 unless --mlflow-host is given. Secrets are generated on first use.
"""

import argparse
import json
import os
import secrets
import shlex
import shutil
import signal
import site
import socket
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import postgres
import psutil
from filelock import FileLock
from processes import Service, wait_until_gone

from spgrow.errors import SpgrowError
from spgrow.tracking.environment import QUIET, SERVER

HOST = "127.0.0.1"
SERVICES = ("postgres", "head", "mlflow", "worker-1", "worker-2")  # each needs only earlier ones
USUAL_PORTS = {"postgres": 0, "head": 6379, "jobs": 8265, "client": 10001, "mlflow": 5000}
# PostgreSQL refuses to run as root, and its own account cannot enter root's home.
DEFAULT_FOLDER = (
    Path("/var/lib/spgrow-cluster") if os.geteuid() == 0 else Path.home() / ".spgrow-cluster"
)
START_SECONDS = 300
# A raylet gives its agents 15 s to start. When a busy machine outlasts that, Ray says this.
RAY_WAS_SLOW = "timed out during startup"
SECRETS = ("ray-token", "postgres-password", "mlflow-password", "mlflow-key")
MLFLOW_USER = "admin"  # as in mlflow-login.ini


class Cluster:
    """The services whose data, logs and process ids are kept in `folder`."""

    def __init__(self, folder: Path, cpus: int = 1, mlflow_host: str | None = None) -> None:
        self.folder, self.cpus = folder.resolve(), cpus
        self.services = {name: Service(self.folder / "logs", name) for name in SERVICES}
        self._record = self.folder / "cluster.json"
        self._state: dict[str, Any] = {"ports": USUAL_PORTS}
        if self._record.exists():
            self._state = json.loads(self._record.read_text())
        if not self.running("mlflow"):
            self._state["mlflow-host"] = mlflow_host or HOST

    def address(self, service: str) -> str:
        host = self._state.get("mlflow-host", HOST) if service == "mlflow" else HOST
        return f"{host}:{self._state['ports'][service]}"

    @property
    def environment(self) -> dict[str, str]:
        """What a client of this cluster needs. It holds no secret."""
        return {
            "RAY_ADDRESS": self.address("head"),
            "RAY_API_SERVER_ADDRESS": f"http://{self.address('jobs')}",
            "RAY_AUTH_TOKEN_PATH": str(self.folder / "secrets" / "ray-token"),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then keeps to 127.0.0.1
            "MLFLOW_TRACKING_URI": f"http://{self.address('mlflow')}",
            "MLFLOW_TRACKING_USERNAME": MLFLOW_USER,
        }

    def up(self, services: Sequence[str] = SERVICES) -> None:
        """Start those of `services` that are not running. On failure, stop them again."""
        self._prepare()
        missing = [name for name in services if not self.running(name)]
        try:
            for name in missing:
                self._start(name)
            for name in missing:
                self._wait_for(name)
        except BaseException:
            self.down(missing)
            raise

    def down(self, services: Sequence[str] = SERVICES) -> None:
        for name in reversed(services):
            service = self.services[name]
            if name == "postgres" and (server := service.leader()):
                server.send_signal(signal.SIGINT)  # its request for a clean, prompt shutdown
                wait_until_gone([server], 30)
            service.kill()
        if not any(map(self.running, SERVICES)) and "scratch" in self._state:
            shutil.rmtree(self._state.pop("scratch"), ignore_errors=True)
            self._save()

    def running(self, name: str) -> bool:
        return self.services[name].leader() is not None

    def _save(self) -> None:
        draft = self._record.with_suffix(".new")
        draft.write_text(json.dumps(self._state, indent=2))
        draft.replace(self._record)

    def _prepare(self) -> None:
        self.folder.mkdir(mode=0o711, parents=True, exist_ok=True)
        for name in ("secrets", "logs", "home", "runs", "artifacts"):
            (self.folder / name).mkdir(mode=0o700, exist_ok=True)
        for name in SECRETS:
            if not (path := self.folder / "secrets" / name).exists():
                path.write_text(secrets.token_hex(32))
        # Jobs log in to MLflow from this file, since Ray shows a job's environment.
        (login := self.folder / "home" / ".mlflow").mkdir(exist_ok=True)
        password = self._secret("mlflow-password")
        (login / "credentials").write_text(f"[mlflow]\nmlflow_tracking_password = {password}\n")
        # Without this file, Ray's head asks cloud metadata addresses where it runs.
        (self.folder / "home" / "ray_bootstrap_config.yaml").write_text("{}\n")
        if not any(map(self.running, SERVICES)):
            self.down()
            self._state["ports"] = _free_ports(self._state["ports"])
        self._save()
        exports = [f"export {key}={shlex.quote(value)}" for key, value in self.environment.items()]
        file = shlex.quote(str(self.folder / "secrets" / "mlflow-password"))
        exports.append(f'export MLFLOW_TRACKING_PASSWORD="$(cat {file})"')
        (self.folder / "env.sh").write_text("\n".join(exports) + "\n")

    def _start(self, name: str) -> None:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "MLFLOW_"))}
        environment = inherited | QUIET
        account: dict[str, Any] = {}
        if name == "postgres":
            account, data = postgres.account(), self.folder / "postgres"
            if not data.exists():
                postgres.create(data, self._secret("postgres-password"))
            command = postgres.command(data, self.address(name))
        elif name == "mlflow":
            self._wait_for("postgres")
            command = self._mlflow()
            environment |= SERVER | self._mlflow_environment()
        else:
            if name != "head":
                self._wait_for("head")
            command = self._ray(name)
            environment |= self._ray_environment()
        self.services[name].start(command, environment, cwd=self.folder, **account)

    def _secret(self, name: str) -> str:
        return (self.folder / "secrets" / name).read_text()

    def _mlflow(self) -> list[str]:
        host, port = self.address("mlflow").split(":")
        return [
            *(sys.executable, "-m", "mlflow", "server", "--workers=1", "--app-name=basic-auth"),
            *(f"--host={host}", f"--port={port}", "--backend-store-uri=postgresql+psycopg2:///"),
            f"--allowed-hosts={host}:*,localhost:*,127.0.0.1:*",
            f"--artifacts-destination={(self.folder / 'artifacts').as_uri()}",
        ]

    def _mlflow_environment(self) -> dict[str, str]:
        return {
            "PGHOST": HOST,
            "PGPORT": str(self._state["ports"]["postgres"]),
            "PGDATABASE": "postgres",
            "PGUSER": postgres.USER,
            "PGPASSWORD": self._secret("postgres-password"),
            "MLFLOW_AUTH_CONFIG_PATH": str(Path(__file__).with_name("mlflow-login.ini").absolute()),
            "MLFLOW_AUTH_ADMIN_PASSWORD": self._secret("mlflow-password"),
            "MLFLOW_FLASK_SERVER_SECRET_KEY": self._secret("mlflow-key"),
        }

    def _ray(self, name: str) -> list[str]:
        memory = min(psutil.virtual_memory().total // 16, 2**31)  # for each node's object store
        if "scratch" not in self._state:
            # Short, for the paths of Ray's sockets, and closed: Ray opens its own folders to all.
            self._state["scratch"] = tempfile.mkdtemp(prefix="spgrow-", dir="/tmp")
            self._save()
        own = Path(self._state["scratch"], name)
        if name != "head":
            script = Path(__file__).with_name("worker_node.py").absolute()
            return [
                *map(str, [sys.executable, script, self.address("head"), self.cpus, memory, own])
            ]
        ports = self._state["ports"]
        return [
            *(sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--head"),
            *("--num-cpus=0", "--num-gpus=0", f"--object-store-memory={memory}"),
            *("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"),
            *(f"--port={ports['head']}", f"--ray-client-server-port={ports['client']}"),
            *(f"--dashboard-host={HOST}", f"--dashboard-port={ports['jobs']}"),
            f"--temp-dir={own}",
        ]

    def _ray_environment(self) -> dict[str, str]:
        environment = self.environment | {
            "HOME": str(self.folder / "home"),
            "PYTHONUSERBASE": site.getuserbase(),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://{HOST}:9/",  # a head reports even its opt-out
            "SPGROW_RUNS": str(self.folder / "runs"),
        }
        del environment["RAY_ADDRESS"]
        return environment

    def _wait_for(self, name: str) -> None:
        if not self.services[name].log.exists():
            raise SpgrowError(f"Start {name} first.")
        deadline = time.monotonic() + START_SECONDS
        while not (self.running(name) and self._ready(name)):
            late, log = time.monotonic() > deadline, self.services[name].log
            if late or not self.running(name):
                tail = log.read_text(errors="replace")[-1500:]
                if late or RAY_WAS_SLOW not in tail:
                    raise SpgrowError(f"{name} did not start. The end of {log}:\n{tail}")
                self._start(name)
            time.sleep(0.2)

    def _ready(self, name: str) -> bool:
        if name == "postgres":
            return postgres.answers(self.address(name))
        if name == "mlflow":
            # An open port is not enough: that of a server just killed stays open for a moment.
            probe = HTTPConnection(self.address(name), timeout=5)
            with closing(probe), suppress(OSError):
                probe.request("GET", "/health")
                return probe.getresponse().status == 200
            return False
        return "Ray runtime started" in self.services[name].log.read_text(errors="replace")


def _free_ports(wanted: dict[str, int]) -> dict[str, int]:
    """Each wanted port if it is free, or else one that is."""
    held = {}
    for name, port in wanted.items():
        try:
            held[name] = socket.create_server((HOST, port))
        except OSError:
            held[name] = socket.create_server((HOST, 0))
    ports = {name: listener.getsockname()[1] for name, listener in held.items()}
    for listener in held.values():
        listener.close()
    return ports


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["up", "down", "status"])
    parser.add_argument("--only", choices=SERVICES, help="act on this service alone")
    parser.add_argument("--mlflow-host", help=f"the address that MLflow listens on ({HOST})")
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="default: %(default)s")
    half = max(1, (os.cpu_count() or 2) // 2)
    parser.add_argument("--cpus", type=int, default=half, help="per worker node (%(default)s)")
    arguments = parser.parse_args()
    if arguments.action != "up" and not (arguments.folder / "cluster.json").exists():
        sys.exit(f"No cluster was started in {arguments.folder}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `up` undoes its work
    try:
        arguments.folder.mkdir(mode=0o711, parents=True, exist_ok=True)
        with FileLock(arguments.folder / "cluster.lock"):
            cluster = Cluster(arguments.folder, arguments.cpus, arguments.mlflow_host)
            if arguments.action != "status":
                getattr(cluster, arguments.action)([arguments.only] if arguments.only else SERVICES)
    except (SpgrowError, OSError) as error:
        sys.exit(str(error))
    for name in SERVICES:
        print(f"{name:10}{'running' if cluster.running(name) else 'stopped'}")
    if cluster.running("head"):
        print(f"\nRay's dashboard  http://{cluster.address('jobs')}")
    if cluster.running("mlflow"):
        print(f"MLflow           http://{cluster.address('mlflow')}")
        password = cluster.folder / "secrets" / "mlflow-password"
        print(f"Its login        {MLFLOW_USER}, with the password in {password}")
    if cluster.running("head"):
        print(f"To use them      source {shlex.quote(str(cluster.folder / 'env.sh'))}")


if __name__ == "__main__":
    main()
