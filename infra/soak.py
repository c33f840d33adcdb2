"""Kills parts of a cluster of test hosts at random while studies run, and audits what is left.

Grown, deep and classification studies take turns, and so do MLflow's server and a local mlflow.db.
Needs root and PostgreSQL.
"""

import argparse
import itertools
import random
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import psutil
from hosts import network
from testbed import KINDS, Testbed, script, stored, write_study

from spgrow.results.frames import Frames
from spgrow.tracking.destination import local_uri

VICTIMS = ("driver", "worker", "node", "feeder", "server")
KEYS = "trials = 16\nsplits = 2"
TRIALS = 64  # in a study of KEYS
KILLS_A_STUDY = 5


class Driver:
    """One `spgrow run` on the head, started again whenever it is killed."""

    def __init__(self, bed: Testbed, kind: str, name: str, uri: str) -> None:
        self._head, self._name, self.folder = bed.head, name, bed.head.disk / "runs" / name
        self._command = (
            f"spgrow run {kind}.toml --name {name} --tracking-uri {uri} "
            f"--ray {bed.head.address}:6379"
        )
        self._seen: set[tuple[object, ...]] = set()
        self.start()

    def start(self) -> None:
        self._process = self._head.serve(self._name, f"exec {self._command}")

    def has_ended(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while self._process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        if self._process.returncode:
            sys.exit(f"The driver failed. See {self._head.disk / self._name}.log.")
        return self._process.returncode == 0

    def kill(self) -> bool:
        """Whether it was still running."""
        if self.has_ended(0) or not _kill_one(psutil.Process(self._process.pid).children()):
            return False
        self._process.wait()
        self.start()
        return True

    def kept(self) -> int:
        """How many trials are stored. Each holds its seconds, so one done again would differ."""
        if not stored(self.folder):
            return 0
        trials = Frames.read(self.folder).trials
        now = set(trials.select("split", "model", "trial", "seconds").iter_rows())
        if self._seen - now:
            sys.exit(f"{len(self._seen - now)} stored trials were lost or done again.")
        self._seen = now
        return len(now)


def strike(victim: str, driver: Driver, bed: Testbed, dice: random.Random) -> bool:
    """Whether there was such a victim."""
    node = dice.choice(bed.nodes)
    if victim == "driver":
        return driver.kill()
    if victim == "worker":
        processes = [each for node in bed.nodes for each in node.processes("ray::")]
        return _kill_one(list(filter(_works, processes)))
    if victim == "feeder":
        return _kill_one(bed.head.processes("spgrow.tracking.feeder"))
    if victim == "node":
        node.power_off()
        node.power_on()
        bed.join(node)
    else:
        bed.tracker.run(bed.manage("down --only mlflow"))
        bed.tracker.run(bed.manage("up --only mlflow"))
    return True


def _works(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return not any(word in process.cmdline()[0] for word in ("Agent", "IDLE"))
    return False


def _kill_one(processes: list[psutil.Process]) -> bool:
    with suppress(IndexError, psutil.NoSuchProcess):
        processes[0].kill()
        return True
    return False


def disturb(
    driver: Driver, bed: Testbed, plan: list[str], victims: set[str], dice: random.Random
) -> Iterator[str]:
    """Kill those of `victims` that are in `plan`, taking them off it, until the study ends."""
    while victims & set(plan) and not driver.has_ended(_pause(driver, dice)):
        for victim in dict.fromkeys(victim for victim in plan if victim in victims):
            if strike(victim, driver, bed, dice):
                plan.remove(victim)
                yield victim
                break


def _pause(driver: Driver, dice: random.Random) -> float:
    """Pauses of a set length alone would, on a slow machine, only ever hit a starting driver."""
    before = driver.kept()
    if before == TRIALS or dice.random() < 0.2:
        return dice.uniform(0, 4)
    while stored(driver.folder) == before and not driver.has_ended(0.2):
        pass
    return dice.uniform(0, 0.3)


def soak(bed: Testbed, kills: int, dice: random.Random) -> None:
    plan = dice.sample(list(itertools.islice(itertools.cycle(VICTIMS), kills)), kills)
    turns = zip(itertools.cycle(KINDS), itertools.cycle(["local", "server"]), strict=False)
    for number, (kind, where) in enumerate(turns, 1):
        name, undisturbed = f"{kind}-{where}-{number}", f"undisturbed/{kind}"
        if not (bed.head.disk / undisturbed).exists():
            write_study(bed.head.disk, kind, KEYS)
            bed.head.run(f"spgrow run {kind}.toml --out undisturbed --workers 1 --track none")
        uri = bed.tracking_uri if where == "server" else local_uri(bed.head.home / "runs")
        victims = set(VICTIMS) if where == "server" else set(VICTIMS) - {"server"}
        driver = Driver(bed, kind, name, uri)
        for victim in itertools.islice(disturb(driver, bed, plan, victims, dice), KILLS_A_STUDY):
            print(f"kill {kills - len(plan):3}: {victim:7} {driver.kept()} trials stored")
        if not driver.has_ended(1800):
            sys.exit(f"{name} did not end.")
        # A study that lost its feeder, or ended while MLflow was down, has runs waiting.
        bed.head.run(f"spgrow sync runs/{name} --tracking-uri {uri}")
        bed.head.run(f"python {script('audit.py')} runs/{name} {undisturbed} {uri}")
        print(f"{name}: {driver.kept()} trials, none lost or doubled")
        if not plan:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="of the victims' order and the pauses")
    arguments = parser.parse_args()
    started = time.monotonic()
    with network() as made:
        print(f"Working in {made.folder}, which is kept if anything fails.")
        bed = Testbed(made)
        bed.start()
        bed.join(*bed.nodes)
        soak(bed, arguments.kills, random.Random(arguments.seed))
    print(f"Survived {arguments.kills} kills in {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
