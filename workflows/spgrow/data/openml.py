"""OpenML's datasets, through scikit-learn's loader and its cache."""

from dataclasses import dataclass
from typing import Any

from spgrow.data.downloads import cache
from spgrow.data.source import Source
from spgrow.errors import InputError


@dataclass(frozen=True, eq=False)
class Fetched:
    name: str
    frame: Any  # pandas
    source: Source  # with the target and the categories that OpenML declares
    origin: str
    credit: str


def fetch_openml(source: Source) -> Fetched:
    from sklearn import datasets

    origin = f"https://www.openml.org/d/{source.openml}"
    try:
        # The pandas parser is faster, but fails on categories that are written as digits.
        bunch = datasets.fetch_openml(
            data_id=source.openml, data_home=cache(), as_frame=True, parser="liac-arff", n_retries=1
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not fetch {origin} ({error}). Without a network, copy {cache() / 'openml'} "
            "from a machine that has it, or save the table and name it as file."
        ) from error

    if source.target is None and len(bunch.target_names) != 1:
        raise InputError(f"{origin} has no single default target. Set target.")
    target = source.target or bunch.target_names[0]
    nominal = [name for name in bunch.frame.select_dtypes("category") if name != target]
    # Whatever else OpenML offers as a target is an outcome, and would give this one away.
    outcomes = [name for name in bunch.target_names if name != target and not source.features]
    update = {
        "target": target,
        "categorical": (*source.categorical, *nominal),
        "drop": (*source.drop, *outcomes),
    }
    details = bunch.details
    credit = f"OpenML and the dataset's donors (licence: {details.get('licence', 'not stated')})"
    return Fetched(details["name"], bunch.frame, source.model_copy(update=update), origin, credit)
