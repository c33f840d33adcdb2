"""However a study ends early, it says why in one line and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import ray

from spgrow import cli
from spgrow.errors import SpgrowError
from spgrow.execution import local
from spgrow.execution.connection import connect

STUDY = """
models = ["relu", "held"]
trials = 2
track = "none"
[[data]]
file = "table.csv"
target = "y"
[model.held]
neuron = "held.py:neuron"
"""
# A worker that loads this neuron says so, and waits for ever.
NEURON = """
import pathlib, sys, time
from sp_core.neurons import NEURONS

neuron = NEURONS["sp"]
if sys.argv[0].endswith("default_worker.py"):
    pathlib.Path("{home}/held").touch()
    time.sleep(3600)
"""


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Run:
    """`spgrow run`, with a trial in flight."""

    def __init__(self, driver):
        self.driver, self.family = driver, driver.children(recursive=True)
        self.folder = Path(self.named("raylet").environ()["SPGROW_RAY_FOLDER"])
        assert self.folder.exists()

    def named(self, name):
        [process] = [process for process in self.family if process.name() == name]
        return process

    def last_word(self, status):
        said = self.driver.communicate(timeout=120)[1]
        assert self.driver.returncode == status, said
        assert len(said.splitlines()) == 1, said
        assert "same command goes on" in said
        wait_for(lambda: not any(map(alive, self.family)), 30)
        assert not self.folder.exists()
        return said


@pytest.fixture(autouse=True)
def no_cluster_of_the_developer(monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


@pytest.fixture
def run(tmp_path):
    (tmp_path / "table.csv").write_text("a,y\n" + "".join(f"{n},{n % 7}\n" for n in range(60)))
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "held.py").write_text(NEURON.format(home=tmp_path))
    with psutil.Popen(
        [sys.executable, "-m", "spgrow", "run", "study.toml", "--workers", "1"],
        cwd=tmp_path,
        text=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as driver:
        try:
            wait_for(lambda: (tmp_path / "held").exists() or driver.poll() is not None)
            assert driver.poll() is None, driver.stderr.read()
            yield Run(driver)
        finally:
            with suppress(psutil.NoSuchProcess):
                driver.kill()


@pytest.mark.parametrize("server", ["raylet", "gcs_server"])
def test_a_server_of_ray_dies(run, server):
    run.named(server).kill()
    assert f"error: Ray's {server} process has died" in run.last_word(1)


def test_sigterm_reaches_every_process(run):
    for process in run.family:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    time.sleep(2)  # long enough for a raylet that obeyed to take the driver with it
    run.driver.terminate()
    assert run.last_word(130).startswith("Stopped.")


def test_ctrl_c_is_pressed_again_and_again(run):
    while run.driver.poll() is None:
        os.killpg(run.driver.pid, signal.SIGINT)
        time.sleep(0.01)
    assert run.last_word(130).startswith("Stopped.")


def test_the_driver_is_killed_as_for_lack_of_memory(run):
    run.driver.kill()
    assert "memory most likely ran out" in run.last_word(-signal.SIGKILL)


def test_the_driver_is_refused_memory(monkeypatch, capsys):
    monkeypatch.setattr(cli, "app", lambda **_: bytearray(2**60))
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("error: Memory ran out.")


@pytest.fixture
def stalling(monkeypatch, tmp_path):
    """Makes Ray's GCS hang for its first few starts. Gives the folders that it was started in."""
    services, record = ray._private.services, tmp_path / "starts"

    def stall(times):
        (script := tmp_path / "gcs").write_text(
            f'#!/bin/sh\necho "$SPGROW_RAY_FOLDER" >>{record}\n'
            f"[ $(wc -l <{record}) -le {times} ] && exec sleep 3600\n"
            f'exec {services.GCS_SERVER_EXECUTABLE} "$@"\n'
        )
        script.chmod(0o700)
        monkeypatch.setattr(services, "GCS_SERVER_EXECUTABLE", str(script))
        start = local._start

        def impatiently(*arguments):
            starts = len(record.read_text().split()) if record.exists() else 0
            monkeypatch.setenv("RAY_gcs_server_port_wait_time_s", "1" if starts < times else "30")
            start(*arguments)

        monkeypatch.setattr(local, "_start", impatiently)
        monkeypatch.setattr(local, "_PAUSE_SECONDS", 0)
        return lambda: [Path(line) for line in record.read_text().split()]

    before = psutil.Process().children()
    yield stall
    assert psutil.Process().children() == before


def test_a_ray_that_is_slow_to_start_is_tried_again(stalling):
    folders = stalling(1)
    with connect(None, 1):
        assert ray.get(ray.put(7)) == 7
        assert [folder.exists() for folder in folders()] == [False, True]


def test_a_ray_that_never_starts(stalling):
    folders = stalling(3)
    with (
        pytest.raises(SpgrowError, match=r"^Ray did not start.*command\.$"),
        connect(None, 1),
    ):
        pass
    assert not any(folder.exists() for folder in folders())


def test_rays_folder_on_windows_is_the_systems_however_long(monkeypatch):
    monkeypatch.setattr(local.tempfile, "tempdir", r"C:\Users\someone\AppData\Local\Temp")
    assert local._temporary_folder() == "/tmp"
    monkeypatch.setattr(local.sys, "platform", "win32")
    assert local._temporary_folder() == r"C:\Users\someone\AppData\Local\Temp"
