"""The largest tables that are taken on. Past these, memory or the hours would run out."""

from spgrow.errors import InputError

MAX_BYTES = 4 * 2**30  # of a text file, unpacked
MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 500_000_000
MAX_CATEGORIES = 1_000  # in one column
MAX_MAGNITUDE = 1e100  # its square still leaves room for a sum


def check_size(name: str, rows: int, columns: int) -> None:
    """Applies to a table as read, and again once lags and categories have widened it."""
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"{name} comes to {count:,} {unit}, and the limit is {limit:,}.")
