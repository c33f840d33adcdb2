"""Text tables. Polars reads a regular one; the csv module first mends one that is not."""

import csv
import io
import itertools
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from spgrow.data.limits import check_size
from spgrow.data.tables.header import HEAD, Header, Row, column_names, extent, find_header
from spgrow.data.tables.table import Request, Table
from spgrow.errors import InputError


def read_delimited(label: str, data: bytes, request: Request) -> Table:
    """data: UTF-8. Every cell is read as text, and becomes a number or a date by its column."""
    separator, head, header = _layout(label, data, request)
    schema = pl.Schema(dict.fromkeys(column_names(label, header.names), pl.String))
    start = next((i for i in range(header.body, len(head)) if any(head[i])), None)
    if start is None:
        raise InputError(f"{label} has a header and no rows.")
    check_size(label, data.count(b"\n") - start, len(schema))

    if (frame := _read_regular(data, start, separator, schema)) is None:
        rows = itertools.islice(_rows(label, data, separator), start, None)
        mended = io.StringIO()
        csv.writer(mended).writerows(_even(label, rows, start, len(schema), separator))
        frame = pl.read_csv(mended.getvalue().encode(), has_header=False, schema=schema)
    numbers = np.arange(len(frame)) + start + 1
    return Table(label, frame, numbers, request.spelling, separator, header.notes)


def _rows(label: str, data: bytes, separator: str) -> Iterator[Row]:
    lines = (line.decode().rstrip("\r\n") + "\n" for line in io.BytesIO(data))
    if separator == " ":  # above the rows a comment may be the header, as NumPy writes it
        data = re.sub(rb"\A(\s*#.*\n)+", lambda top: re.sub(rb"(?m)^ *# ", b"", top[0]), data)
        lines = (line.decode().replace("\t", " ").strip() for line in io.BytesIO(data))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield [cell.strip() for cell in row]
    except csv.Error as error:
        cause = str(error).partition(" - ")[0]  # the rest is advice for programmers
        raise InputError(f"{label}, line {reader.line_num}: {cause}. Is a quote open?") from None


def _layout(label: str, data: bytes, request: Request) -> tuple[str, list[Row], Header]:
    """The separator that best makes a table of the first rows, those rows, and their header."""
    layouts, failure = [], InputError(f"{label} is empty.")
    present = (mark for mark in ";|," if data.find(mark.encode(), 0, 1 << 20) >= 0)
    # Where two fit, the earlier is the less likely to be part of a cell.
    for separator in request.spelling.separator or ["\t", *present, " "]:
        try:
            head = list(itertools.islice(_rows(label, data, separator), HEAD))
        except InputError as error:
            failure = error
            continue
        if any(map(any, head)):
            check_size(label, 0, max(map(len, head)) if separator != " " else 0)
            layouts.append((separator, head, find_header(head, request)))
    if not layouts:
        raise failure
    return max(layouts, key=lambda layout: layout[2].evidence)


def _read_regular(
    data: bytes, start: int, separator: str, schema: pl.Schema
) -> pl.DataFrame | None:
    """None unless every row has the header's cells, with single separators and RFC 4180 quotes."""
    above = list(itertools.islice(io.BytesIO(data), start))
    has_quotes, in_title = b'"' in data, any(line.count(b'"') % 2 for line in above)
    if separator == " " or in_title or (has_quotes and f'{separator} "'.encode() in data):
        return None
    try:
        frame = pl.read_csv(
            data, has_header=False, separator=separator, skip_lines=start, schema=schema
        )
    except pl.exceptions.PolarsError:
        return None
    if not frame[:, -1].has_nulls():
        return frame
    # Polars pads a short row without a word, so the separators are counted.
    parting = data.count(separator.encode(), sum(map(len, above)))
    if has_quotes:
        parting -= sum(int(c.str.count_matches(separator, literal=True).sum()) for c in frame)
    empty = frame.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
    return frame if parting == (len(frame) - empty) * (frame.width - 1) else None


def _even(label: str, rows: Iterator[Row], start: int, width: int, separator: str) -> Iterator[Row]:
    """Rows of one width. A cell too many or too few would shift values into other columns."""
    in_footer, after_blank = None, False
    for number, row in enumerate(rows, start + 1):
        cells = extent(row)
        fits = len(row) >= width >= cells and not (separator == " " and row[0] == "#")
        if cells and fits and in_footer:
            raise in_footer
        if cells and not fits:
            text = separator.join(row[:cells])
            fault = InputError(
                f"{label}, row {number}: {len(row)} cells under a header of {width}: "
                f"{text[:60]!r}. Check its quotes and separators, or set separator or header_row."
            )
            is_prose = re.match(r"\W*[^\W\d]", text) and (after_blank or in_footer or cells == 1)
            if not is_prose and not text.startswith("#"):
                raise fault
            in_footer = in_footer or (None if text.startswith("#") else fault)
            row = [f"# {text}"]
        if any("\n" in cell and cell.count(separator) > 2 * width for cell in row):
            raise InputError(f"{label}, row {number}: a quote is open, and swallows later rows.")
        after_blank = not cells
        yield (row + [""] * width)[:width]
