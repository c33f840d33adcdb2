import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

from spgrow.execution.connection import connect
from spgrow.results.progress import progress
from spgrow.results.store import reading
from spgrow.tracking.environment import QUIET

os.environ.update(QUIET)


class Lab:
    """What the tests of whole studies share."""

    def __init__(self):
        self.started = []

    @staticmethod
    def table(rows=80, seed=0):
        rng = np.random.default_rng(seed)
        a, b = rng.normal(size=(2, rows))
        return pl.DataFrame({"a": a, "b": b, "y": np.abs(a) * b + 0.1 * rng.normal(size=rows)})

    @staticmethod
    def keys(**changes):
        return {
            "name": "small",
            "trials": 12,
            "splits": 2,
            "folds": 2,
            "seeds": 2,
            "max_neurons": 4,
            "baselines": ["linear"],
            "search": {"steps": 20, "refit": ["none", "output"]},
            "data": [{"frame": "table", "target": "y"}],
            **changes,
        }

    def start(self, *arguments, cwd, env=(), prefix=(), **options):
        process = psutil.Popen(
            [*prefix, sys.executable, "-m", "spgrow", *map(str, arguments)],
            cwd=cwd,
            # A command has to silence MLflow by itself.
            env={k: v for k, v in os.environ.items() if k not in QUIET} | dict(env),
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            **options,
        )
        self.started.append(process)
        return process

    def command(self, *arguments, status=0, **options):
        return self.finish(self.start(*arguments, **options), status)

    @staticmethod
    def finish(process, status=0):
        out, err = process.communicate(timeout=400)
        assert process.returncode == status, out + err
        assert "Traceback" not in err
        return out, err

    @staticmethod
    def wait(condition, seconds=300):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    @staticmethod
    def stored(folder):
        if not (folder / "store.db").exists():
            return 0
        with reading(folder) as db:
            return progress(db).trials_done

    @staticmethod
    def assert_same(one, other):
        for table in ("trials", "curves", "scores", "winner_curves", "predictions"):
            frames = (getattr(r, table).drop("seconds", strict=False) for r in (one, other))
            assert_frame_equal(*frames, check_exact=True)

    @staticmethod
    def assert_tracked(folder):
        from spgrow.tracking.audit import faults
        from spgrow.tracking.destination import local_uri

        assert not list(faults(folder, local_uri(folder.parent)))


@pytest.fixture(scope="module")
def lab():
    lab = Lab()
    yield lab
    for process in lab.started:
        if process.poll() is None:
            for each in [*process.children(recursive=True), process]:
                each.kill()
        process.stdout.close()
        process.stderr.close()
        process.wait()


@pytest.fixture(scope="module")
def ray():
    """One Ray for a module's studies. Its workers can import the toys beside this file."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent)
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        with connect(None, 2):
            yield
