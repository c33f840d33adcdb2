import os
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

import spgrow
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
    def assert_tracked(folder, uri=None):
        """MLflow has one ended run a trial, with its very curve, under its own summary."""
        from mlflow import MlflowClient

        from spgrow.tracking.destination import local_uri

        results, client = spgrow.load(folder), MlflowClient(uri or local_uri(folder.parent))
        experiment = client.get_experiment_by_name(results.name)
        runs = client.search_runs([experiment.experiment_id], max_results=10_000)
        roles = Counter(run.data.tags["role"] for run in runs)
        summaries = results.datasets.height * len(results.study.models)
        assert roles == {"trial": results.trials.height, "summary": summaries, "report": 1}
        assert {run.info.status for run in runs} <= {"FINISHED", "FAILED"}

        by_id = {run.info.run_id: run.data.tags for run in runs}
        unseen = set(results.trials.select("dataset", "split", "model", "trial").iter_rows())
        curves = results.curves.rows_by_key(["dataset", "split", "model", "trial"], named=True)
        for run_id, tags in by_id.items():
            if tags["role"] == "trial":
                key = tags["dataset"], int(tags["split"]), tags["model"], int(tags["trial"])
                unseen.remove(key)
                parent = by_id[tags["mlflow.parentRunId"]]
                assert (parent["role"], parent["dataset"], parent["model"]) == (
                    "summary",
                    *key[::2],
                )
                for metric in ("train_mse", "val_mse"):
                    logged = [(p.step, p.value) for p in client.get_metric_history(run_id, metric)]
                    assert sorted(logged) == [(p["neurons"], p[metric]) for p in curves[key]]
            elif tags["role"] == "summary":
                steps = [point.step for point in client.get_metric_history(run_id, "test_mse")]
                assert len(steps) == len(set(steps)) > 0
        return client, runs


@pytest.fixture(scope="module")
def lab():
    lab = Lab()
    yield lab
    for process in lab.started:
        if process.poll() is None:
            for each in [*process.children(recursive=True), process]:
                each.kill()
