"""Numbers as people write them. A column has one decimal mark, and a doubt is never guessed at."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from spgrow.data.dataset import Floats
from spgrow.data.limits import MAX_MAGNITUDE
from spgrow.data.tables.table import Table

_OTHER = {".": ",", ",": "."}
_UNIT = r"[%\p{Sc}]"
_SAMPLE = 1000


def _pattern(decimal: str) -> str:
    mark = f"[{_OTHER[decimal]} ]"
    grouped = rf"[1-9]\d{{0,2}}({mark}\d{{3}})+|[1-9]\d?({mark}\d\d)+{mark}\d{{3}}"  # or in lakhs
    return rf"^[+-]?((\d+|{grouped})([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


_WRITTEN_WITH = {decimal: _pattern(decimal) for decimal in _OTHER}


def plain_type(cells: Sequence[str], decimal: str) -> type[pl.DataType]:
    """The type to read a column as, from its first cells: text, unless they leave no doubt."""
    if cells and all(re.fullmatch(r"-?(0|[1-9]\d{0,14})", cell) for cell in cells):
        return pl.Int64
    plain = re.compile(rf"[+-]?\d*[{decimal}]?\d+([eE][+-]?\d+)?")
    either_way = all(re.match(_WRITTEN_WITH[_OTHER[decimal]], cell) for cell in cells)
    return pl.Float64 if all(map(plain.fullmatch, cells)) and not either_way else pl.String


def is_numeric(table: Table, column: str) -> bool:
    """Whether a column is meant as numbers, so that a word in it is a fault, not a category."""
    cells = table.frame[column]
    if cells.dtype.is_numeric():
        return True
    if cells.dtype == pl.String and _commonest_mark(cells):
        return True
    counts = table.text(column).drop_nulls().alias("cell").value_counts()
    point, comma = _readable(_bare(counts["cell"]))
    numbers, words = counts.filter(point | comma), counts.filter(~(point | comma))
    return numbers["count"].sum() >= words["count"].sum() or len(numbers) >= 5 * len(words)


def read_numbers(table: Table, column: str, advice: str = "") -> Floats:
    """(rows,) NaN where missing. `advice` adds to the error for a word among the numbers."""
    cells = table.frame[column]
    numbers = cells.cast(pl.Float64) if cells.dtype.is_numeric() else _parse(table, column, advice)
    values = numbers.to_numpy()
    if table.spelling.missing:  # such as -999, which -999.0 is too
        marks = pl.Series(table.spelling.missing).cast(pl.Float64, strict=False).to_numpy()
        values = np.where(np.isin(values, marks), np.nan, values)
    if max(np.fmax.reduce(values), -np.fmin.reduce(values)) > MAX_MAGNITUDE:
        problem = f"is beyond {MAX_MAGNITUDE:g}. Correct it, or list it under missing."
        table.refuse(column, np.abs(values) > MAX_MAGNITUDE, problem)
    return values


def _commonest_mark(cells: pl.Series) -> str | None:
    """The decimal mark by which most of a sample, spread over the column, are numbers."""
    sample = cells.gather_every(len(cells) // _SAMPLE + 1)
    counts = dict(zip(".,", (readable.sum() for readable in _readable(sample)), strict=True))
    mark = max(counts, key=counts.__getitem__)
    return mark if counts[mark] > len(sample) / 2 else None


def _parse_plain(table: Table, column: str) -> pl.Series | None:
    """The quick way, for a column of nothing but ungrouped numbers and missing values."""
    cells = table.frame[column]
    if cells.dtype != pl.String:
        return None
    mark = table.spelling.decimal or _commonest_mark(cells) or "."
    has = {either: cells.str.contains(either, literal=True).any() for either in ".,"}
    if has[_OTHER[mark]]:
        return None
    point, comma = _readable(cells.head(_SAMPLE))
    if has[mark] and not table.spelling.decimal and (point == comma).all():
        return None
    plain = cells.str.replace(",", ".", literal=True) if has[","] else cells
    numbers = plain.cast(pl.Float64, strict=False)
    failed = replace(table, frame=cells.to_frame()).keep(numbers.is_null().to_numpy())
    return numbers if failed.text(column).is_null().all() else None


def _parse(table: Table, column: str, advice: str) -> pl.Series:
    if (plain := _parse_plain(table, column)) is not None:
        return plain
    written = table.text(column)
    text = _bare(written)
    point, comma = _readable(text)
    table.refuse(
        column,
        ~(point | comma),
        f"is not a number. Correct it, or list it under missing{advice}.",
    )
    decimal = table.spelling.decimal or _decimal(table, column, text, point, comma)
    table.refuse(
        column,
        ~(point if decimal == "." else comma),
        f"is not a number with the column's decimal mark, {decimal!r}.",
    )
    units = written.str.extract(f"({_UNIT})")
    unit = "".join(units.drop_nulls().head(1))
    text = text.str.replace_all(f"[{_OTHER[decimal]} ]", "").str.replace(",", ".")
    numbers = text.cast(pl.Float64, strict=False)
    if unit:
        mixed = (units.fill_null("" if unit == "%" else unit) != unit) & (numbers != 0)
        table.refuse(column, mixed, f"is not in {unit}, as others in the column are.")
    if unit == "%":  # by the exponent, so that 7.3% is the very same float as 0.073
        return (text + "e-2").cast(pl.Float64, strict=False).fill_null(numbers / 100)
    return numbers


def _bare(text: pl.Series) -> pl.Series:
    """Without currency or percent signs, with a plain minus in front and spaces in groups."""
    return (
        text.str.replace_all(r"[\s'\u2019]", " ")
        .str.replace(r"[\u2212\u2013]", "-")
        .str.replace(rf" *{_UNIT} *", "")
        .str.strip_chars()
        .str.replace(r"^\((.+)\)$|^([\d.,][\d., ]*)-$", "-${1}${2}")
    )


def _readable(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Whether each cell is a number with a decimal point, and whether with a decimal comma."""
    point, comma = (text.str.contains(_WRITTEN_WITH[mark].replace(r"\d", "[0-9]")) for mark in ".,")
    return point, comma


def _decimal(table: Table, column: str, text: pl.Series, point: pl.Series, comma: pl.Series) -> str:
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    if points or commas or not text.str.contains("[.,]").any():
        return "." if points >= commas else ","
    marks = _marks_elsewhere(table)
    if len(marks) == 1 and table.separator:  # one program wrote it all, unlike a workbook's cells
        return marks.pop()
    # 1.234 is plain enough, except where semicolons or other columns hint at decimal commas.
    doubtful = "[.,]" if "," in marks or table.separator == ";" else ","
    table.refuse(
        column,
        text.str.contains(doubtful),
        'is ambiguous: the mark may part thousands or decimals. Set decimal to "." or ",".',
    )
    return "."


def _marks_elsewhere(table: Table) -> set[str]:
    """The decimal marks that the table's columns leave no doubt of."""
    marks = set()
    for cells in table.frame.head(_SAMPLE):
        if cells.dtype.is_float():
            marks.add(table.decimal)
        elif cells.dtype == pl.String:
            point, comma = _readable(_bare(cells))
            if (point | comma).sum() >= cells.count() / 2:
                found = {".": point & ~comma, ",": comma & ~point}
                marks |= {mark for mark, only in found.items() if only.any()}
    return marks
