"""How a study looks in MLflow's UI: its saved chart views and the note above them.

MLflow does not document the format of a view, so a browser test guards it.
"""

import json
import re
import time
from collections.abc import Mapping

from spgrow.names import file_name
from spgrow.tracking.tags import STUDY_TAG, SUMMARY_TAG

# Each view is a tag that MLflow loads whenever it creates a run.
MOST_VIEWS = 20
NOTE_TAG = "mlflow.note.content"
ALL_RUNS = "all"


def view_tag(key: int | str) -> str:
    """`key` is a dataset's number, or ALL_RUNS."""
    return f"mlflow.sharedViewState.spgrow{key}"


def page(experiment_id: str, key: int | str = 0) -> str:
    """A view's address within the UI."""
    return (
        f"#/experiments/{experiment_id}/runs?viewStateShareKey=spgrow{key}"
        f"&compareRunsMode={'TABLE' if key == ALL_RUNS else 'CHART'}&workflowType=machine_learning"
    )


def view(study_id: str, dataset: str, goal: str) -> str:
    """The dataset's summary runs, with every model's curves overlaid."""
    metrics = ["train_mse"] if goal == "fit" else ["test_mse", "train_mse"]
    title = f"{dataset}: MSE by neurons"
    only = f"tags.`{SUMMARY_TAG}` = '{file_name(dataset)}'"
    state = {
        "searchFilter": f"{only} AND tags.`{STUDY_TAG}` = '{study_id}'",
        "runsHiddenMode": "SHOW_ALL",
        "globalLineChartConfig": {"xAxisKey": "step", "lineSmoothness": 0},
        "compareRunSections": [
            {"uuid": "curves", "name": title, "display": True, "isReordered": True, "columns": 2}
        ],
        "compareRunCharts": [
            {
                "uuid": metric,
                "type": "LINE",
                "metricKey": metric,
                "metricSectionId": "curves",
                "scaleType": "log",
                "xAxisKey": "step",
                "lineSmoothness": 0,
            }
            for metric in metrics
        ],
    }
    return _saved(dataset, state)


def all_runs(study_id: str) -> str:
    """A table of the report, then the summaries, then the trials."""
    order = {"orderByKey": "tags.`role`", "orderByAsc": True}
    return _saved("All runs", {"searchFilter": f"tags.`{STUDY_TAG}` = '{study_id}'", **order})


def note(experiment_id: str, report_run: str, sentence: str) -> str:
    """Markdown, shown above every page of the experiment."""
    report = (
        f"#/experiments/{experiment_id}/runs/{report_run}/artifacts/report.html"
        "?workflowType=machine_learning"
    )
    return (
        f"**[Report]({report})** | [All runs]({page(experiment_id, ALL_RUNS)})"
        f" | {_as_text(sentence[:600])}"
    )


def _saved(name: str, state: Mapping[str, object]) -> str:
    created = round(1000 * time.time())
    return json.dumps({"name": name, "createdAt": created, "state": json.dumps(state)})


def _as_text(text: str) -> str:
    return re.sub(r"[^\w\s,.;%'=-]|_", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))
