"""Numbers as people write them. A column has one decimal mark, and a doubt is never guessed at."""

from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from spgrow.data.dataset import Floats
from spgrow.data.limits import MAX_MAGNITUDE
from spgrow.data.tables.table import Table

Mark = Literal[".", ","]

_UNIT = r"[%\p{Sc}]"
_SAMPLE = 1000
_CONSULTED = 200  # columns, on a doubt in another
# A whole part, plain or grouped in thousands or lakhs by G; then the decimals after the mark M.
_NUMBER = r"^[+-]?((D+|[1-9]D{0,2}(GD{3})+|[1-9]D?(GDD)+GD{3})(MD*)?|MD+)([eE][+-]?D+)?$"
_WITH_POINT = _NUMBER.replace("D", "[0-9]").replace("G", "[, ]").replace("M", "[.]")
_WITH_COMMA = _NUMBER.replace("D", "[0-9]").replace("G", "[. ]").replace("M", ",")
_marks: WeakKeyDictionary[Table, set[Mark]] = WeakKeyDictionary()


def is_numeric(table: Table, column: str) -> bool:
    """Whether a column is meant as numbers, so that a word in it is a fault, not a category."""
    cells = table.frame[column]
    if cells.dtype.is_numeric() or cells.dtype == pl.Enum:
        return cells.dtype.is_numeric()
    sample = _sample(cells)
    if cells.dtype == pl.String and max(r.sum() for r in _readable(sample)) > len(sample) / 2:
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


def decimal_mark(table: Table) -> Mark | None:
    """The mark that the key `decimal`, or the columns between them, leave no doubt of."""
    marks = _marks_in(table)
    return table.spelling.decimal or (min(marks) if len(marks) == 1 else None)


def _parse(table: Table, column: str, advice: str) -> pl.Series:
    """Polars casts the cells. Those that it cannot are checked, tidied and cast again."""
    cells = table.frame[column]
    if cells.dtype != pl.String or table.spelling.missing:
        cells = table.text(column)
    decimal = table.spelling.decimal or _decimal(table, column, cells)
    numbers = _cast(cells, decimal)
    if not (failed := numbers.is_null() & cells.is_not_null()).any():
        return numbers

    rest = table.only(column).keep(failed.to_numpy())
    written = rest.text(column)
    point, comma = _readable(text := _bare(written))
    problem = f"is not a number. Correct it, or list it under missing{advice}."
    rest.refuse(column, ~(point | comma), problem)
    problem = f"is not a number with the column's decimal mark, {decimal!r}."
    rest.refuse(column, ~(point if decimal == "." else comma), problem)
    text = text.str.replace_all("[, ]" if decimal == "." else "[. ]", "")
    tidied = _cast(text, decimal)
    unit = "".join(written.str.extract(f"({_UNIT})").drop_nulls().head(1))
    if unit == "%":  # by the exponent, so that 7.3% is the very same float as 0.073
        tidied = _cast(text + "e-2", decimal).fill_null(tidied / 100)
    numbers.scatter(failed.arg_true(), tidied)
    if unit:
        units = cells.str.extract(f"({_UNIT})").fill_null("" if unit == "%" else unit)
        mixed = (units != unit) & (numbers.fill_nan(0) != 0)
        table.refuse(column, mixed, f"is not in {unit}, as others in the column are.")
    return numbers


def _cast(text: pl.Series, decimal: Mark) -> pl.Series:
    if decimal == ",":  # a point parts thousands here, so a cell with one must fail
        text = text.str.replace(".", "!", literal=True).str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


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
    return text.str.contains(_WITH_POINT), text.str.contains(_WITH_COMMA)


def _decimal(table: Table, column: str, cells: pl.Series) -> Mark:
    if mark := _own_mark(_sample(cells)):  # which spares most columns the rest
        return mark
    is_marked = cells.str.contains_any([".", ","])
    text = _bare(cells.set(~is_marked.fill_null(False), None)) if is_marked.any() else cells[:0]
    if (mark := _own_mark(text)) or not (doubtful := _readable(text)[0]).any():
        return mark or "."
    # One program wrote all of a text file, but anyone may have typed a workbook's cells.
    if table.separator and (mark := decimal_mark(table)):
        return mark
    if table.usual.decimal and table.usual.decimal != table.separator:
        return table.usual.decimal
    # 1.234 is plain enough, except where something hints at decimal commas.
    if table.separator != ";" and "," not in {table.usual.decimal, *_marks_in(table)}:
        doubtful &= text.str.contains(",")
    problem = 'is ambiguous: the mark may part thousands or decimals. Set decimal to "." or ",".'
    table.refuse(column, doubtful, problem)
    return "."


def _marks_in(table: Table) -> set[Mark]:
    """The decimal marks that the table's columns leave no doubt of."""
    if table not in _marks:
        texts = [cells for cells in table.frame if cells.dtype == pl.String][:_CONSULTED]
        numeric = (_bare(_sample(cells)) for cells in texts if is_numeric(table, cells.name))
        _marks[table] = {mark for text in numeric if (mark := _own_mark(text))}
    return _marks[table]


def _own_mark(text: pl.Series) -> Mark | None:
    point, comma = _readable(text)
    mark: Mark = "." if point.sum() >= comma.sum() else ","
    return mark if (point != comma).any() else None


def _sample(cells: pl.Series) -> pl.Series:
    return cells.gather_every(len(cells) // _SAMPLE + 1)
