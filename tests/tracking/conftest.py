import os
import re
import shutil
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import spgrow
from spgrow.execution.connection import connect
from spgrow.tracking.destination import local_uri
from spgrow.tracking.environment import QUIET

os.environ.update(QUIET)
with warnings.catch_warnings(action="ignore"):  # MLflow warns of its own type hints
    import mlflow.pyfunc  # noqa: F401

NAMES = ["a_b", "a-b", "<b>it's</b> | [x](y) (50%) курс"]
SMALL = {"trials": 2, "splits": 2, "folds": 1, "seeds": 2, "max_neurons": 6, "track": "none"}
SMALL["baselines"] = ["naive", "linear"]
GROWN = {"steps": 20, "refit": "none", "schedule": ["block", "double"]}
DEEP = {"network": "deep", "seeds": 1, "search": {"epochs": 8, "layers": 1, "members": 1}}
TREE = {"estimator": "sklearn.tree.DecisionTreeRegressor", "max_depth": [2, 3]}


def table(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, 80))
    code = rng.choice(["00417", "00023"], 80)
    y = np.abs(a) * b + (code == "00417") + 0.1 * rng.normal(size=80)
    return pl.DataFrame({"a": a, "b": b, "code": code, "y": y})


@pytest.fixture(scope="session")
def studies(tmp_path_factory):
    """Finished studies' folders that no MLflow has seen. "earlier" is "grown" before it grew."""
    root, folders = tmp_path_factory.mktemp("studies"), {}
    frames = {name: table(seed) for seed, name in enumerate(NAMES)}
    frames["labels"] = table(3).with_columns(y=pl.when(pl.col("y") > 0.5).then(pl.lit("yes")))
    frames["labels"] = frames["labels"].fill_null("no")

    def run(name, datasets, **keys):
        data = [{"frame": dataset, "target": "y"} for dataset in datasets]
        study = {"name": name, "data": data, **SMALL, **keys}
        return spgrow.run(study, frames=frames, out=root, quiet=True).folder

    with connect(None, 1):
        first = run("grown", NAMES[:1], search=GROWN, trials=1)
        folders["earlier"] = shutil.copytree(first, root / "earlier" / "grown")
        broken = {"neuron": "tanh", "learning_rate": 1e30}
        models = {"models": ["relu", "sp", "broken"], "model": {"broken": broken}}
        folders["grown"] = run("grown", NAMES, search=GROWN, **models)
        models = {"models": ["relu", "sp", "tree"], "model": {"tree": TREE}}
        folders["deep"] = run("deep", NAMES[:1], **DEEP, **models)
        folders["classes"] = run("classes", ["labels"], **DEEP)
    return folders


@pytest.fixture(scope="session")
def deliver():
    """Put a copy of a study's folder in `out`, in place of any there, and deliver it."""
    from spgrow.tracking.delivery import Delivery

    def deliver(study, out):
        folder = shutil.copytree(study, out / study.name, dirs_exist_ok=True)
        Delivery(folder, local_uri(out)).finish()
        return folder

    return deliver


@pytest.fixture(scope="session")
def out(studies, deliver, tmp_path_factory):
    """An `--out` with every study in its MLflow. No test changes it."""
    out = tmp_path_factory.mktemp("données 50%25 ?#")
    for name in ("grown", "deep", "classes"):
        deliver(studies[name], out)
    return out


@pytest.fixture(scope="session")
def summaries_in():
    from mlflow import MlflowClient

    def summaries_in(uri, name):
        client = MlflowClient(uri)
        experiment = client.get_experiment_by_name(name).experiment_id
        found = client.search_runs([experiment], "tags.role = 'summary'")
        return {(run.data.tags["dataset"], run.data.tags["model"]): run for run in found}

    return summaries_in


@pytest.fixture(scope="session")
def everything_in():
    """All that MLflow's client can read of an experiment, without the ids that a store chose."""
    from mlflow import MlflowClient
    from mlflow.entities import ViewType
    from mlflow.utils.file_utils import local_file_uri_to_path

    def files(uri):
        root = Path(local_file_uri_to_path(uri))
        found = [path for path in root.rglob("*") if path.is_file()]
        return sorted((str(path.relative_to(root)), path.read_bytes()) for path in found)

    def read(uri, name):
        client = MlflowClient(uri)
        experiment = client.get_experiment_by_name(name)
        ids = [experiment.experiment_id]
        same = {experiment.artifact_location: "ROOT", uri: "URI"}
        seen = {"tags": sorted(experiment.tags.items())}
        for listed in client.search_runs(ids, run_view_type=ViewType.ALL):
            run = client.get_run(listed.info.run_id)
            key, whole = run.data.tags["spgrow.key"], run.to_dictionary()
            same[run.info.run_id] = f"RUN {key}"
            whole["data"] = {part: sorted(items.items()) for part, items in whole["data"].items()}
            whole["files"] = files(run.info.artifact_uri)
            whole["curves"] = sorted(
                (point.key, point.step, point.value, point.timestamp)
                for metric in run.data.metrics
                for point in client.get_metric_history(run.info.run_id, metric)
            )
            if key == "report":  # its times are those of the delivery
                whole["info"] |= {"start_time": None, "end_time": None}
            seen[f"run {key}"] = whole
            same |= {output.model_id: f"MODEL {key}" for output in run.outputs.model_outputs}
        for model in client.search_logged_models(ids):
            whole = model.to_dictionary() | {"files": files(model.artifact_location)}
            whole["metrics"] = sorted(
                (m.key, m.step, m.value, m.run_id) for m in model.metrics or ()
            )
            whole["params"] = sorted(model.params.items())
            del whole["creation_timestamp"], whole["last_updated_timestamp"]
            seen[same[model.model_id]] = whole
        chosen = re.compile("|".join(map(re.escape, sorted(same, key=len, reverse=True))))
        texts = {key: chosen.sub(lambda m: same[m[0]], repr(value)) for key, value in seen.items()}
        return {key: re.sub(r'"createdAt": \d+', "", text) for key, text in texts.items()}

    return read
