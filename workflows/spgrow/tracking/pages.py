"""How a study looks in MLflow's UI: its saved chart views and the note above them.

MLflow does not document the format of a view, so a browser test guards it.
"""

import json
import re
from collections.abc import Sequence

from spgrow.names import file_name
from spgrow.tracking.experiment import KEY_TAG, STUDY_TAG

# Each view is a tag that MLflow loads whenever it creates a run.
MOST_VIEWS = 20
NOTE_TAG = "mlflow.note.content"


def view_tag(number: int) -> str:
    return f"mlflow.sharedViewState.{_view_key(number)}"


def page(experiment_id: str, number: int = 0) -> str:
    """The address, within the UI, of the view of the dataset with that number."""
    return (
        f"#/experiments/{experiment_id}/runs?viewStateShareKey={_view_key(number)}"
        "&compareRunsMode=CHART&workflowType=machine_learning"
    )


def view(study_id: str, dataset: str, goal: str, created: float) -> str:
    """The dataset's summary runs, with every model's curves overlaid."""
    metrics = {"train_mse": "Training MSE"}
    if goal != "fit":
        metrics = {"test_mse": "Test MSE", **metrics}
    # The key, unlike the dataset's name, can hold no quote or wildcard.
    only = f"tags.`{KEY_TAG}` LIKE '{file_name(dataset)}/%' AND tags.role = 'summary'"
    state = {
        "searchFilter": f"{only} AND tags.`{STUDY_TAG}` = '{study_id}'",
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [
            {"uuid": "curves", "name": dataset, "display": True, "isReordered": True}
        ],
        "compareRunCharts": [
            {
                "uuid": metric,
                "type": "LINE",
                "metricKey": metric,
                "metricSectionId": "curves",
                "scaleType": "log",
                "xAxisKey": "step",
                "displayName": f"{title} by neurons",
            }
            for metric, title in metrics.items()
        ],
    }
    return json.dumps(
        {"name": dataset, "createdAt": int(1000 * created), "state": json.dumps(state)}
    )


def note(experiment_id: str, report_run: str, sentence: str, datasets: Sequence[str]) -> str:
    """Markdown. The UI shows only the first paragraph."""
    report = (
        f"#/experiments/{experiment_id}/runs/{report_run}/artifacts/report.html"
        "?workflowType=machine_learning"
    )
    links = [
        f"[{_as_text(dataset[:40])}]({page(experiment_id, number)})"
        for number, dataset in enumerate(datasets[:MOST_VIEWS])
    ]
    return f"**[Open the report]({report}).** {_as_text(sentence[:800])} Curves: {', '.join(links)}"


def _view_key(number: int) -> str:
    return f"dataset{number}"


def _as_text(text: str) -> str:
    return re.sub(r"[^\w\s,.;%'=-]|_", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))
