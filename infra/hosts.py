"""Test hosts on one Linux machine, made of namespaces. Needs root.

Each has its own address, name, processes and disk, and shares the machine's software. They are
joined by a switch that leads nowhere else, and they end with the process that made them.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

# A host's first process. When its input closes it ends, and the kernel kills all the others.
_BOOT = """
set -e
ip link set lo up
hostname "$1"
mount -t tmpfs tmpfs /dev/shm
mount --bind "$2/etc/hosts" /etc/hosts
mount --bind /dev/null /etc/resolv.conf
mount --bind "$3/shared" "$2/shared"
mount --rbind "$2" "$3"
echo up
cat
exit
"""
_UNSHARE = ("unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc")
# Ray and MLflow are set up by each test, and the machine's own folders are none of a host's.
_NOT_INHERITED = ("RAY_", "MLFLOW_", "SLURM_", "XDG_")


class Host:
    """On the host, its disk is at `home`, and hides the others'. From outside, it is at `disk`."""

    def __init__(self, network: "Network", name: str, address: str) -> None:
        self.name, self.address, self._network = name, address, network
        self.home, self.disk = network.folder, network.folder / name
        for folder in ("etc", "tmp", "shared"):
            (self.disk / folder).mkdir(parents=True)
        (self.disk / "tmp").chmod(0o1777)
        # As Debian does it: a machine's own name leads to loopback.
        (self.disk / "etc/hosts").write_text(f"127.0.0.1 localhost\n127.0.1.1 {name}\n")
        self.environment = {
            key: value for key, value in os.environ.items() if not key.startswith(_NOT_INHERITED)
        } | {
            "HOME": str(self.home),
            "TMPDIR": str(self.home / "tmp"),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "RAY_worker_niceness": "0",  # or any other work on the machine starves the trials
        }
        self._started: list[subprocess.Popen[str]] = []
        self._boots = 0
        self.power_on()

    def power_on(self) -> None:
        self._power = _hold(*_UNSHARE, "bash", "-c", _BOOT, "boot", self.name, self.disk, self.home)
        [self._init] = psutil.Process(self._power.pid).children()
        self._boots += 1  # the last one's cable may not be gone yet
        self._cable = f"{self.name}-{self._boots}"
        self._network.ip(f"link add {self._cable} up type veth peer eth0 netns {self._init.pid}")
        # The same hardware address at every boot, as the neighbours remember it.
        hardware = "02:00:" + ":".join(f"{int(part):02x}" for part in self.address.split("."))
        self.run(f"ip address add {self.address}/24 dev eth0")
        self.run(f"ip link set eth0 address {hardware} up")
        self.reconnect()

    def power_off(self) -> None:
        if self._power.poll() is None:
            self._power.communicate()
        while self._started:
            self._started.pop().communicate()

    def cut_off(self) -> None:
        """Its packets vanish from now on, and nobody is told."""
        self._network.ip(f"link set {self._cable} nomaster")

    def reconnect(self) -> None:
        self._network.ip(f"link set {self._cable} master switch")

    def start(self, script: str, **options: Any) -> "subprocess.Popen[str]":
        """Run a shell command in the host's home."""
        enter = ["nsenter", f"--target={self._init.pid}", "--net", "--mount", "--uts", "--pid"]
        process = subprocess.Popen(
            [*enter, "bash", "-ec", f"cd\n{script}"],
            env=self.environment,
            text=True,
            stdin=subprocess.DEVNULL,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options,
        )
        self._started.append(process)
        return process

    def serve(self, name: str, script: str) -> "subprocess.Popen[str]":
        """Start a command whose output goes to NAME.log on the host's disk."""
        with (self.disk / f"{name}.log").open("a") as log:
            return self.start(script, stdout=log)

    def run(self, script: str, status: int = 0) -> str:
        """What the command said. Raises RuntimeError if it ends with another status."""
        return self.finish(self.start(script), status)

    def finish(self, process: "subprocess.Popen[str]", status: int = 0) -> str:
        said = process.communicate(timeout=900)[0]
        self._started.remove(process)
        if process.returncode != status:
            raise RuntimeError(f"On {self.name}, status {process.returncode} after:\n{said}")
        return str(said)

    def processes(self, title: str = "") -> list[psutil.Process]:
        """Those on the host, and alive, whose command line contains `title`."""
        own, found = Path(f"/proc/{self._init.pid}/ns/pid").readlink(), []
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                here = Path(f"/proc/{process.pid}/ns/pid").readlink() == own
                if here and process.cmdline() and title in " ".join(process.cmdline()):
                    found.append(process)
        return found


class Network:
    """All that its hosts can share is the folder `shared`, which each finds in its home."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.shared = folder, folder / "shared"
        self.shared.mkdir()
        self.keep = False
        self.hosts: dict[str, Host] = {}
        self._switch = _hold("unshare", "--net", "bash", "-c", "echo up; exec cat")
        self.ip("link add switch up type bridge")

    def add(self, name: str, environment: Mapping[str, str] = {}) -> Host:
        """The first host is 10.0.0.1, the second 10.0.0.2."""
        host = self.hosts[name] = Host(self, name, f"10.0.0.{len(self.hosts) + 1}")
        host.environment |= environment
        return host

    def ip(self, command: str) -> None:
        enter = ["nsenter", f"--target={self._switch.pid}", "--net"]
        subprocess.run([*enter, "ip", *command.split()], check=True)

    def close(self) -> None:
        for host in self.hosts.values():
            host.power_off()
        self._switch.communicate()


@contextmanager
def network() -> Iterator[Network]:
    """Its folder is removed afterwards, unless an error is raised or `keep` is set."""
    if os.geteuid() != 0:
        raise RuntimeError("Making test hosts needs root.")
    # Short, for the paths of Ray's sockets. PostgreSQL's account must be able to pass through.
    folder = Path(tempfile.mkdtemp(prefix="hosts-", dir="/tmp"))
    made = Network(folder)
    try:
        yield made
    finally:
        made.close()
    if not made.keep:
        shutil.rmtree(folder)


def wait_for(condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} s.")
        time.sleep(0.2)


def _hold(*command: object) -> "subprocess.Popen[str]":
    """Start a process that keeps its namespaces until its input closes, and wait until it is up."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True)
    assert process.stdout is not None
    if process.stdout.readline() != "up\n":
        process.communicate()
        raise RuntimeError("This machine does not let us make namespaces.")
    return process
