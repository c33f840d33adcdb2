"""The verdict in the terminal."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from spgrow.comparison.evidence import Bounds, Comparison, Finding, Reach, Verdict
from spgrow.comparison.pool import ERROR_WORDS
from spgrow.comparison.scaling import NAIVE
from spgrow.comparison.wording import at, interval, listed, number, outcome, printable, ratio, times

Cell = str | float | None

_WIDTH = 80
_MOST_DATASETS, _MOST_COLUMNS = 10, 6
_GAP = ("ratio", "95% interval", "W-T-L", "better")


class _Section(NamedTuple):
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def show(verdict: Verdict, console: Console) -> None:
    """The sentence, then the evidence. Names go through `Text`, so none is read as markup."""
    overall, width = verdict.overall, min(console.width, _WIDTH)

    def paragraph(lines: Sequence[str]) -> None:
        if lines:
            console.print(Text("\n".join(["", *map(printable, lines)])), width=width)

    console.print(_text(verdict.sentence, "bold"), width=width)
    paragraph(verdict.evidence)
    sections = (
        _against_reference(overall),
        _datasets(verdict),
        _standings(overall),
        _suites(verdict),
    )
    for section in sections:
        if section.rows:
            console.print()
            console.print(_text(section.caption, "italic"), _table(section), width=width)
    paragraph([*_reach(overall), *verdict.notes])


def _text(cell: Cell, style: str = "") -> Text:
    return Text(printable(cell) if isinstance(cell, str) else number(cell), style)


def _table(section: _Section) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, head in enumerate(section.columns):
        table.add_column(_text(head), justify="right" if place else "left", overflow="fold")
    for row in section.rows:
        table.add_row(*map(_text, row))
    return table


def _measure(finding: Finding) -> str:
    return f"{ERROR_WORDS[finding.error].capitalize()} {finding.loss_name}"


def _gap(each: Comparison) -> list[Cell]:
    record = f"{each.wins}-{each.ties}-{each.losses}"
    return [ratio(each.ratio), interval(each.low, each.high), record, outcome(each)]


def _against_reference(finding: Finding) -> _Section:
    """Every model at the deciding cost, and the one in the sentence at its other costs too."""
    deciding, stated = finding.deciding, finding.headline
    shown = [
        each
        for each in finding.comparisons
        if each in deciding or len(deciding) == 1 or (stated and each.model == stated.model)
    ]
    return _Section(
        f"{_measure(finding)} over that of {finding.reference}",
        ["model", "", *_GAP],
        [[each.model, at(each.cost), *_gap(each)] for each in shown],
    )


def _datasets(verdict: Verdict) -> _Section:
    overall = verdict.overall
    models = [each.model for each in overall.standings if each.model != NAIVE]
    fits = 1 < len(verdict.errors) <= _MOST_DATASETS and len(models) <= _MOST_COLUMNS
    return _Section(
        f"{_measure(overall)} over the naive {overall.loss_name}",
        ["dataset", *models],
        [[name, *map(errors.get, models)] for name, errors in verdict.errors.items() if fits],
    )


def _standings(finding: Finding) -> _Section:
    errors = [error for error in ERROR_WORDS if error in ("train", finding.error)]
    metrics = _keys(each.metrics for each in finding.standings)
    sizes = [cost for cost in _keys(each.costs for each in finding.standings) if cost != "seconds"]
    rows: list[list[Cell]] = []
    for each in finding.standings:
        partial = 0 < each.datasets < finding.datasets
        rows.append(
            [
                f"{each.model} (on {each.datasets:,})" if partial else each.model,
                *(getattr(each, error) for error in errors),
                *map(each.metrics.get, metrics),
                *map(each.costs.get, sizes),
                None if each.baseline else each.trials,
            ]
        )
    caption = f"Each model's {finding.loss_name} over the naive one"
    if finding.datasets > 1:
        caption += f", as a geometric mean of {finding.datasets:,} datasets"
    words = [ERROR_WORDS[error] for error in errors]
    return _Section(caption, ["model", *words, *metrics, *sizes, "trials"], rows)


def _keys(mappings: Iterable[dict[str, float]]) -> list[str]:
    return list(dict.fromkeys(key for mapping in mappings for key in mapping))


def _suites(verdict: Verdict) -> _Section:
    return _Section(
        "Each suite by itself",
        ["suite", "models", *_GAP],
        [
            [suite.name, f"{each.model} / {each.against}", *_gap(each)]
            for suite in verdict.suites
            if (each := suite.headline)
        ],
    )


def _reach(finding: Finding) -> list[str]:
    """The paper's statistic, for the model in the sentence."""
    if finding.headline is None or not finding.beats_naive:
        return []
    by_dataset: dict[str | None, list[Reach]] = {}
    for each in finding.reach:
        if (each.model, each.error) == (finding.headline.model, finding.error):
            by_dataset.setdefault(each.dataset, []).append(each)
    # A sentence for each of several datasets is too long, unless they state targets.
    return [_needs(own) for own in by_dataset.values() if len(by_dataset) == 1 or own[0].target]


def _needs(sizes: Sequence[Reach]) -> str:
    """One dataset's reach, in each of its sizes."""
    first = sizes[0]
    start = f"{first.dataset}: to" if first.dataset else "To"
    level = f"{number(first.level)} of the naive" if first.target and first.level else "the same"
    needs = f"{first.against} needs {listed(map(times, sizes))} that {first.model} does"
    if first.ratio == Bounds(at_least=0, at_most=None):
        needs = f"most runs of both models need more {first.cost} than they were given"
    return f"{start} reach {level} {ERROR_WORDS[first.error]} error, {needs}."
