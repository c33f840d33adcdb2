"""How long data takes to become ready to train: a large CSV beside Polars, and m3-monthly.

python -m benchmarks.loading [--rows 1000000]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from spgrow.data.encoding import Encoder
from spgrow.data.loading import load
from spgrow.data.source import Source
from spgrow.data.splits import splits

COLUMNS = 20
REPEATS = 3


def seconds(work: Callable[[], object], repeats: int = REPEATS) -> tuple[float, float]:
    """The least elapsed time, and the least CPU time over all threads."""
    times = []
    for _ in range(repeats):
        start, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - start, time.process_time() - cpu))
    elapsed, spent = np.min(times, axis=0)
    return elapsed, spent


def ready(path: Path) -> None:
    """Read, searched for copies and hashed, and the first split's training rows encoded."""
    (dataset,) = load([Source(file=path.name, target="y")], path.parent).datasets
    train = dataset.take(splits(dataset, 1, 0)[0].train)
    Encoder.fit(train).inputs(train)


def write_tables(folder: Path, rows: int) -> dict[Path, dict[str, object]]:
    """Each file, and what a bare `read_csv` must be told to read it."""
    random = np.random.default_rng(0)
    names = [*(f"x{i}" for i in range(1, COLUMNS)), "y"]
    numbers = pl.DataFrame(random.standard_normal((rows, COLUMNS)), names)
    mixed = numbers.with_columns(
        pl.Series("x1", random.choice(["north", "south", "east"], rows)),
        pl.Series("x2", random.integers(0, 100, rows)),
        x3=pl.when(pl.col("x3") < 1.5).then("x3"),
        x4=pl.when(pl.col("x4") < 3.5).then("x4"),
    )
    numbers.write_csv(folder / "numbers.csv", float_precision=6)
    mixed.write_csv(folder / "categories-and-NA.csv", float_precision=6, null_value="NA")
    european = {"separator": ";", "decimal_comma": True}
    numbers.write_csv(folder / "decimal-commas.csv", float_precision=6, **european)
    return {
        folder / "numbers.csv": {},
        folder / "categories-and-NA.csv": {"null_values": "NA"},
        folder / "decimal-commas.csv": european,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows

    print("seconds elapsed (and of CPU)")
    for suite in ("starter", "m3-monthly"):
        took = seconds(partial(load, [Source(suite=suite)], Path()), repeats=1)
        print(f"{suite}, first load: {took[0]:.2f} ({took[1]:.2f})")
    with tempfile.TemporaryDirectory() as folder:
        for path, options in write_tables(Path(folder), rows).items():
            bare = seconds(partial(pl.read_csv, path, **options))
            ours = seconds(partial(ready, path))
            print(
                f"{path.name}, {rows:,} x {COLUMNS}: ready in {ours[0]:.2f} ({ours[1]:.2f}); "
                f"read_csv {bare[0]:.2f} ({bare[1]:.2f})"
            )


if __name__ == "__main__":
    main()
