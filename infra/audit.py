"""Checks that a study which was disturbed lost and doubled nothing.

python infra/audit.py FOLDER UNDISTURBED_FOLDER TRACKING_URI
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from spgrow.results.files import TABLES
from spgrow.tracking.audit import faults as tracking_faults


def table_faults(folder: Path, undisturbed: Path) -> Iterator[str]:
    for name in TABLES:
        ours, theirs = (_untimed(path / f"{name}.parquet") for path in (folder, undisturbed))
        try:
            assert_frame_equal(ours, theirs, check_exact=True)
        except AssertionError as difference:
            yield f"The {name} differ from the undisturbed study's: {difference}"


def _untimed(path: Path) -> pl.DataFrame:
    table = pl.read_parquet(path).drop("seconds", strict=False)
    return table.filter(pl.col("budget") != "seconds") if "budget" in table else table


if __name__ == "__main__":
    folder, undisturbed, uri = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    sys.exit("\n".join([*table_faults(folder, undisturbed), *tracking_faults(folder, uri)]) or 0)
