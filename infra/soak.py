"""Kills a study's driver, its workers and its MLflow server at random, and audits what is left.

Each time that the study finishes it is audited, and begun again under another name.
"""

import argparse
import itertools
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from audit import faults
from cluster import Cluster
from processes import wait_until_gone

from spgrow.results.store import STORE, reading

TRIALS = 160  # in all of STUDY
VICTIMS = ("driver", "worker", "mlflow")
STUDY = """
trials = 20
splits = 2
seeds = 2
max_neurons = 16

[[data]]
suite = "starter"
names = ["diabetes", "friedman"]

[search]
steps = 800
refit = ["none", "output"]
"""


class Driver:
    """One `spgrow run`, started again whenever it is killed."""

    def __init__(self, folder: Path, name: str, *options: str) -> None:
        self.folder, self._log = folder / "runs" / name, folder / f"{name}.log"
        self._command = [sys.executable, "-m", "spgrow", "run", str(folder / "study.toml")]
        self._command += ["--out", str(folder / "runs"), "--name", name, "--workers", "2", *options]
        self._seen: set[tuple[object, ...]] = set()
        self.start()

    def start(self) -> None:
        environment = os.environ | {"RAY_ADDRESS": "local"}
        with self._log.open("a") as log:
            self.process = psutil.Popen(self._command, env=environment, stdout=log, stderr=log)

    def has_ended(self, seconds: float) -> bool:
        with suppress(psutil.TimeoutExpired):
            if self.process.wait(seconds):
                sys.exit(f"The driver failed. See {self._log}.")
            return True
        return False

    def busy_workers(self) -> list[psutil.Process]:
        found = []
        with suppress(psutil.Error):
            for child in self.process.children(recursive=True):
                if "".join(child.cmdline()).startswith("ray::_job"):
                    found.append(child)
        return found

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            children = self.process.children(recursive=True)
            self.process.kill()
            self.process.wait()
            if not wait_until_gone(children, 30):
                sys.exit(
                    f"Processes outlived their driver: {[c for c in children if c.is_running()]}"
                )

    def stored(self) -> int:
        """How many trials are stored. Each holds its start time, so one done again would differ."""
        if not (self.folder / STORE).exists():
            return 0
        with reading(self.folder) as db:
            now = set(db.execute("SELECT * FROM trials"))
        if self._seen - now:
            sys.exit(f"{len(self._seen - now)} stored trials were lost or done again.")
        self._seen = now
        return len(now)


def disturb(
    driver: Driver, cluster: Cluster, plan: list[str], dice: random.Random
) -> Iterator[str]:
    """Kill the victims in `plan`, taking them off it, until the study ends."""
    while plan and not driver.has_ended(_pause(driver, dice)):
        # A worker can only be killed while one is at work.
        workers = driver.busy_workers()
        if not (victim := next((v for v in plan if workers or v != "worker"), None)):
            continue
        if victim == "driver":
            driver.kill()
            driver.start()
        elif victim == "mlflow":
            cluster.down(["mlflow"])
            cluster.up(["mlflow"])
        else:
            try:
                dice.choice(workers).kill()
            except psutil.NoSuchProcess:
                continue
        plan.remove(victim)
        yield victim


def _pause(driver: Driver, dice: random.Random) -> float:
    """Pauses of a set length alone would, on a slow machine, only ever hit a starting driver."""
    before = driver.stored()
    if before == TRIALS or dice.random() < 0.3:
        return dice.uniform(0, 10)
    while driver.stored() == before and not driver.has_ended(0.2):
        pass
    return dice.uniform(0, 1.5)


def soak(folder: Path, cluster: Cluster, kills: int, dice: random.Random) -> None:
    (folder / "study.toml").write_text(STUDY)
    uri = cluster.environment["MLFLOW_TRACKING_URI"]
    plan = dice.sample(list(itertools.islice(itertools.cycle(VICTIMS), kills)), kills)
    driver = undisturbed = Driver(folder, "undisturbed", "--track", "none")
    try:
        undisturbed.has_ended(3600)
        for number in itertools.count(1):
            driver = Driver(folder, f"soak-{number}", "--tracking-uri", uri)
            for victim in disturb(driver, cluster, plan, dice):
                print(f"kill {kills - len(plan):3}: {victim:7} {driver.stored()} trials stored")
            driver.has_ended(3600)
            # A study that ends while MLflow is down leaves its runs waiting.
            sync = [sys.executable, "-m", "spgrow", "sync", driver.folder, "--tracking-uri", uri]
            subprocess.run(sync, check=True, stdout=subprocess.DEVNULL)
            if found := list(faults(driver.folder, undisturbed.folder, uri)):
                sys.exit("\n".join(found))
            print(f"{driver.folder.name}: {driver.stored()} trials, none lost or doubled")
            if not plan:
                return
    finally:
        driver.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="of the victims' order and the pauses")
    arguments = parser.parse_args()
    folder, started = Path(tempfile.mkdtemp(prefix="spgrow-soak-")), time.monotonic()
    folder.chmod(0o711)  # under root, PostgreSQL runs as another account
    print(f"Working in {folder}, which is kept if anything fails.")
    cluster = Cluster(folder / "cluster")
    cluster.up(["postgres", "mlflow"])
    try:
        soak(folder, cluster, arguments.kills, random.Random(arguments.seed))
    finally:
        cluster.down()
    shutil.rmtree(folder)
    print(f"Survived {arguments.kills} kills in {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
