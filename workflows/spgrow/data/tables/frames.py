"""Tables whose cells come with types: frames, mappings of columns, and workbooks."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from spgrow.data.limits import check_size
from spgrow.data.tables.header import HEAD, column_names, find_header, joined_levels
from spgrow.data.tables.table import Request, Table, name_key
from spgrow.errors import InputError
from spgrow.names import suggest

_INDEX = "__index_level_0__"  # as Parquet calls a pandas index that has no name


def read_frame(label: str, given: Any, request: Request) -> Table:
    try:
        if hasattr(given, "reset_index"):
            given = _from_pandas(given, request)
        if isinstance(given, pl.LazyFrame):
            check_size(label, given.select(pl.len()).collect().item(), len(given.collect_schema()))
            given = given.collect()
        frame = pl.DataFrame(given, strict=False)
    except (TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read {label}: {error}") from None
    check_size(label, *frame.shape)
    frame.columns = column_names(label, frame.columns)
    frame = frame.with_columns(_plain(c) for c in frame if isinstance(c.dtype, pl.Extension))
    frame = frame.with_columns(pl.col(pl.Duration).dt.total_seconds(fractional=True))
    if _INDEX in frame and frame[_INDEX].dtype.is_temporal():
        # Dates without a name are the one column, the target aside, that is otherwise absent.
        present = set(map(name_key, frame.columns))
        absent = [name for name in request.expected[1:] if name_key(name) not in present]
        frame = frame.rename({_INDEX: absent[0]}) if len(absent) == 1 else frame.drop(_INDEX)
    return Table(label, frame, np.arange(len(frame)) + 1, request.spelling)


def _from_pandas(given: Any, request: Request) -> Any:
    """An index is a column too, if it has a name or holds dates."""
    if given.ndim == 1:
        given = given.to_frame(request.expected[0] if given.name is None else given.name)
    if given.columns.nlevels > 1:
        levels = [list(map(str, level)) for level in zip(*given.columns, strict=True)]
        given = given.set_axis(joined_levels(levels, request), axis="columns")
    if given.index.name is None and given.index.inferred_type in ("datetime64", "date", "period"):
        given = given.rename_axis(_INDEX)
    names = [name for name in given.index.names if name and name not in given.columns]
    given = given.reset_index(names) if names else given
    texts = [c for c, kind in given.dtypes.items() if kind == "O" or "interval" in repr(kind)]
    return given.astype(dict.fromkeys(texts, "string"))


def _plain(cells: pl.Series) -> pl.Series:
    """A pandas period is its first moment; any other extension type, what it is stored as."""
    assert isinstance(cells.dtype, pl.Extension)
    if cells.dtype.ext_name() != "pandas.period":
        return cells.ext.storage()
    import pandas as pd

    ordinals = cells.ext.storage().fill_null(pd.NaT.value).to_numpy()
    periods = pd.PeriodIndex.from_ordinals(ordinals, **json.loads(str(cells.dtype.ext_metadata())))
    return pl.Series(cells.name, periods.to_timestamp())


def read_workbook(path: Path, request: Request) -> Table:
    """The sheet that was asked for, or else the first with the most of the expected columns."""
    try:
        book = fastexcel.read_excel(path)
        load = partial(book.load_sheet, header_row=None, skip_rows=0, schema_sample_rows=None)
        sheets = book.sheet_names
        if (asked := request.spelling.sheet) is not None and asked not in sheets:
            raise InputError(f"{path} has no sheet {asked!r}. {suggest(asked, sheets)}")
        headers = {}
        for sheet in sheets if asked is None else [asked]:
            rows = load(sheet, dtypes="string", n_rows=HEAD).to_polars().rows()
            head = [[(cell or "").strip() for cell in row] for row in rows]
            if any(map(any, head)):
                headers[sheet] = find_header(head, request)
        if not headers:
            raise InputError(f"{path} is empty.")
        sheet, header = max(headers.items(), key=lambda item: item[1].evidence)
        body = load(sheet, skip_rows=header.body).to_polars()
        # Where numbers share a column with text, fastexcel rounds them to 9 decimals.
        rounded = [c for c in body if c.dtype == pl.String and c.str.contains(r"^-?[\d.]+$").any()]
        if rounded:
            numbers = load(sheet, skip_rows=header.body, dtypes="float").to_polars()
            body = body.with_columns(_exact(texts, numbers[texts.name]) for texts in rounded)
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}") from None

    body.columns = column_names(str(path), header.names)
    table = read_frame(str(path), body, request)
    notes = (f"read sheet {sheet!r} of {len(sheets)}",) if len(sheets) > 1 else ()
    return replace(table, rows=table.rows + header.body, notes=notes + header.notes)


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Expr:
    is_rounded = texts.cast(pl.Float64, strict=False) != numbers
    return pl.when(is_rounded).then(numbers.cast(pl.String)).otherwise(texts).alias(texts.name)
