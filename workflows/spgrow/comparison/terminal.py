"""The verdict in the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from spgrow.comparison.evidence import COST_WORDS, Finding, Verdict
from spgrow.comparison.pool import ERROR_WORDS
from spgrow.comparison.wording import bounded, interval, number, printable, rivals, times

_WIDTH = 80


def show(verdict: Verdict, console: Console) -> None:
    """Everything goes through `Text`, so that a name is never read as Rich's markup."""
    overall = verdict.overall

    def say(text: str, style: str = "") -> None:
        console.print(Text(printable(text), style), width=min(console.width, _WIDTH))

    def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for at, head in enumerate(heads):
            grid.add_column(
                Text(printable(head)), justify="right" if at else "left", overflow="fold"
            )
        for row in rows:
            grid.add_row(*(Text(printable(cell)) for cell in row))
        if grid.row_count:
            console.print()
            console.print(grid, width=min(console.width, _WIDTH))

    say(verdict.sentence, "bold")
    table(*_standings(overall))
    for head, cost_rows in _costs(overall):
        table(head, cost_rows)
    table(
        ["suite", "datasets", "MSE ratio", "95% interval", "W-T-L", "winner"],
        [
            [
                *(suite.name, number(suite.datasets), f"{c.model}/{c.against} {number(c.ratio)}"),
                *(interval(c.low, c.high), f"{c.wins}-{c.ties}-{c.losses}", suite.winner or "-"),
            ]
            for suite in verdict.suites
            for c in rivals(suite, "neurons")[:1]
        ],
    )
    if lines := _reach(overall) + verdict.notes:
        console.print()
    for line in lines:
        say(line)


def _standings(finding: Finding) -> tuple[list[str], list[list[str]]]:
    errors = list(dict.fromkeys(["train", finding.error]))
    heads = [f"{words}\nMSE/naive" for error, words in ERROR_WORDS.items() if error in errors]
    rows = [
        [
            each.model,
            *(number(getattr(each, error)) for error in errors),
            *map(number, (each.neurons or None, each.parameters)),
            *(("-", "-") if each.baseline else map(number, (each.trials, each.failed_trials))),
        ]
        for each in finding.standings
    ]
    return ["model", *heads, "neurons", "parameters", "trials", "failed"], rows


def _costs(finding: Finding) -> list[tuple[list[str], list[list[str]]]]:
    """The leader against its closest rival, at each cost."""
    closest = rivals(finding, "neurons")[:1]
    return [
        (
            [f"{c.model} / {c.against}, at equal", "MSE ratio", "95% interval", "W-T-L", "better"],
            [
                [
                    *(words, number(each.ratio), interval(each.low, each.high)),
                    *(f"{each.wins}-{each.ties}-{each.losses}", each.better or "-"),
                ]
                for cost, words in COST_WORDS.items()
                for each in rivals(finding, cost)
                if each.against == c.against
            ],
        )
        for c in closest
    ]


def _reach(finding: Finding) -> list[str]:
    """The paper's statistic, for the model that leads ReLU's rivals."""
    order = [finding.leader, *(each.against for each in rivals(finding, "neurons"))]
    model = next((label for label in order if label != finding.reference), None)
    own = [each for each in finding.reach if (each.model, each.error) == (model, finding.error)]
    lines = []
    for neurons, parameters in zip(own[::2], own[1::2], strict=True):
        error = f"{ERROR_WORDS[neurons.error]} error"
        level = f"{number(neurons.level)} of the naive" if neurons.level else "the same"
        start = f"{neurons.dataset}: to" if neurons.dataset else "To"
        needs = f"{neurons.against} needs {times(neurons)} and {times(parameters)} of {model}"
        if bounded(neurons.ratio) == "unknown":
            needs = "both mostly need more neurons than they were given"
        lines.append(f"{start} reach {level} {error}, {needs}.")
    return lines
