"""What a study opens on: the note above every page, the list of datasets, and the report's run."""

import json
import time
from pathlib import Path

from spgrow.names import file_name
from spgrow.tracking import markdown, runs
from spgrow.tracking.backend import Content, milliseconds
from spgrow.tracking.experiment import Experiment, Heading
from spgrow.tracking.outline import Outline
from spgrow.tracking.pages import INDEX, OUR_PAGES, OUR_VIEWS, Pages, first_page_tag, in_new_tab
from spgrow.tracking.summary import Summary
from spgrow.tracking.tags import NOTE_TAG

_REPORT = "report.html"
_REPORT_FILES = (_REPORT, "verdict.json", "scores.parquet", "figures/curves.png")
_PAGE_BYTES = 90_000  # MLflow shows Markdown of over 100 KB as its source
_SECONDS_FRESH = 5.0


class Front:
    """The report's run is kept for the life of the study, so that links to it last."""

    def __init__(self, folder: Path, outline: Outline, experiment: Experiment) -> None:
        self._folder, self._outline, self._experiment = folder, outline, experiment
        self._backend = experiment.backend
        self.pages = Pages(outline, self._backend.id)
        name, now = f"{outline.study.name}: report", milliseconds(time.time())
        experiment.hold([Heading("report", name, {"role": "report"}, now)])
        self._run = experiment.known["report"]
        self._scores: dict[tuple[str, str], str] = {}
        self._sentence: str | None = None
        self._listed: dict[str, bytes] = {}
        self._stale, self._fresh_until = True, 0.0
        self._tags = dict(self._backend.tags)
        self.refresh()
        self._retag()

    @property
    def first_page(self) -> str:
        if len(self._outline.datasets) == 1:
            return self.pages.curves(*self._outline.datasets)
        return self.pages.artifact(self._run.run_id, INDEX)

    def show(self, summary: Summary) -> None:
        score = "failed" if summary.reason else summary.scores.get(self._outline.score)
        self._scores[summary.dataset, summary.model] = markdown.number(score)
        self._stale = True

    def refresh(self) -> None:
        if self._stale and time.monotonic() >= self._fresh_until:
            self._list_datasets()

    def report(self) -> None:
        folder, known = self._folder, self._experiment.known
        if not (folder / "verdict.json").exists():
            self._list_datasets()
            return
        for dataset in self._outline.datasets:
            figure = folder / "figures" / "datasets" / f"{file_name(dataset)}.png"
            for model in self._outline.models if figure.exists() else ():
                if summary := known.get(runs.summary_key(dataset, model)):
                    self._backend.upload(summary.run_id, {figure.name: figure.read_bytes()})
        paths = [folder / name for name in _REPORT_FILES]
        files = {path.name: path.read_bytes() for path in paths if path.exists()}
        self._experiment.end([(self._run, Content(milliseconds(time.time()), files=files))])
        self._sentence = json.loads(files["verdict.json"])["sentence"]
        self._list_datasets()
        self._retag()

    def _retag(self) -> None:
        """Views of any earlier study of this name go."""
        listing, report = (self.pages.artifact(self._run.run_id, name) for name in (INDEX, _REPORT))
        wanted = self.pages.views(self._backend.created) | {
            first_page_tag(self._outline.study_id): self.first_page,
            NOTE_TAG: self._note([markdown.link("Datasets", listing)], report),
        }
        ours = [tag for tag in self._tags if tag.startswith((OUR_VIEWS, OUR_PAGES))]
        gone = dict.fromkeys(tag for tag in ours if tag not in wanted)
        new = {tag: value for tag, value in wanted.items() if self._tags.get(tag) != value}
        self._backend.retag_experiment({**new, **gone})
        self._tags = wanted

    def _note(self, datasets: list[str], report: str) -> str:
        """`datasets` are links to the pages of their list, and `report` is the report's address."""
        links = [*datasets, markdown.link("Summaries", self.pages.summaries())]
        if self._sentence is None:
            return " | ".join([*links, "There is no verdict until the study ends."])
        first = f"**{markdown.link('Report', report)}**"
        return " | ".join([first, *links, markdown.text(self._sentence)])

    def _list_datasets(self) -> None:
        outline, run_id = self._outline, self._run.run_id
        names = list(outline.datasets)
        rows = [self._row(dataset) for dataset in names]
        tables: dict[str, str] = {}
        links = []
        while rows:
            some = markdown.within(_PAGE_BYTES, rows)
            file = f"datasets-{len(tables) + 1}.md" if tables else INDEX
            tables[file] = markdown.table_head(["dataset", *outline.models]) + "".join(some)
            span = f"{names[0][:40]} to {names[len(some) - 1][:40]}"
            links.append(markdown.link(span, in_new_tab(self.pages.artifact(run_id, file))))
            del names[: len(some)], rows[: len(some)]

        opening = (
            f"{self._note([], in_new_tab(self.pages.artifact(run_id, _REPORT)))}\n\n"
            f"Click a dataset for every model's curves. The numbers are `{outline.score}`.\n\n"
        )
        if len(links) > 1:
            opening += f"{' | '.join(links)}\n\n"
        pages = {file: (opening + table).encode() for file, table in tables.items()}
        if new := {file: page for file, page in pages.items() if self._listed.get(file) != page}:
            self._backend.upload(run_id, new)
        self._listed = pages
        self._stale, self._fresh_until = False, time.monotonic() + _SECONDS_FRESH

    def _row(self, dataset: str) -> str:
        scores = [self._scores.get((dataset, model), "to come") for model in self._outline.models]
        return markdown.table_row([markdown.link(dataset, self.pages.curves(dataset)), *scores])
