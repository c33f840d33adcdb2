"""Where a table starts below its titles, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from spgrow.data.tables.table import MISSING, Request, name_key
from spgrow.errors import InputError

HEAD = 200  # rows that are looked at to find the layout

Row = list[str]

_NUMBER = re.compile(r"\W{0,2}\d[\d\s.,:/'-]*(e[+-]?\d+)?\W{0,2}", re.IGNORECASE)
_SEVERAL_NUMBERS = re.compile(r"[\d.e+ -]*\d(  +|\.\d+ )-?\d[\d.e+ -]*", re.IGNORECASE)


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
    elif end := _below_levels(head, first, width):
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


def _below_levels(head: Sequence[Row], first: int, width: int) -> int | None:
    """Under a header of several levels, pandas writes a row with the first column's name alone."""
    for i, row in enumerate(head[first : first + 5], first):
        if len(row) != width or _has_numbers(row[:1]):
            break
        if not all(row[1:]):
            is_below_words = i > first + 1 and not all(map(_has_numbers, head[first + 1 : i]))
            return i if extent(row) == 1 and is_below_words else None
    return None


def _is_units(row: Row, below: Row) -> bool:
    """One word above numbers is a fault; a whole row without any, above several, gives units."""
    above = [cell for cell, under in zip(row, below, strict=False) if _NUMBER.fullmatch(under)]
    has_words = any(cell.lower() not in MISSING for cell in above)
    return len(above) > 1 and has_words and not _has_numbers(row)


def _has_numbers(row: Row) -> bool:
    return any(map(_NUMBER.fullmatch, row))
