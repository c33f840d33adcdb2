"""Tables whose cells come with types: frames, mappings of columns, Parquet and workbooks."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import fastexcel
import numpy as np
import polars as pl
from pyarrow import parquet

from spgrow.data.limits import check_size
from spgrow.data.tables.header import HEAD, column_names, find_header, joined_levels
from spgrow.data.tables.table import Request, Table, name_key
from spgrow.errors import InputError
from spgrow.names import suggest

_INDEX = "__index_level_0__"  # as Parquet calls a pandas index that has no name
_AS_TEXT = re.compile(r"interval|UTC[+-]|FixedOffset")  # pandas types that Polars has not


def read_frame(label: str, given: Any, request: Request) -> Table:
    try:
        if hasattr(given, "reset_index"):
            given = _from_pandas(given, request)
        frame = given.collect() if isinstance(given, pl.LazyFrame) else given
        frame = pl.DataFrame(frame, strict=False)
    except (TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read {label}: {error}") from None
    check_size(label, *frame.shape)
    frame.columns = column_names(label, frame.columns)
    frame = frame.with_columns(pl.col(pl.Duration).dt.total_seconds(fractional=True))
    if _INDEX in frame and not frame[_INDEX].dtype.is_numeric():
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
    for name in (name for name, kind in given.dtypes.items() if kind.name.startswith("period")):
        given = given.assign(**{name: given[name].dt.to_timestamp()})  # its first moment
    texts = [c for c, kind in given.dtypes.items() if kind == "O" or _AS_TEXT.search(repr(kind))]
    return given.astype(dict.fromkeys(texts, "string"))


def read_parquet(path: Path, request: Request) -> Table:
    file = parquet.read_metadata(path)
    check_size(str(path), file.num_rows, file.num_columns)
    if re.search(r"pandas\.(period|interval)|tz=[+-]", str(file.schema.to_arrow_schema())):
        import pandas as pd  # Polars has no such types

        return read_frame(str(path), pd.read_parquet(path), request)
    return read_frame(str(path), pl.scan_parquet(path, glob=False), request)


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
        mixed = [c for c in body if c.dtype == pl.String and c.str.contains(r"^-?[\d.]+$").any()]
        numbers = load(sheet, skip_rows=header.body, dtypes="float").to_polars() if mixed else body
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}") from None

    for texts in mixed:
        is_rounded = (texts.cast(pl.Float64, strict=False) != numbers[texts.name]).fill_null(False)
        body = body.with_columns(numbers[texts.name].cast(pl.String).zip_with(is_rounded, texts))
    body.columns = column_names(str(path), header.names)
    table = read_frame(str(path), body, request)
    notes = (f"read sheet {sheet!r} of {len(sheets)}",) if len(sheets) > 1 else ()
    return replace(table, rows=table.rows + header.body, notes=notes + header.notes)
