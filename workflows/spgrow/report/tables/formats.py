"""A table as CSV, Markdown and LaTeX. Whatever a cell says stays text in each of them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from spgrow.comparison.evidence import steady
from spgrow.report.tables.latex import to_latex
from spgrow.report.tables.sheet import Cell, Estimate, Phrase, Sheet, is_best, text

_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&$~]|:(?=/)|(?<=www)\.|@")


def to_csv(sheet: Sheet) -> str:
    """A number to a cell, so a standard error has a column of its own."""
    paired = [
        any(isinstance(row[at], Estimate) for row in sheet.rows) for at in range(len(sheet.columns))
    ]

    def headings() -> Iterator[str]:
        for column, has_error in zip(sheet.columns, paired, strict=True):
            yield column
            if has_error:
                yield f"{column}, standard error"

    def values(row: Sequence[Cell]) -> Iterator[str | float | None]:
        for cell, has_error in zip(row, paired, strict=True):
            if isinstance(cell, Estimate):
                yield from (cell.mean, cell.error)
            elif has_error:
                yield from (None, None)
            else:
                yield cell.text if isinstance(cell, Phrase) else cell

    out = io.StringIO()
    # All text is quoted, so that it is one cell where semicolons part the columns too.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, headings()))
    writer.writerows(map(_inert, values(row)) for row in sheet.rows)
    return "\ufeff" + out.getvalue()  # without the mark, Excel garbles all but ASCII


def _inert(value: str | float | None) -> str | float | None:
    """Text that a spreadsheet would run as a formula follows an apostrophe."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return None if value is None else steady(value)


def to_markdown(sheet: Sheet) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |\n"

    def marked(cell: Cell, shown: str) -> str:
        if isinstance(cell, str):
            return _MARKUP.sub(r"\\\g<0>", shown)
        return f"**{shown}**" if is_best(cell) else shown

    head = line(marked(column, text(column)) for column in sheet.columns)
    rule = line("--:" if numeric else ":--" for numeric in sheet.numeric)
    rows = zip(sheet.rows, sheet.texts, strict=True)
    return head + rule + "".join(line(map(marked, row, texts)) for row, texts in rows)


FORMATS: dict[str, Callable[[Sheet], str]] = {"csv": to_csv, "md": to_markdown, "tex": to_latex}
