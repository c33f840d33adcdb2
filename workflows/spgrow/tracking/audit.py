"""Checks that MLflow holds a finished study's every run and model, once.

It reads MLflow through the client and the study through its tables, and so shares with delivery
little but the names of the tags.
"""

from __future__ import annotations

import math
import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spgrow.names import file_name
from spgrow.results.frames import Frames
from spgrow.results.store import meta, reading
from spgrow.tracking.environment import QUIET
from spgrow.tracking.tags import PARENT_TAG, STUDY_TAG, WINNER_TAG

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

_TRIAL = ("dataset", "split", "model", "trial")


def faults(folder: Path, uri: str) -> Iterator[str]:
    """What is missing, doubled or wrong, a sentence each. A login comes from MLflow's variables."""
    os.environ.update(QUIET)
    from mlflow import MlflowClient

    from spgrow.tracking.client import experiment_name, runs_of

    results, client = Frames.read(folder), MlflowClient(uri)
    if not (experiment := client.get_experiment_by_name(experiment_name(uri, results.name))):
        yield f"MLflow has no experiment {results.name}"
        return
    with reading(folder) as db:
        study_id = meta(db, "id")
    runs = {run.info.run_id: run for run in runs_of(client, experiment.experiment_id, study_id)}

    due: Counter[tuple[Any, ...]] = Counter([("report",)])
    due.update(
        ("summary", dataset, model)
        for dataset in results.datasets["dataset"]
        for model in results.study.models
    )
    if results.study.track != "winners":
        due.update(("trial", *key) for key in results.trials.select(_TRIAL).iter_rows())
    found = Counter(map(_identity, runs.values()))
    yield from (f"the run of {identity} is missing" for identity in due - found)
    yield from (f"the run of {identity} is one too many" for identity in found - due)
    for run in runs.values():
        if run.info.status not in ("FINISHED", "FAILED"):
            yield f"the run of {_identity(run)} never ended"
    yield from _trial_faults(client, results, runs)
    summaries = {run_id: run for run_id, run in runs.items() if _identity(run)[0] == "summary"}
    yield from _score_faults(results, summaries)
    yield from _model_faults(client, experiment.experiment_id, folder, study_id, summaries)


def _identity(run: Run) -> tuple[Any, ...]:
    tags = run.data.tags
    key = [int(tags[t]) if t in ("split", "trial") else tags[t] for t in _TRIAL if t in tags]
    return tags["role"], *key


def _trial_faults(client: MlflowClient, results: Frames, runs: Mapping[str, Run]) -> Iterator[str]:
    curves = results.curves.rows_by_key(_TRIAL, named=True)
    winners = set(results.winners.select(_TRIAL).iter_rows())
    for run_id, run in runs.items():
        role, key = _identity(run)[0], _identity(run)[1:]
        if role != "trial":
            continue
        parent = runs.get(run.data.tags[PARENT_TAG])
        if parent is None or _identity(parent) != ("summary", key[0], key[2]):
            yield f"the trial {key} is not under its summary"
        if (WINNER_TAG in run.data.tags) != (key in winners):
            yield f"the trial {key} is wrongly tagged as a winner, or not tagged"
        for metric in map(results.task.column, ("train", "val")):
            logged = sorted((p.step, p.value) for p in client.get_metric_history(run_id, metric))
            points = [(point["step"], point[metric]) for point in curves.get(key, [])]
            if logged != [point for point in points if point[1] is not None]:
                yield f"the trial {key} has another {metric} than the store"


def _score_faults(results: Frames, summaries: Mapping[str, Run]) -> Iterator[str]:
    column = results.task.column("train" if results.study.goal == "fit" else "test")
    means = results.scores.select("dataset", "model", column).group_by("dataset", "model").mean()
    scores = {(dataset, model): score for dataset, model, score in means.iter_rows()}
    for run in summaries.values():
        key = _identity(run)[1:]
        shown, score = run.data.metrics.get(f"winner_{column}"), scores.get(key)
        if not (shown == score or (shown and score and math.isclose(shown, score))):
            yield f"the summary {key} shows {shown}, and the score is {score}"


def _model_faults(
    client: MlflowClient, experiment: str, folder: Path, study: str, summaries: Mapping[str, Run]
) -> Iterator[str]:
    logged: dict[str, list[bytes]] = {run_id: [] for run_id in summaries}
    for model in _models(client, experiment):
        if model.source_run_id in logged:
            logged[model.source_run_id].append(_weights(client, model))
        elif model.source_run_id:
            source = client.get_run(model.source_run_id)
            if source.data.tags.get(STUDY_TAG) == study:
                yield f"the model {model.model_id} outlived its summary"
    for run_id, run in summaries.items():
        _, dataset, label = _identity(run)
        file = folder / "models" / file_name(dataset) / f"{file_name(label)}.safetensors"
        if logged[run_id] != ([file.read_bytes()] if file.exists() else []):
            yield f"the model of {dataset, label} is missing, doubled or not the saved one"


def _models(client: MlflowClient, experiment: str) -> Iterator[Any]:
    token = None
    while True:
        page = client.search_logged_models([experiment], page_token=token)
        yield from page
        if not (token := page.token):
            return


def _weights(client: MlflowClient, model: Any) -> bytes:
    from mlflow.artifacts import download_artifacts

    from spgrow.tracking.model_files import WEIGHTS

    if model.status != "READY":
        return b""
    with tempfile.TemporaryDirectory() as scratch:
        address = f"{model.artifact_location}/{WEIGHTS}"
        file = download_artifacts(address, dst_path=scratch, tracking_uri=client.tracking_uri)
        return Path(file).read_bytes()
