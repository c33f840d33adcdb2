"""Where a table starts below its titles, and where it ends above its totals and footnotes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spgrow.data.tables.numbers import read_numbers
from spgrow.data.tables.table import MISSING, Request, Table, name_key
from spgrow.errors import InputError

HEAD = 200  # rows that are looked at to find the layout

Row = list[str]

_NUMBER = re.compile(r"\W{0,2}\d[\d\s.,:/'-]*(e[+-]?\d+)?\W{0,2}", re.IGNORECASE)
_SEVERAL_NUMBERS = re.compile(r"[\d.e+ -]*\d(  +|\.\d+ )-?\d[\d.e+ -]*", re.IGNORECASE)
_TOTAL = r"((grand )?totals?|totale|sum|summe|gesamt|итого|всего|всього|разом)"
_MEAN = "average|avg|mean"
_SUMMARY = re.compile(rf"(?i)\b({_TOTAL}|subtotal|overall|all|{_MEAN})\b")
_FEWEST_SUMMED = 10  # among fewer rows, one may well be the sum of the others by chance


@dataclass(frozen=True)
class Header:
    names: Row
    body: int  # the index of the first row below it
    evidence: tuple[int, bool, int, bool]  # higher where the cells were more likely parted rightly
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
    tabular = width > 1 and agreeing >= 0.6 * len(lower)
    parted = not any(map(_SEVERAL_NUMBERS.fullmatch, lower[0]))
    index: int | None
    if (given := request.spelling.header_row) is not None:
        if given > len(head):
            raise InputError(f"header_row is {given}, past the first {len(head)} rows.")
        index = given - 1 if given else None
    elif end := _below_levels(head, first):
        names = head[end][:1] + joined_levels([row[1:] for row in head[first:end]], request)
        found = len(wanted.intersection(map(name_key, names)))
        return Header(names, end + 1, (found, tabular, found, parted))
    elif candidates:
        best = max(candidates, key=rank)
        data = next((i for i in filled if i > best and _has_numbers(head[i])), best + 1)
        index = max(i for i in candidates if i < data and rank(i) == rank(best))
    else:
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in head[first])
        index = None if 2 * numbers >= reach else first

    if index is None:
        return Header([f"column_{i + 1}" for i in range(width)], first, (0, tabular, 0, parted))
    names = head[index]
    if extent(names) == reach:  # the two may differ in a separator at the line's end
        names = (names + [""] * width)[: max(width, reach)]
    evidence = named(index) * fits(index), tabular, named(index), parted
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


def joined_levels(levels: Sequence[Sequence[str]], request: Request) -> Row:
    """Of a header in several rows, one row that tells the columns apart; or else all, joined."""
    joined = [" ".join(parts).strip() for parts in zip(*levels, strict=True)]
    distinct = [list(level) for level in levels if all(level) and len(set(level)) == len(level)]
    wanted = set(map(name_key, request.expected))
    return max([*distinct, joined], key=lambda row: len(wanted.intersection(map(name_key, row))))


def extent(row: Row) -> int:
    """How far the filled cells of a row reach."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1]), 0)


def _below_levels(head: Sequence[Row], first: int) -> int | None:
    """Under a header of several levels, pandas writes a row with the first column's name alone."""
    end = next((i for i in range(first, len(head) - 1) if not all(head[i][1:])), first)
    if not 2 <= end - first <= 4 or extent(head[end]) != 1 or not _has_numbers(head[end + 1]):
        return None
    is_even = len(set(map(len, head[first : end + 2]))) == 1
    return end if is_even and not all(map(_has_numbers, head[first + 1 : end])) else None


def _is_units(row: Row, below: Row) -> bool:
    """One word above numbers is a fault; a whole row without any, above several, gives units."""
    above = [cell for cell, under in zip(row, below, strict=False) if _NUMBER.fullmatch(under)]
    has_words = any(cell.lower() not in MISSING for cell in above)
    return len(above) > 1 and has_words and not _has_numbers(row)


def _has_numbers(row: Row) -> bool:
    return any(map(_NUMBER.fullmatch, row))


def trimmed(table: Table, request: Request) -> Table:
    """Without empty rows and columns, comments, and the totals and notes at the foot."""
    kept = [c for c in table.frame if not c.name.startswith("Unnamed: ") or _filled([c]).any()]
    table = replace(table, frame=pl.DataFrame(kept or table.frame))
    wanted = _filled([first := table.frame[:, 0]]) > 0
    if table.frame.width == 1:  # here an empty row is a missing value, unless it is at the end
        return table.keep(np.maximum.accumulate(wanted[::-1])[::-1])
    if not wanted.all():
        wanted[~wanted] = _filled(table.keep(~wanted).frame) > 0
    notes = list(table.notes)
    if first.dtype == pl.String and (marked := first.str.starts_with("# ").fill_null(False)).any():
        at = np.flatnonzero(marked)[_filled(table.frame.filter(marked)) == 1]
        wanted[at] = False
        for row in table.rows[at[:1]]:
            notes.append(f"rows left out as remarks, the first being row {row}: {at.size:,}")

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
    value, others = values[is_row[body | is_row]][0], values[~is_row[body | is_row]]
    if len(others := others[~np.isnan(others)]) < _FEWEST_SUMMED:
        return False
    if re.search(rf"(?i)\b({_MEAN})\b", label):
        return bool(abs(value - others.mean()) < others.std() / 50)
    stands_out = _SUMMARY.search(label) or abs(value) > 3 * np.abs(others).max()
    return bool(stands_out and np.isclose(value, others.sum(), rtol=0.002))


def _cells(table: Table, row: int) -> list[str]:
    """The ones that are filled."""
    cells = (str(cell).strip() for cell in table.frame.row(int(row)) if cell is not None)
    return [cell for cell in cells if cell]


def _filled(columns: Iterable[pl.Series]) -> NDArray[np.int64]:
    """(rows,) how many cells are."""
    filled = (c.str.contains(r"\S") if c.dtype == pl.String else c.is_not_null() for c in columns)
    return np.asarray(sum(cells.fill_null(False).to_numpy() for cells in filled))
