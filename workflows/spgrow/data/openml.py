"""OpenML's datasets, fetched and cached by scikit-learn, and read as any other ARFF file is."""

from dataclasses import dataclass
from urllib.parse import urlparse

import polars as pl

from spgrow.data.downloads import cache
from spgrow.data.source import Source
from spgrow.data.tables.opening import open_table
from spgrow.data.tables.table import Request
from spgrow.errors import InputError


@dataclass(frozen=True, eq=False)
class Fetched:
    name: str
    frame: pl.DataFrame
    source: Source  # with the target and the categories that OpenML declares
    origin: str
    credit: str


def fetch_openml(source: Source) -> Fetched:
    from sklearn import datasets

    origin = f"https://www.openml.org/d/{source.openml}"
    try:
        # One of its parsers fails on dates and the other on categories that are digits, so it
        # is asked for little more than the columns' names.
        bunch = datasets.fetch_openml(
            data_id=source.openml,
            data_home=cache(),
            as_frame=True,
            parser="pandas",
            read_csv_kwargs={"nrows": 1, "dtype": str},
            n_retries=1,
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not fetch {origin} ({error}). Without a network, copy {cache() / 'openml'} "
            "from a machine that has it, or save the table and name it as file."
        ) from error

    if source.target is None and len(bunch.target_names) != 1:
        raise InputError(f"{origin} has no single default target. Set target.")
    target = source.target or bunch.target_names[0]
    details = bunch.details
    path = cache() / "openml" / "openml.org" / f"{urlparse(details['url']).path.lstrip('/')}.gz"
    table = open_table(path, Request(source, [target]))
    frame = table.frame[[table.find(name) for name in bunch.frame]]  # less those to be ignored
    nominal = [cells.name for cells in frame if cells.dtype == pl.Enum and cells.name != target]
    # Whatever else OpenML offers as a target is an outcome, and would give this one away.
    outcomes = [name for name in bunch.target_names if name != target and not source.features]
    update = {
        "target": target,
        "categorical": (*source.categorical, *nominal),
        "drop": (*source.drop, *outcomes),
    }
    credit = f"OpenML and the dataset's donors (licence: {details.get('licence', 'not stated')})"
    return Fetched(details["name"], frame, source.model_copy(update=update), origin, credit)
