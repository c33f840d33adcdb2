"""The verdict in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from spgrow.comparison.evidence import COST_WORDS, Comparison, Finding, Verdict
from spgrow.comparison.formats import Cell, Table, text
from spgrow.comparison.pool import ERROR_WORDS
from spgrow.comparison.wording import bounded, interval, number, rivals, times

_WIDTH = 80
_MOST_DATASETS, _MOST_COLUMNS = 10, 6
_GAP = ("MSE ratio", "95% interval", "W-T-L", "better")


def show(verdict: Verdict, console: Console) -> None:
    """The sentence, then the evidence. Names go through `Text`, so none is read as markup."""
    overall, width = verdict.overall, min(console.width, _WIDTH)
    console.print(Text(text(verdict.sentence), "bold"), width=width)
    tables = _datasets(verdict), _standings(overall), _against_reference(overall), _costs(overall)
    for table in (*tables, _suites(verdict)):
        if table.rows:
            console.print(Text(f"\n{text(table.caption)}", "italic"), width=width)
            console.print(_grid(table), width=width)
    lines = [*_reach(overall), *verdict.notes]
    for line in ["", *lines] if lines else []:
        console.print(Text(text(line)), width=width)


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, head in enumerate(table.columns):
        grid.add_column(Text(text(head)), justify="right" if at else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(text(cell)) for cell in row))
    return grid


def _datasets(verdict: Verdict) -> Table:
    overall = verdict.overall
    models = [each.model for each in overall.standings if each.model != "naive"]
    fits = 1 < len(verdict.errors) <= _MOST_DATASETS and len(models) <= _MOST_COLUMNS
    return Table(
        "datasets",
        f"{ERROR_WORDS[overall.error].capitalize()} MSE over the naive MSE",
        ["dataset", *models],
        [[name, *map(errors.get, models)] for name, errors in verdict.errors.items() if fits],
    )


def _standings(finding: Finding) -> Table:
    errors = [error for error in ERROR_WORDS if error in ("train", finding.error)]
    mean = f", as a geometric mean of {finding.datasets:,} datasets" * (finding.datasets > 1)
    return Table(
        "models",
        f"MSE over the naive MSE{mean}",
        ["model", *(ERROR_WORDS[e] for e in errors), "neurons", "parameters", "trials", "failed"],
        [
            [
                each.model + f" (on {each.datasets:,})" * (0 < each.datasets < finding.datasets),
                *(getattr(each, error) for error in errors),
                *(each.neurons or None, each.parameters),
                *((None, None) if each.baseline else (each.trials, each.failed_trials)),
            ]
            for each in finding.standings
        ],
    )


def _gap(each: Comparison) -> list[Cell]:
    record = f"{each.wins}-{each.ties}-{each.losses}"
    return [each.ratio, interval(each.low, each.high), record, each.better]


def _against_reference(finding: Finding) -> Table:
    """Among many models the leader's closest rival is seldom ReLU, which users ask about."""
    rows = [
        [each.model, *_gap(each)]
        for each in finding.comparisons
        if (each.cost, each.against) == ("neurons", finding.reference)
    ]
    return Table(
        "reference",
        f"{ERROR_WORDS[finding.error].capitalize()} MSE over that of {finding.reference},"
        " at equal neurons",
        ["model", *_GAP],
        rows if len(rows) > 1 else [],
    )


def _costs(finding: Finding) -> Table:
    rival = next((each.against for each in rivals(finding, "neurons")), None)
    return Table(
        "costs",
        f"{ERROR_WORDS[finding.error].capitalize()} MSE of {finding.leader} over that of {rival}",
        ["at equal", *_GAP],
        [
            [words, *_gap(each)]
            for cost, words in COST_WORDS.items()
            for each in rivals(finding, cost)
            if each.against == rival
        ],
    )


def _suites(verdict: Verdict) -> Table:
    return Table(
        "suites",
        "Each suite's leader against its closest rival, at equal neurons",
        ["suite", "models", *_GAP],
        [
            [suite.name, f"{each.model} / {each.against}", *_gap(each)]
            for suite in verdict.suites
            for each in rivals(suite, "neurons")[:1]
        ],
    )


def _reach(finding: Finding) -> list[str]:
    """The paper's statistic, for the model that leads ReLU's rivals."""
    order = [finding.leader, *(each.against for each in rivals(finding, "neurons"))]
    model = next((label for label in order if label != finding.reference), None)
    own = [each for each in finding.reach if (each.model, each.error) == (model, finding.error)]
    if len(own) > 2:  # a sentence for each dataset is too long, unless they state targets
        own = [each for each in own if each.target]
    lines = []
    for neurons, parameters in zip(own[::2], own[1::2], strict=True):
        error = f"{ERROR_WORDS[neurons.error]} error"
        level = (
            f"{number(neurons.level)} of the naive"
            if neurons.target and neurons.level
            else "the same"
        )
        start = f"{neurons.dataset}: to" if neurons.dataset else "To"
        needs = (
            f"{neurons.against} needs {times(neurons)} and {times(parameters)} that {model} does"
        )
        if bounded(neurons.ratio) == "unknown":
            needs = "most runs of both models need more neurons than they were given"
        lines.append(f"{start} reach {level} {error}, {needs}.")
    return lines
