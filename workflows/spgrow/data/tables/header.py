"""Where a table starts below its titles, and where it ends above its totals and footnotes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from spgrow.data.tables.table import MISSING, Request, Table, name_key
from spgrow.errors import InputError

HEAD = 200  # rows that are looked at to find the layout

Row = list[str]

_NUMBER = re.compile(r"\W{0,2}\d[\d\s.,:/'-]*(e[+-]?\d+)?\W{0,2}", re.IGNORECASE)
_TOTAL = re.compile(
    r"((grand )?totals?|totale|sum|summe|gesamt|итого|всего|всього|разом):?", re.IGNORECASE
)


@dataclass(frozen=True)
class Header:
    names: Row
    body: int  # the index of the first row below it
    evidence: tuple[int, bool, int]  # higher where the cells were more likely parted rightly
    notes: tuple[str, ...] = ()


def find_header(head: Sequence[Row], request: Request) -> Header:
    """head: the first rows, their cells trimmed; at least one is not empty."""
    filled = [i for i, row in enumerate(head) if any(row)]
    lower = [head[i] for i in filled[len(filled) // 2 :]]
    width, agreeing = Counter(map(len, lower)).most_common(1)[0]
    reach = Counter(map(extent, lower)).most_common(1)[0][0]
    wanted = set(map(name_key, request.expected))

    def fits(i: int) -> bool:
        return len(head[i]) == width or extent(head[i]) == reach

    def named(i: int) -> int:
        return len(wanted.intersection(map(name_key, head[i])))

    def rank(i: int) -> tuple[int, bool, int]:
        return named(i), fits(i), sum(map(bool, head[i]))

    first = next((i for i in filled if fits(i) and 2 * rank(i)[2] > reach), filled[0])
    # Lower down, a row with numbers that has the name in it is data, or a title.
    candidates = [i for i in filled if (i == first or not _has_numbers(head[i])) and named(i)]
    index: int | None
    if (given := request.spelling.header_row) is not None:
        if given > len(head):
            raise InputError(f"header_row is {given}, past the first {len(head)} rows.")
        index = given - 1 if given else None
    elif candidates:
        best = max(candidates, key=rank)
        data = next((i for i in filled if i > best and _has_numbers(head[i])), best + 1)
        index = max(i for i in candidates if i < data and rank(i) == rank(best))
    else:
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in head[first])
        index = None if 2 * numbers >= reach else first

    tabular = width > 1 and agreeing >= 0.6 * len(lower)
    if index is None:
        return Header([f"column_{i + 1}" for i in range(width)], first, (0, tabular, 0))
    names = head[index]
    if extent(names) == reach:  # the two may differ in a separator at the line's end
        names = (names + [""] * width)[: max(width, reach)]
    evidence = named(index) * fits(index), tabular, named(index)
    if index + 2 < len(head) and _is_units(head[index + 1], head[index + 2]):
        return Header(names, index + 2, evidence, (f"row {index + 2} left out: it gives units",))
    return Header(names, index + 1, evidence)


def column_names(label: str, header: Sequence[str]) -> list[str]:
    names = [" ".join(name.split()) or f"Unnamed: {i}" for i, name in enumerate(header)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{label} has {count} columns called {name!r}. Rename all but one.")
        if name.startswith("^") and name.endswith("$"):  # Polars would take it for a pattern
            raise InputError(f"{label}: a column cannot be called {name!r}. Rename it.")
    return names


def trimmed(table: Table) -> Table:
    """Without empty rows and columns, comments, and the totals and notes at the foot."""
    frame = table.frame
    is_filled = frame.select(
        pl.nth(i).str.contains(r"\S") if dtype == pl.String else pl.nth(i).is_not_null()
        for i, dtype in enumerate(frame.dtypes)
    ).fill_null(False)
    columns = [c for c in frame.columns if is_filled[c].any() or not c.startswith("Unnamed: ")]
    table = replace(table, frame=frame.select(pl.Series(frame[column]) for column in columns))
    counts = is_filled.sum_horizontal().to_numpy()
    if not counts.any():
        return table.keep(counts > 0)
    if len(columns) == 1:  # here an empty row is a missing value, unless it is at the end
        return table.keep(np.maximum.accumulate(counts[::-1])[::-1] > 0)

    wanted, notes = counts > 0, list(table.notes)
    if (first := table.frame[:, 0]).dtype == pl.String:
        comments = (counts == 1) & first.str.starts_with("# ").fill_null(False).to_numpy()
        wanted &= ~comments
        if (at := table.rows[comments]).size:
            notes.append(f"rows left out as remarks, the first being row {at[0]}: {at.size:,}")
    for i in np.flatnonzero(wanted)[: -HEAD - 1 : -1]:
        label = next(
            str(cell).strip() for cell in frame.row(i) if str(cell or "").strip() or cell == 0
        )
        is_note = counts[i] == 1 and re.search(r"[^\W\d]{2}.*\s", label)
        if not is_note and not _is_total(label, table):
            break
        wanted[i] = False
        notes.append(f"row {table.rows[i]} left out as a footer: {label[:40]!r}")
    return replace(table.keep(wanted), notes=tuple(notes))


def extent(row: Row) -> int:
    """How far the filled cells of a row reach."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1]), 0)


def _is_total(label: str, table: Table) -> bool:
    """Where "Total" labels several rows, it is a category like any other."""
    texts = (cells for cells in table.frame if cells.dtype == pl.String)
    return bool(_TOTAL.fullmatch(label)) and sum((c == label).sum() for c in texts) <= 1


def _is_units(row: Row, below: Row) -> bool:
    """One word above numbers is a fault; a whole row without any, above several, gives units."""
    above = [cell for cell, under in zip(row, below, strict=False) if _NUMBER.fullmatch(under)]
    has_words = any(cell.lower() not in MISSING for cell in above)
    return len(above) > 1 and has_words and not _has_numbers(row)


def _has_numbers(row: Row) -> bool:
    return any(map(_NUMBER.fullmatch, row))
