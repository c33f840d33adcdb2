"""Markdown for MLflow's UI, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

_LONGEST_TEXT = 600


def text(value: object) -> str:
    words = " ".join(str(value).split())[:_LONGEST_TEXT]
    return re.sub(r"[^\w\s,.;%'=-]|_", lambda mark: f"&#{ord(mark[0])};", words)


def link(label: object, address: str) -> str:
    return f"[{text(label)}]({address})"


def number(value: object) -> str:
    """A setting or a score; nothing for none."""
    if value is None:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else text(value)


def table_head(names: Sequence[str], gap: str = "") -> str:
    return table_row(map(text, names), gap) + table_row(":--" for _ in names)


def table_row(cells: Iterable[str], gap: str = "") -> str:
    return f"| {f'{gap} | '.join(cells)} |\n"


def within(size: int, rows: Iterable[str]) -> list[str]:
    """The first of the rows that have at most `size` bytes together, and at least one."""
    kept: list[str] = []
    for row in rows:
        size -= len(row.encode())
        if size < 0 and kept:
            break
        kept.append(row)
    return kept
