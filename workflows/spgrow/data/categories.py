"""Which categories a column holds, and which of them a cell means, however it is spelt."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from decimal import Decimal

import numpy as np
import polars as pl

from spgrow.data.dataset import Floats
from spgrow.data.schema import MISSING_CATEGORY, UNKNOWN_CATEGORY, Column
from spgrow.data.tables.table import MISSING, Table

_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "1.0", "1,0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0", "0.0", "0,0"), False),
}
_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]*)?([eE][+-]?[0-9]{1,3})?")
_REGION = re.compile(r"[A-Za-z]{2}|[A-Z]{3,5}")


def read_labels(table: Table, name: str) -> pl.Series:
    """The cells as text with plain spaces, null where blank. A word such as NA is kept."""
    cells = table.frame[name]
    is_text = cells.dtype == pl.String
    distinct = cells.unique() if is_text else cells  # a long column has few, each tidied once
    text = replace(table, frame=distinct.to_frame()).text(name, missing=[""])
    text = text.str.normalize("NFC").str.replace_all(r"\s+", " ")
    return cells.replace(distinct, text) if is_text else text


def present(labels: pl.Series) -> pl.DataFrame:
    """Each `label` that does not say "missing", with its `count`."""
    counts = labels.drop_nulls().alias("label").value_counts()
    return counts.filter(~pl.col("label").str.to_lowercase().is_in(MISSING))


def plain_column(name: str, labels: pl.Series) -> Column:
    """Every spelling is a category, but for the case of true and false."""
    return Column(name, "category", tuple(sorted({*map(_plain, present(labels)["label"])})))


def tidy_column(name: str, labels: pl.Series, keeps_case: bool) -> Column:
    """Spellings that differ only in letter case are one category, unless it `keeps_case`.

    Beside blanks, "none" is an answer.
    """
    counts: Counter[str] = Counter()
    for label, count in counted(labels, keeps_none=labels.has_nulls()).items():
        counts[_plain(label)] += count
    categories = sorted(counts) if keeps_case else commonest_spellings(counts)
    has_blanks = counts.total() < len(labels)
    return Column(name, "category", tuple(sorted(categories, key=str.casefold)), has_blanks)


def counted(labels: pl.Series, keeps_none: bool) -> dict[str, int]:
    """The count of each label. A word that can say "missing" is one only in the right company."""
    counts: dict[str, int] = dict(labels.drop_nulls().alias("label").value_counts().rows())
    plain = {label for label in counts if label.lower() not in MISSING}
    words = {label for label in counts if keeps_none and label.lower() == "none"}
    if "+" in plain:
        words |= {"-", "--"}
    are_codes = all(_REGION.fullmatch(label) and label.lower() not in _TRUTHS for label in plain)
    if are_codes and any(map(str.isupper, plain)):  # beside EU and APAC, NA is a place
        words.add("NA")
    return {label: count for label, count in counts.items() if label in plain or label in words}


def commonest_spellings(counts: Mapping[str, int]) -> list[str]:
    """One of each set of labels that differ only in letter case, in alphabetical order."""
    spellings: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spellings.setdefault(label.casefold(), label)
    return [spellings[key] for key in sorted(spellings)]


def codes(labels: pl.Series, column: Column) -> Floats:
    """(rows,) each label's place among the column's categories."""
    code_of = _matcher(column)
    distinct = labels.drop_nulls().unique()
    found = pl.Series([code_of(label) for label in distinct], dtype=pl.Float64)
    # pandas reads the region NA as a blank, which it must then be if training had no other.
    words = [i for i, label in enumerate(column.categories) if label.lower() in MISSING]
    blank = words[0] if words and not column.has_blanks else MISSING_CATEGORY
    return labels.replace_strict(distinct, found, default=blank, return_dtype=pl.Float64).to_numpy()


def truths(table: Table, name: str) -> Floats | None:
    """(rows,) 1, 0 or NaN, if the column holds nothing but words such as True and no."""
    words = table.text(name).str.to_lowercase()
    found = words.replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
    return np.asarray(found.cast(pl.Float64)) if found.count() == words.count() else None


def _plain(label: str) -> str:
    return label.lower() if label.lower() in ("true", "false") else label


def _matcher(column: Column) -> Callable[[str], float]:
    """A label matches as it is spelt, or else by case, number or truth, if only one does."""
    meanings: list[Callable[[str], Hashable]] = [str, str.casefold, _number]
    if Counter(map(_truth, column.categories)) == Counter([False, True]):
        meanings.append(_truth)
    places: dict[tuple[int, Hashable], list[int]] = defaultdict(list)
    for rank, meaning in enumerate(meanings):
        for place, category in enumerate(column.categories):
            if meaning(category) is not None:
                places[rank, meaning(category)].append(place)

    def code_of(label: str) -> float:
        for rank, meaning in enumerate(meanings):
            if len(found := places.get((rank, meaning(label)), [])) == 1:
                return found[0]
        return MISSING_CATEGORY if label.lower() in MISSING else UNKNOWN_CATEGORY

    return code_of


def _number(label: str) -> Decimal | None:
    """A spreadsheet or a frame turns the code 00417 into 417 or 417.0."""
    return Decimal(label.replace(",", ".")) if _NUMBER.fullmatch(label) else None


def _truth(label: str) -> bool | None:
    return _TRUTHS.get(label.lower())
