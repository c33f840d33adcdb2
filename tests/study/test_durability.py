"""Kill anything, lose nothing. Every test here runs real processes."""

import os
import resource
import signal
from contextlib import suppress

import psutil
import pytest

import spgrow
from spgrow.results.store import reading
from spgrow.tracking.receipt import Receipt

STUDY = """
trials = 20
splits = 3
folds = 2
seeds = 1
max_neurons = 4
baselines = ["linear"]
[search]
steps = 1000
[[data]]
file = "table.csv"
target = "y"
"""
RUN = ("run", "study.toml", "--workers", 1)
TRIALS = 120


def hold(driver, folder):
    with reading(folder):  # so that it is not stopped in the middle of a commit
        driver.suspend()


@pytest.fixture(scope="module")
def home(lab, tmp_path_factory):
    home = tmp_path_factory.mktemp("durability")
    lab.table(rows=300).write_csv(home / "table.csv")
    (home / "study.toml").write_text(STUDY)
    return home


@pytest.fixture(scope="module")
def unbroken(lab, home):
    """Two studies start at once in one --out, and a second driver tries to join the first."""
    drivers = [lab.start(*RUN, cwd=home), lab.start(*RUN, "--name", "b", "--trials", 2, cwd=home)]
    lab.wait((home / "runs/study/tracking.json").exists)
    hold(drivers[0], home / "runs/study")
    try:
        assert "already running" in lab.command(*RUN, cwd=home, status=1)[1]
        assert "running" in lab.command("status", "study", cwd=home)[0]
    finally:
        drivers[0].resume()
    for driver in drivers:
        lab.finish(driver)
    return spgrow.load(home / "runs/study")


def stop(lab, driver, number):
    """Signal the driver, and see that nothing it started is left."""
    family = driver.children(recursive=True)
    # A terminal sends Ctrl-C to the whole group, while kill -9 hits one process.
    (os.killpg if number == signal.SIGINT else os.kill)(driver.pid, number)
    driver.wait(30)
    lab.wait(lambda: not any(map(alive, family)), 30)


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_two_studies_share_one_out(lab, home, unbroken):
    lab.assert_tracked(unbroken.folder)
    lab.assert_tracked(home / "runs/b")


def test_the_same_command_finishes_a_study_whatever_stopped_it(lab, home, unbroken):
    run, folder = (*RUN, "--out", "broken"), home / "broken/study"

    driver = lab.start(*run, cwd=home)
    lab.wait(driver.children)  # the first is the process that feeds MLflow
    hold(driver, folder)
    lab.wait((home / "broken/mlflow.db.lock").exists)
    stop(lab, driver, signal.SIGKILL)

    driver = lab.start(*run, cwd=home)
    lab.wait(lambda: lab.stored(folder) > 0)
    hold(driver, folder)
    lab.wait(lambda: Receipt.read(folder).experiment)
    stop(lab, driver, signal.SIGKILL)
    kept = spgrow.load(folder).trials
    assert 0 < kept.height < TRIALS

    driver = lab.start(*run, cwd=home)
    lab.wait(lambda: lab.stored(folder) > kept.height)
    stop(lab, driver, signal.SIGINT)
    assert lab.finish(driver, 130)[1].startswith("Stopped.")
    assert "stopped" in lab.command("status", folder, cwd=home)[0]
    lab.command("compare", folder, cwd=home)

    before = lab.stored(folder)
    driver = lab.start(*run, cwd=home)
    lab.wait(lambda: lab.stored(folder) > before)
    workers = [p for p in driver.children(recursive=True) if p.name() in ("ray::_job", "ray::IDLE")]
    assert workers
    for worker in workers:
        worker.kill()
    lab.finish(driver)

    finished = spgrow.load(folder)
    lab.assert_same(finished, unbroken)
    assert kept.join(finished.trials, on=["split", "model", "trial", "seconds"]).height == len(kept)
    lab.assert_tracked(folder)


def test_a_full_disk_is_a_clear_error_and_the_study_goes_on(lab, home, unbroken):
    run, folder = (*RUN, "--out", "full", "--track", "none"), home / "full/study"
    driver = lab.start(*run, cwd=home)
    lab.wait(lambda: lab.stored(folder) > 0)
    driver.rlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    assert "disk is full" in lab.finish(driver, 1)[1]
    assert 0 < lab.stored(folder) < TRIALS
    lab.command(*run, cwd=home)
    lab.assert_same(spgrow.load(folder), unbroken)
