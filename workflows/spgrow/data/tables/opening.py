"""Opens a file by what it holds, whatever its name ends in, or takes a frame."""

import gzip
import io
import os
import re
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from pyarrow import ArrowException

from spgrow.data.limits import MAX_BYTES
from spgrow.data.tables.arff import is_arff, read_arff
from spgrow.data.tables.delimited import read_delimited
from spgrow.data.tables.frames import read_frame, read_parquet, read_workbook
from spgrow.data.tables.header import trimmed
from spgrow.data.tables.table import Request, Table
from spgrow.errors import InputError

# A table has few words to guess by, so an encoding is a candidate only if such bytes occur.
_ENCODINGS = {
    **dict.fromkeys(["utf_16", "utf_16_le", "utf_16_be"], rb"\0"),
    "cp1252": rb"[\x80-\xff]",
    "cp1251": rb"[\xc0-\xff]{2}",
    "cp932": rb"[\x81-\x9f][\x80-\xfc]",
}
_RARER = ("cp1250", "gb18030", "cp949")  # only where a column that was named is spelt so
_OTHER_FORMATS = {
    "a binary file": rb"\0|\A%PDF",
    "a .tsf or .ts archive": rb"(?im)^@(relation|problemname)\s",
    "JSON": rb'\A\s*(\{\s*"|\[\s*[\[{])',
    "XML or HTML": rb"(?i)\A\s*<(\?xml|!doctype|html|table|\w+>\s*<)",
    "in LIBSVM's format": rb"\A[-+.\d]+( \d+:[-+.\de]+){2,} *\r?\n",
}


def open_table(table: Any, request: Request, label: str = "the frame") -> Table:
    """`table` is a path, a Polars or pandas frame, or a mapping of columns."""
    is_file = isinstance(table, str | os.PathLike)
    found = _file(Path(table), request) if is_file else read_frame(label, table, request)
    if found.frame.is_empty():
        raise InputError(f"{found.label} has no rows.")
    return found


def _file(path: Path, request: Request) -> Table:
    try:
        with path.open("rb") as file:
            magic = file.peek(4)[:4]
            if magic == b"PAR1":
                return read_parquet(path, request)
            if magic in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
                return trimmed(read_workbook(path, request), request)
            stream = gzip.GzipFile(fileobj=file) if magic.startswith(b"\x1f\x8b") else file
            data, size = io.BytesIO(), path.stat().st_size
            while size <= MAX_BYTES and data.write(stream.read(1 << 24)):
                size = max(size, data.tell())
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except (OSError, EOFError, ArrowException, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if size > MAX_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_BYTES:,} bytes of text.")
    return _text(str(path), data.getvalue(), request)


def _text(label: str, data: bytes, request: Request) -> Table:
    encoding = request.spelling.encoding or _encoding(data, request)
    try:
        if request.spelling.encoding or encoding != "utf_8":
            data = data.decode(encoding).encode()
    except UnicodeError:
        raise InputError(f"{label} is not {encoding} text. Set encoding.") from None
    data = data.removeprefix("\ufeff".encode()).removesuffix(b"\x1a")
    if data.find(b"\n", 0, 1 << 20) < 0:
        data = data.replace(b"\r", b"\n")
    if is_arff(data):
        table = read_frame(label, read_arff(label, data), request)
    else:
        for kind, sign in _OTHER_FORMATS.items():
            if re.search(sign, data[: 1 << 16]):
                raise InputError(f"{label} is {kind}, not a table to read. Save it as CSV.")
        table = trimmed(read_delimited(label, data, request), request)
    note = f"read as {encoding} text; if its letters look wrong, set encoding"
    return replace(table, notes=(note, *table.notes)) if "utf" not in encoding.lower() else table


def _encoding(data: bytes, request: Request) -> str:
    is_utf8 = data.isascii() or "\ufffd" not in data.decode(errors="replace")
    if is_utf8 and b"\0" not in data[:1000]:
        return "utf_8"
    candidates = [name for name, sign in _ENCODINGS.items() if re.search(sign, data[: 1 << 24])]
    for name in (name for name in request.expected if not name.isascii()):
        pages = [page for page in (*_ENCODINGS, *_RARER) if name.encode(page, "replace") in data]
        candidates = pages[:1] or candidates
    best = from_bytes(data, steps=1, threshold=1, cp_isolation=candidates or ["cp1252"]).best()
    return best.encoding if best else "utf-8"
