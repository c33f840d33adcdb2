"""Where a study's things are in MLflow's UI, and the saved views that show them.

MLflow documents neither its addresses nor the format of a view, so browser tests guard them.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from spgrow.names import file_name
from spgrow.tracking.outline import Outline
from spgrow.tracking.tags import KEY_TAG, STUDY_TAG, SUMMARY_TAG

VIEW_TAG = "mlflow.sharedViewState."
OUR_VIEWS = f"{VIEW_TAG}spgrow"
OUR_PAGES = "mlflow.spgrow.page."  # MLflow shows no tag that starts with its name
INDEX = "datasets.md"  # of the report's run
SEARCH_TABLE = "search.md"  # of a summary

# A view is a tag of the experiment, and a server loads them all whenever it creates a run.
# Datasets beyond these get links that carry a filter, with MLflow's own choice of charts.
_MOST_VIEWS = 200
# Or a browser that is new to MLflow shows its pages for language models.
_TRAINING = "workflowType=machine_learning"


class Pages:
    def __init__(self, outline: Outline, experiment_id: str) -> None:
        self._outline = outline
        self._runs = f"#/experiments/{experiment_id}/runs"
        self._ours = f"tags.`{STUDY_TAG}` = '{outline.study_id}'"
        # With the study in its key, a view can never stand for another study of the same name.
        self._prefix = f"spgrow{outline.study_id[:8]}"
        each = 1 + len(outline.models) * outline.logs_trials
        viewed = list(outline.datasets)[: max(1, _MOST_VIEWS // each)]
        self._viewed = {dataset: number for number, dataset in enumerate(viewed)}

    def run(self, run_id: str) -> str:
        return f"{self._runs}/{run_id}?{_TRAINING}"

    def artifact(self, run_id: str, name: str) -> str:
        return f"{self._runs}/{run_id}/artifacts/{name}?{_TRAINING}"

    def curves(self, dataset: str) -> str:
        """Every model's curves on the dataset, overlaid."""
        if dataset in self._viewed:
            return self._view(self._viewed[dataset], "CHART")
        return self._filtered(self._summaries_of(dataset), "CHART")

    def search(self, dataset: str, model: str) -> str:
        """The model's trials on the dataset, the best first."""
        if dataset in self._viewed:
            return self._view(self._search_key(dataset, model), "TABLE")
        order = quote(_metric(self._outline.best), safe="")
        trials = self._filtered(self._trials_of(dataset, model), "TABLE")
        return f"{trials}&orderByKey={order}&orderByAsc=true"

    def summaries(self) -> str:
        return self._view("summaries", "TABLE")

    def views(self, created: int) -> dict[str, str]:
        """The experiment's tags that hold them."""
        return {
            f"{VIEW_TAG}{self._prefix}-{key}": json.dumps(
                {"name": name[:200], "createdAt": created, "state": json.dumps(state)}
            )
            for key, name, state in self._states()
        }

    def _states(self) -> Iterator[tuple[int | str, str, Mapping[str, Any]]]:
        outline = self._outline
        summaries = f"tags.role = 'summary' AND {self._ours}"
        scores = [_metric(name) for name in outline.headline_scores]
        yield "summaries", "Summaries", _table(summaries, "tags.`dataset`", scores)
        for dataset, number in self._viewed.items():
            yield number, dataset, self._charts(dataset)
            for model in outline.models if outline.logs_trials else ():
                settings = [f"params.`{name}`" for name in outline.shown_settings[model]]
                columns = [_metric(outline.best), *settings, "tags.`winner`"]
                table = _table(self._trials_of(dataset, model), columns[0], columns)
                yield self._search_key(dataset, model), f"{dataset}: trials of {model}", table

    def _charts(self, dataset: str) -> dict[str, Any]:
        outline = self._outline
        lines = [outline.curve(part) for part in outline.parts]
        if outline.datasets[dataset].splits > 1:
            # The mean ends with the smallest winner, and so may leave out a model's best sizes.
            lines.insert(1, outline.split_curve(0))
        axes = {"scaleType": "log", "xAxisKey": "step", "lineSmoothness": 0}
        charts = [_chart("LINE", metric) | axes for metric in lines if outline.has_neurons]
        charts.insert(2, _chart("BAR", outline.score))
        title = f"{dataset[:200]}: {outline.task.loss_name}"
        section = {"uuid": "ours", "name": title, "display": True, "isReordered": True}
        return {
            "searchFilter": self._summaries_of(dataset),
            "orderByKey": "tags.`model`",
            "orderByAsc": True,
            "runsHiddenMode": "SHOW_ALL",
            "globalLineChartConfig": {"xAxisKey": "step", "lineSmoothness": 0},
            "compareRunSections": [section | {"columns": 2}],
            "compareRunCharts": charts,
            "isAccordionReordered": True,
        }

    def _search_key(self, dataset: str, model: str) -> str:
        return f"{self._viewed[dataset]}-{self._outline.models.index(model)}"

    def _summaries_of(self, dataset: str) -> str:
        return f"tags.`{SUMMARY_TAG}` = '{file_name(dataset)}' AND {self._ours}"

    def _trials_of(self, dataset: str, model: str) -> str:
        clauses = [f"tags.`{KEY_TAG}` LIKE '{file_name(dataset)}/{file_name(model)}/%'"]
        # To LIKE, "_" is any character. A name that is not its own file name has a hash in that.
        for tag, name in (("dataset", dataset), ("model", model)):
            if "_" in name and name == file_name(name):
                clauses.append(f"tags.{tag} = '{name}'")
        return " AND ".join([*clauses, self._ours])

    def _view(self, key: int | str, mode: str) -> str:
        view = f"viewStateShareKey={self._prefix}-{key}"
        return f"{self._runs}?{view}&compareRunsMode={mode}&{_TRAINING}"

    def _filtered(self, only: str, mode: str) -> str:
        return (
            f"{self._runs}?searchFilter={quote(only, safe='')}&compareRunsMode={mode}&{_TRAINING}"
        )


def first_page_tag(study_id: str) -> str:
    """The experiment's tag that holds the address at which the study opens."""
    return f"{OUR_PAGES}{study_id}"


def in_new_tab(address: str) -> str:
    """For a link from one artifact to another of its run, which MLflow cannot follow in place."""
    return f"?{address}"


def plain_page(experiment_id: str) -> str:
    return f"#/experiments/{experiment_id}/runs?{_TRAINING}"


def _metric(name: str) -> str:
    return f"metrics.`{name}`"


def _table(only: str, order: str, columns: Sequence[str]) -> dict[str, Any]:
    return {
        "searchFilter": only,
        "orderByKey": order,
        "orderByAsc": True,
        "selectedColumns": list(columns),
    }


def _chart(kind: str, metric: str) -> dict[str, Any]:
    return {"uuid": metric, "type": kind, "metricKey": metric, "metricSectionId": "ours"}
