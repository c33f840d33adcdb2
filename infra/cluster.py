"""A real cluster on one machine, without Docker: Ray, PostgreSQL and an MLflow server.

    python infra/cluster.py up      # starts whatever is not running
    python infra/cluster.py down    # stops what `up` started, and keeps the results

Everything listens on 127.0.0.1, and the secrets are generated on first use.
"""

import argparse
import json
import os
import pwd
import secrets
import shlex
import shutil
import signal
import site
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock
from processes import Service, wait_until_gone

from spgrow.errors import SpgrowError
from spgrow.tracking.environment import QUIET, SERVER

HOST = "127.0.0.1"
SERVICES = ("postgres", "head", "mlflow", "worker-1", "worker-2")  # each needs only earlier ones
USUAL_PORTS = {"postgres": 0, "head": 6379, "jobs": 8265, "client": 10001, "mlflow": 5000}
AS_ROOT = os.geteuid() == 0
# PostgreSQL refuses to run as root, and its own account cannot enter root's home.
DEFAULT_FOLDER = Path("/var/lib/spgrow-cluster") if AS_ROOT else Path.home() / ".spgrow-cluster"
START_SECONDS = 180


class Cluster:
    """The services whose data, logs and process ids are kept in `folder`."""

    def __init__(self, folder: Path, cpus: int = 1) -> None:
        self.folder, self.cpus = folder.resolve(), cpus
        self.services = {name: Service(self.folder / "logs", name) for name in SERVICES}
        self._record = self.folder / "cluster.json"
        self._state: dict[str, Any] = {"ports": USUAL_PORTS}
        if self._record.exists():
            self._state = json.loads(self._record.read_text())

    def address(self, service: str) -> str:
        return f"{HOST}:{self._state['ports'][service]}"

    @property
    def environment(self) -> dict[str, str]:
        """What a client of this cluster needs. It holds no secret."""
        return {
            "RAY_ADDRESS": self.address("head"),
            "RAY_API_SERVER_ADDRESS": f"http://{self.address('jobs')}",
            "RAY_AUTH_TOKEN_PATH": str(self.folder / "secrets" / "ray-token"),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then keeps to 127.0.0.1
            "MLFLOW_TRACKING_URI": f"http://{self.address('mlflow')}",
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
        for name in ("ray-token", "postgres-password"):
            if not (path := self.folder / "secrets" / name).exists():
                path.write_text(secrets.token_hex(32))
        # Without this file, Ray's head asks cloud metadata addresses where it runs.
        (self.folder / "home" / "ray_bootstrap_config.yaml").write_text("{}\n")
        if not any(map(self.running, SERVICES)):
            self.down()
            self._state["ports"] = _free_ports(self._state["ports"])
            # Private, and short enough for the paths of Ray's sockets.
            self._state["scratch"] = tempfile.mkdtemp(prefix="spgrow-", dir="/tmp")
            self._save()
        exports = [f"export {key}={shlex.quote(value)}" for key, value in self.environment.items()]
        (self.folder / "env.sh").write_text("\n".join(exports) + "\n")

    def _start(self, name: str) -> None:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "MLFLOW_"))}
        environment = inherited | QUIET
        account: dict[str, Any] = {}
        if name == "postgres":
            account = _postgres_account()
            command = self._postgres(account)
        elif name == "mlflow":
            self._wait_for("postgres")
            command = self._mlflow()
            environment |= SERVER | {"PGPASSWORD": self._password()}
        else:
            if name != "head":
                self._wait_for("head")
            command = self._ray(name)
            environment |= self._ray_environment()
        self.services[name].start(command, environment, cwd=self.folder, **account)

    def _password(self) -> str:
        return (self.folder / "secrets" / "postgres-password").read_text()

    def _postgres(self, account: dict[str, Any]) -> list[str]:
        programs, data = _postgres_programs(), self.folder / "postgres"
        if not data.exists():
            draft = data.with_suffix(".new")  # so that an interrupted start leaves no half database
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(mode=0o700)
            with tempfile.NamedTemporaryFile("w", dir=self.folder) as password:
                print(self._password(), file=password, flush=True)
                for path in (draft, password.name) if account else ():
                    os.chown(path, account["user"], account["group"])
                options = "--username=mlflow --auth=scram-sha-256 --encoding=UTF8 --no-locale"
                command = [programs / "initdb", draft, f"--pwfile={password.name}"]
                made = subprocess.run(
                    [*command, *options.split()], cwd="/", capture_output=True, text=True, **account
                )
            if made.returncode:
                hint = "As root, choose a --folder that other accounts can reach." * AS_ROOT
                raise SpgrowError(f"PostgreSQL could not make its database.\n{made.stderr}{hint}")
            draft.rename(data)
        port = str(self._state["ports"]["postgres"])
        return [str(programs / "postgres"), "-D", str(data), "-h", HOST, "-p", port, "-k", ""]

    def _mlflow(self) -> list[str]:
        return [
            *(sys.executable, "-m", "mlflow", "server", "--workers=1", f"--host={HOST}"),
            f"--port={self._state['ports']['mlflow']}",
            f"--backend-store-uri=postgresql+psycopg2://mlflow@{self.address('postgres')}/postgres",
            f"--artifacts-destination={(self.folder / 'artifacts').as_uri()}",
        ]

    def _ray(self, name: str) -> list[str]:
        memory = min(psutil.virtual_memory().total // 16, 2**31)  # for each node's object store
        if name != "head":
            script = Path(__file__).with_name("worker_node.py").absolute()
            own = Path(self._state["scratch"], name)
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
            f"--temp-dir={self._state['scratch']}",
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
            if not self.running(name) or time.monotonic() > deadline:
                log = self.services[name].log
                tail = log.read_text(errors="replace")[-1500:]
                raise SpgrowError(f"{name} did not start. The end of {log}:\n{tail}")
            time.sleep(0.2)

    def _ready(self, name: str) -> bool:
        if name == "postgres":
            ask = [_postgres_programs() / "pg_isready", "-qd", f"postgres://{self.address(name)}"]
            return subprocess.run(ask).returncode == 0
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


def _postgres_programs() -> Path:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))  # these are not on PATH
    if not (initdb := shutil.which("initdb") or (debian and debian[-1])):
        raise SpgrowError("PostgreSQL is missing: install Debian's or conda-forge's `postgresql`.")
    return Path(initdb).resolve().parent


def _postgres_account() -> dict[str, Any]:
    if not AS_ROOT:
        return {}
    names = {account.pw_name for account in pwd.getpwall()}
    account = pwd.getpwnam("postgres" if "postgres" in names else "nobody")
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["up", "down", "status"])
    parser.add_argument("--only", choices=SERVICES, help="act on this service alone")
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
            cluster = Cluster(arguments.folder, arguments.cpus)
            if arguments.action != "status":
                getattr(cluster, arguments.action)([arguments.only] if arguments.only else SERVICES)
    except (SpgrowError, OSError) as error:
        sys.exit(str(error))
    for name in SERVICES:
        print(f"{name:10}{'running' if cluster.running(name) else 'stopped'}")
    if cluster.running("head"):
        print(f"\nRay's dashboard  http://{cluster.address('jobs')}")
        print(f"MLflow           http://{cluster.address('mlflow')}")
        print(f"To use them      source {shlex.quote(str(cluster.folder / 'env.sh'))}")


if __name__ == "__main__":
    main()
