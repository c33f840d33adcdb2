"""Weka's and OpenML's ARFF files, through liac-arff."""

import re
from typing import Any

import arff
import polars as pl

from spgrow.data.limits import check_size
from spgrow.errors import InputError

_START = re.compile(rb"(?i)(?:\s|%[^\n]*\n)*+@relation\s")
_OF_TSF = re.compile(rb"(?im)^@(frequency|horizon|missing|equallength)\s")
_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)$""")


def is_arff(data: bytes) -> bool:
    return bool(_START.match(data)) and not _OF_TSF.search(data[: 1 << 16])


def read_arff(label: str, data: bytes) -> pl.DataFrame:
    """data: UTF-8. Nominal attributes become enums, and dates are left as text."""
    text, attributes = _ATTRIBUTE.subn(_declared, data.decode())
    check_size(label, text.count("\n") - attributes, attributes)
    try:
        content = arff.loads(text)
    except arff.ArffException as error:
        problem = f"line {error.line}: {type(error).__name__}"
        raise InputError(f"Cannot read {label} as ARFF, at {problem}.") from None
    except ValueError as error:
        raise InputError(f"Cannot read {label} as ARFF: {error}") from None
    schema = {name: _dtype(kind) for name, kind in content["attributes"]}
    return pl.DataFrame(content["data"], schema, orient="row")


def _declared(attribute: re.Match[str]) -> str:
    """liac-arff knows no dates, and cuts the fraction off what is declared an integer."""
    name, kind = attribute.groups()
    kind = re.sub(r"(?i)^date\b.*", "string", kind)
    kind = re.sub(r"(?i)^(integer|real|numeric)\b.*", "numeric", kind)
    return f"@attribute {name} {kind}"


def _dtype(kind: Any) -> pl.DataType:
    if isinstance(kind, list):
        return pl.Enum(sorted(set(kind) - {None}))
    return pl.String() if kind == "STRING" else pl.Float64()
