"""Every file of a report."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from spgrow.comparison.evidence import Verdict
from spgrow.comparison.pool import Pool
from spgrow.comparison.wording import at
from spgrow.names import file_name
from spgrow.report.figures.files import SUFFIXES, render
from spgrow.report.figures.gallery import figures
from spgrow.report.figures.legend import Legend
from spgrow.report.page.writing import page
from spgrow.report.subject import Subject
from spgrow.report.tables.datasets import dataset_sheets
from spgrow.report.tables.findings import finding_sheets
from spgrow.report.tables.formats import FORMATS
from spgrow.report.tables.scores import score_sheets


def contents(every: Sequence[Pool], verdict: Verdict, folder: Path) -> dict[str, bytes]:
    """By their paths in `folder`."""
    subjects = [Subject(pool, _suffix(pool, every)) for pool in every]
    legend = Legend.of(every, verdict.overall)
    drawn = figures(subjects, verdict.overall, legend)
    scores = [
        list(score_sheets(each.pool, each.errors, "scores" if place == 1 else f"scores-{place}"))
        for place, each in enumerate(subjects, 1)
    ]
    listed = [
        *finding_sheets(every[0], verdict),
        *dataset_sheets(subjects),
        *(each.sheet for own in scores for each in own),
    ]
    sheets = {sheet.name: sheet for sheet in listed if sheet.rows}

    files = {}
    for figure in drawn.values():
        for suffix, content in render(figure).items():
            files[f"figures/{figure.name}.{suffix}"] = content
    for sheet in sheets.values():
        for suffix, write in FORMATS.items():
            files[f"tables/{sheet.name}.{suffix}"] = write(sheet).encode()
    if every[0].datasets.height == 1:  # the main figure is that dataset's too
        own = f"figures/datasets/{file_name(every[0].datasets['dataset'].item())}"
        files |= {f"{own}.{suffix}": files[f"figures/curves.{suffix}"] for suffix in SUFFIXES}
    beside = _own_files(every[0], files, folder)
    files["report.html"] = page(subjects, verdict, legend, drawn, sheets, scores, beside).encode()
    return files


def _suffix(pool: Pool, every: Sequence[Pool]) -> str:
    return f" ({pool.measure}, {at(pool.budget)})" if len(every) > 1 else ""


def _own_files(pool: Pool, written: Collection[str], folder: Path) -> dict[str, list[str]]:
    """By dataset: its figure, and the saved models that lie beside the report."""
    saved = defaultdict(list)
    for path in sorted(folder.glob("models/*/*.safetensors")):
        saved[path.parent.name].append(path.relative_to(folder).as_posix())
    found = {}
    for dataset in pool.datasets["dataset"]:
        name = file_name(dataset)
        figure = [f"figures/datasets/{name}.{suffix}" for suffix in SUFFIXES]
        if paths := [path for path in figure if path in written] + saved[name]:
            found[dataset] = paths
    return found
