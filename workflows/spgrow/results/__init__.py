"""A study's records: the store that holds them, and the tables that are read from it."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spgrow.results.tables import Results


def load(folder: str | Path) -> "Results":
    """The results in a study's folder, such as "runs/sales", finished or not."""
    from spgrow.results.tables import Results  # Polars is too slow an import for `spgrow status`

    return Results.read(Path(folder))
