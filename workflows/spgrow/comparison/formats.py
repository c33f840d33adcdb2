"""A table as CSV, Markdown and LaTeX. Whatever a cell says stays text in each of them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from spgrow.comparison.evidence import steady
from spgrow.comparison.wording import number, printable

Cell = str | float | None

_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {mark: "{" + mark + "}" for mark in "[]*"}  # after a row's end they would be its options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)
_PAGE_ROWS = 40


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @property
    def numeric(self) -> list[bool]:
        return [
            not any(isinstance(row[at], str) for row in self.rows)
            for at in range(len(self.columns))
        ]


def text(cell: Cell) -> str:
    return printable(cell) if isinstance(cell, str) else number(cell)


def to_csv(table: Table) -> str:
    """Text that a spreadsheet would run as a formula follows an apostrophe."""

    def inert(cell: Cell) -> Cell:
        runs = isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell)
        return f"'{cell}" if runs else steady(cell)

    out = io.StringIO()
    # All text is quoted, so that it is one cell where semicolons part the columns too.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(inert, row) for row in [table.columns, *table.rows])
    return "\ufeff" + out.getvalue()  # without the mark, Excel garbles all but ASCII


def to_markdown(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |\n"

    def escaped(row: Sequence[Cell]) -> list[str]:
        return [re.sub(r"[\\`*_\[\]<>|&$~]|:(?=/)|(?<=www)\.|@", r"\\\g<0>", text(c)) for c in row]

    rule = line("--:" if numeric else ":--" for numeric in table.numeric)
    return line(escaped(table.columns)) + rule + "".join(line(escaped(row)) for row in table.rows)


def to_latex(table: Table) -> str:
    """For the booktabs package, and longtable where the table is longer than a page."""

    def line(row: Sequence[Cell]) -> str:
        return " & ".join(text(cell).translate(_LATEX) for cell in row) + " \\\\\n"

    long = len(table.rows) > _PAGE_ROWS
    kind = "longtable" if long else "tabular"
    widths = [max(len(text(row[at])) for row in table.rows) for at in range(len(table.columns))]
    layout = "".join(
        "r" if numeric else "l" if width < 40 else "p{0.3\\linewidth}"
        for numeric, width in zip(table.numeric, widths, strict=True)
    )
    head = f"\\toprule\n{line(table.columns)}\\midrule\n" + "\\endhead\n" * long
    body = "".join(map(line, table.rows))
    return f"\\begin{{{kind}}}{{{layout}}}\n{head}{body}\\bottomrule\n\\end{{{kind}}}\n"


FORMATS: dict[str, Callable[[Table], str]] = {"csv": to_csv, "md": to_markdown, "tex": to_latex}
