"""What lies among and below a table's rows without being one: blanks, remarks and totals."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spgrow.data.tables.header import HEAD
from spgrow.data.tables.numbers import read_numbers
from spgrow.data.tables.table import Request, Table
from spgrow.errors import InputError

_TOTAL = r"((grand )?totals?|totale|sum|summe|gesamt|итого|всего|всього|разом)"
_SUMMARY = re.compile(rf"(?i)\b({_TOTAL}|subtotal|overall|all|average|avg|mean)\b")
_FEWEST_SUMMED = 10  # among fewer rows, one may well be the sum of the others by chance


def trimmed(table: Table, request: Request) -> Table:
    """Without empty rows and columns, comments, and the totals and notes at the foot."""
    kept = [c for c in table.frame if not c.name.startswith("Unnamed: ") or _filled(c).any()]
    table = replace(table, frame=pl.DataFrame(kept or table.frame))
    wanted = _filled(table.frame[:, 0])
    if table.frame.width == 1:  # here an empty row is a missing value, unless it is at the end
        return table.keep(np.maximum.accumulate(wanted[::-1])[::-1])
    wanted[~wanted] = _counts(table.keep(~wanted)) > 0
    notes = list(table.notes)
    if (first := table.frame[:, 0]).dtype == pl.String:
        comments = first.str.starts_with("# ").fill_null(False).to_numpy(writable=True)
        comments[comments] = _counts(table.keep(comments)) == 1
        wanted &= ~comments
        if (at := table.rows[comments]).size:
            notes.append(f"rows left out as remarks, the first being row {at[0]}: {at.size:,}")

    rows = np.flatnonzero(wanted)
    body = wanted.copy()  # what a total would be the sum of
    body[[i for i in rows[-5:] if _SUMMARY.search(_cells(table, i)[0])]] = False
    for end in (rows[: -HEAD - 1 : -1], rows[:1]):
        for i in end[wanted[end]]:
            label, *others = _cells(table, i)
            is_note = i > rows[0] and not others and re.search(r"[^\W\d]{2}.*\s", label)
            if not is_note and not _is_total(table, i, body, request):
                break
            wanted[i] = body[i] = False
            notes.append(f"row {table.rows[i]} left out as a total or a note: {label[:40]!r}")
    return replace(table.keep(wanted), notes=tuple(notes))


def _is_total(table: Table, row: int, body: NDArray[np.bool_], request: Request) -> bool:
    """By its label alone if that is just "Total"; else by what it holds in the target's column."""
    label = _cells(table, row)[0]
    if re.fullmatch(f"(?i){_TOTAL}:?", label):  # on several rows, it is a category like any other
        return sum((c == label).sum() for c in table.frame if c.dtype == pl.String) <= 1
    is_row = np.arange(len(body)) == row
    try:
        column = table.find(request.expected[0])
        values = read_numbers(table.only(column).keep(body | is_row), column)
    except InputError:
        return False
    is_row = is_row[body | is_row]
    value, others = values[is_row][0], values[~is_row & ~np.isnan(values)]
    if len(others) < _FEWEST_SUMMED:
        return False
    if _SUMMARY.search(label):
        return bool(np.isclose(value, [others.sum(), others.mean()], rtol=0.005).any())
    return bool(abs(value) > 3 * np.abs(others).max() and np.isclose(value, others.sum(), 1e-4))


def _cells(table: Table, row: int) -> list[str]:
    """The ones that are filled."""
    cells = (str(cell).strip() for cell in table.frame.row(int(row)) if cell is not None)
    return [cell for cell in cells if cell]


def _counts(table: Table) -> NDArray[np.int64]:
    """(rows,) how many cells are filled."""
    return np.asarray(sum(_filled(cells).astype(np.int64) for cells in table.frame))


def _filled(cells: pl.Series) -> NDArray[np.bool_]:
    filled = cells.str.contains(r"\S") if cells.dtype == pl.String else cells.is_not_null()
    return filled.fill_null(False).to_numpy(writable=True)
