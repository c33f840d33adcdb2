"""Text tables. Polars reads a regular one; the csv module first mends one that is not."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from spgrow.data.limits import check_size
from spgrow.data.tables.header import HEAD, Header, Row, column_names, extent, find_header
from spgrow.data.tables.numbers import plain_type
from spgrow.data.tables.table import MISSING, Request, Table, name_key
from spgrow.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp1251", "cp1250"]


@dataclass(frozen=True)
class _Shortcut:
    """What the first rows promise. Numbers read as numbers save most of the time and memory."""

    types: Mapping[str, type[pl.DataType]]
    decimal: str = "."
    missing: str = ""


def read_delimited(label: str, data: bytes, request: Request) -> Table:
    data = _as_utf8(label, data, request)
    if data.find(b"\n", 0, 1 << 20) < 0:
        data = data.replace(b"\r", b"\n")
    separator, head, header = _layout(label, data, request)
    names = column_names(label, header.names)
    start = next((i for i in range(header.body, len(head)) if any(head[i])), None)
    if start is None:
        raise InputError(f"{label} has a header and no rows.")
    check_size(label, data.count(b"\n") - start, len(names))

    lines = list(itertools.islice(io.BytesIO(data), start))
    text = dict.fromkeys(names, pl.String)
    frame, shortcut = None, _shortcut(names, head[start:], request)
    # Polars needs single separators, and quotes as in RFC 4180.
    if separator != " " and not _has_loose_quotes(data, lines, separator):
        for attempt in (shortcut, _Shortcut(text)):
            if (frame := _read_regular(data, lines, separator, attempt)) is not None:
                break
    if frame is None:
        rows = itertools.islice(_rows(label, data, separator), start, None)
        mended = io.StringIO()
        csv.writer(mended).writerows(_even(label, rows, start, len(names), separator))
        frame = pl.read_csv(mended.getvalue().encode(), has_header=False, schema=text)
    numbers = np.arange(len(frame)) + start + 1
    return Table(label, frame, numbers, request.spelling, separator, shortcut.decimal, header.notes)


def _as_utf8(label: str, data: bytes, request: Request) -> bytes:
    encoding = request.spelling.encoding or _encoding(data, request.expected)
    if encoding != "utf-8" or not data.isascii():
        try:
            data = data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
        except UnicodeError:
            raise InputError(f"{label} is not {encoding} text. Set encoding.") from None
    if data.find(b"\0", 0, 1 << 16) >= 0:
        raise InputError(f"{label} is not a table: it holds NUL bytes, as text does not.")
    return data.removesuffix(b"\x1a")


def _encoding(data: bytes, expected: Sequence[str]) -> str:
    """UTF-8 where it is valid; else the likeliest encoding that spells the expected names."""
    sample = data[: 1 << 16]
    if b"\0" not in sample:
        if data.isascii() or "\ufffd" not in data.decode(errors="replace"):
            return "utf-8"
        # Digits would drown out the few words that tell one code page from another.
        cells = re.finditer(rb"[a-zA-Z ]{0,20}[\x80-\xff][a-zA-Z \x80-\xff]*", data)
        sample = b" ".join([cell[0] for cell in itertools.islice(cells, 500)] * 8)
    from charset_normalizer import CharsetMatch, from_bytes

    words = [word for name in expected for word in re.findall(r"[^\x00-\x7f]+", name.lower())]

    def merit(match: CharsetMatch) -> tuple[int, bool]:
        # A few words seldom tell cp1250 from the far more common cp1252.
        text = str(match).lower()
        return sum(word in text for word in words), match.could_be_from_charset != ["cp1250"]

    best = max(from_bytes(sample, cp_isolation=ENCODINGS, threshold=1), key=merit, default=None)
    return best.encoding if best else "utf-8"


def _rows(label: str, data: bytes, separator: str) -> Iterator[Row]:
    lines: Iterator[str] = (line.decode().rstrip("\r\n") + "\n" for line in io.BytesIO(data))
    if separator == " ":
        lines = _without_leading_hashes(line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield [cell.strip() for cell in row]
    except csv.Error as error:
        cause = str(error).partition(" - ")[0]  # the rest is advice for programmers
        raise InputError(f"{label}, line {reader.line_num}: {cause}. Is a quote open?") from None


def _without_leading_hashes(lines: Iterator[str]) -> Iterator[str]:
    """Above the rows a comment may be the header, as NumPy writes it; below, it stays one."""
    is_above = True
    for line in lines:
        is_above = is_above and line[:1] in "#"
        yield line.removeprefix("# ") if is_above else line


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


def _shortcut(names: list[str], head: list[Row], request: Request) -> _Shortcut:
    blanks = Counter(cell for row in head for cell in row if cell and cell.lower() in MISSING)
    missing = max(blanks, key=blanks.__getitem__, default="NA")
    verbatim = set(map(name_key, request.verbatim))
    samples = {
        name: [cell for cell in cells if cell not in ("", missing)]
        for name, *cells in zip(names, *(row for row in head if any(row)), strict=False)
        if name_key(name) not in verbatim
    }
    shortcuts = [
        _Shortcut({name: plain_type(samples.get(name, ()), mark) for name in names}, mark, missing)
        for mark in request.spelling.decimal or ".,"
    ]
    return max(shortcuts, key=lambda shortcut: list(shortcut.types.values()).count(pl.Float64))


def _has_loose_quotes(data: bytes, above: list[bytes], separator: str) -> bool:
    in_title = any(line.count(b'"') % 2 for line in above)
    return b'"' in data and (in_title or f'{separator} "'.encode() in data)


def _read_regular(
    data: bytes, above: list[bytes], separator: str, shortcut: _Shortcut
) -> pl.DataFrame | None:
    """None unless every row has exactly the header's cells, each as the shortcut expects."""
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=len(above),
            schema=shortcut.types,
            decimal_comma=shortcut.decimal == ",",
            null_values={n: shortcut.missing for n, t in shortcut.types.items() if t != pl.String},
        )
    except pl.exceptions.PolarsError:
        return None

    def outside_text(mark: str) -> int:
        texts = (cells for cells in frame if cells.dtype == pl.String)
        within = sum(int(cells.str.count_matches(mark, literal=True).sum()) for cells in texts)
        return data.count(mark.encode(), sum(map(len, above))) - within

    # Without a word, Polars reads 1.234 as a fraction among decimal commas, and pads short rows.
    if shortcut.decimal == "," and outside_text("."):
        return None
    if not frame[:, -1].has_nulls():
        return frame
    empty = frame.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
    return frame if outside_text(separator) == (len(frame) - empty) * (frame.width - 1) else None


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
