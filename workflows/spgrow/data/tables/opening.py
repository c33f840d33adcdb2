"""Opens a file by what it holds, whatever its name ends in, or takes a frame."""

import gzip
import os
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from spgrow.data.limits import MAX_BYTES, check_size
from spgrow.data.tables.delimited import read_delimited
from spgrow.data.tables.header import HEAD, column_names, find_header, trimmed
from spgrow.data.tables.table import Request, Table
from spgrow.errors import InputError
from spgrow.names import suggest


def open_table(table: Any, request: Request, label: str = "the frame") -> Table:
    """`table` is a path, a Polars or pandas frame, or a mapping of columns."""
    is_file = isinstance(table, str | os.PathLike)
    found = _file(Path(table), request) if is_file else _frame(label, table, request)
    if found.frame.is_empty():
        raise InputError(f"{found.label} has no rows.")
    return found


def _file(path: Path, request: Request) -> Table:
    label = str(path)
    try:
        with path.open("rb") as file:
            magic = file.peek(4)[:4]
            if magic == b"PAR1":
                return _parquet(path, request)
            if magic in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
                return trimmed(_workbook(path, request))
            size = path.stat().st_size
            if magic.startswith(b"\x1f\x8b"):
                data = _unpacked(gzip.GzipFile(fileobj=file))
            else:
                data = file.read() if size <= MAX_BYTES else b""
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if max(size, len(data)) > MAX_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_BYTES:,} bytes of text.")
    return trimmed(read_delimited(label, data, request))


def _unpacked(file: gzip.GzipFile) -> bytes:
    blocks, size = [], 0
    while size <= MAX_BYTES and (block := file.read(1 << 24)):
        blocks.append(block)
        size += len(block)
    return b"".join(blocks)


def _parquet(path: Path, request: Request) -> Table:
    scan = pl.scan_parquet(path, glob=False)
    check_size(str(path), scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
    return _frame(str(path), scan, request)


def _frame(label: str, given: Any, request: Request) -> Table:
    try:
        if isinstance(given, pl.LazyFrame):
            given = given.collect()
        elif hasattr(given, "reset_index"):  # pandas, where an index with a name is a column too
            names = [name for name in given.index.names if name and name not in given.columns]
            given = given.reset_index(names) if names else given
            given = given.astype({c: "string" for c, kind in given.dtypes.items() if kind == "O"})
        frame = pl.DataFrame(given, strict=False)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read {label}: {error}") from None
    check_size(label, *frame.shape)
    frame.columns = column_names(label, frame.columns)
    frame = frame.with_columns(pl.col(pl.Duration).dt.total_seconds(fractional=True))
    return Table(label, frame, np.arange(len(frame)) + 1, request.spelling)


def _workbook(path: Path, request: Request) -> Table:
    """The sheet that was asked for, or else the first with the most of the expected columns."""
    import fastexcel

    def cells(sheet: str, kind: Any, skip: int = 0, rows: int | None = None) -> pl.DataFrame:
        return book.load_sheet(
            sheet,
            header_row=None,
            skip_rows=skip,
            n_rows=rows,
            schema_sample_rows=None,
            dtypes=kind,
        ).to_polars()

    try:
        book = fastexcel.read_excel(path)
        sheets = book.sheet_names
        if (asked := request.spelling.sheet) is not None and asked not in sheets:
            raise InputError(f"{path} has no sheet {asked!r}. {suggest(asked, sheets)}")
        headers = {}
        for sheet in sheets if asked is None else [asked]:
            rows = cells(sheet, "string", rows=HEAD).rows()
            head = [[(cell or "").strip() for cell in row] for row in rows]
            if any(map(any, head)):
                headers[sheet] = find_header(head, request)
        if not headers:
            raise InputError(f"{path} is empty.")
        sheet, header = max(headers.items(), key=lambda item: item[1].evidence)
        body = cells(sheet, None, header.body)
        # Where numbers share a column with text, fastexcel rounds them to 9 decimals.
        rounded = [c for c in body if c.dtype == pl.String and c.str.contains(r"^-?[\d.]+$").any()]
        if rounded:
            numbers = cells(sheet, "float", header.body)
            body = body.with_columns(_exact(texts, numbers[texts.name]) for texts in rounded)
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}") from None

    body.columns = column_names(str(path), header.names)
    table = _frame(str(path), body, request)
    notes = (f"read sheet {sheet!r} of {len(sheets)}",) if len(sheets) > 1 else ()
    return replace(table, rows=table.rows + header.body, notes=notes + header.notes)


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Expr:
    is_rounded = texts.cast(pl.Float64, strict=False) != numbers
    return pl.when(is_rounded).then(numbers.cast(pl.String)).otherwise(texts).alias(texts.name)
