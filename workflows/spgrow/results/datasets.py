"""A study's datasets: how each is split, and what the store records of it."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from spgrow.data.copies import copied_share
from spgrow.data.dataset import Dataset
from spgrow.data.splits import Split, splits
from spgrow.errors import InputError
from spgrow.names import seed_for
from spgrow.results.reader import DatasetRow
from spgrow.spec import Study

_SPLITS_LOOKED_AT = 20  # enough for a mean share


def target_of(datasets: Sequence[Dataset]) -> str:
    """Whether the targets are for "regression" or "classification". A study has one task."""
    examples = {dataset.task: dataset.name for dataset in reversed(datasets)}
    if len(examples) > 1:
        raise InputError(
            f"{examples['classification']} has classes and {examples['regression']} a number to"
            " predict, but a study has one task. Make a study of each, or set `task`."
        )
    return datasets[0].task


def splits_of(study: Study, dataset: Dataset) -> Sequence[Split]:
    if study.goal == "fit":
        return [Split(np.arange(dataset.rows), np.arange(0))]
    return splits(dataset, study.splits, seed_for(study.seed, dataset.name))


def describe(study: Study, dataset: Dataset) -> DatasetRow:
    every = splits_of(study, dataset)
    some = range(min(len(every), _SPLITS_LOOKED_AT))
    copied = None
    if dataset.standard_splits and study.goal != "fit":  # ours keep copies together
        copied = fmean(copied_share(dataset, every[number]) for number in some)
    return DatasetRow(
        dataset=dataset.name,
        suite=dataset.suite,
        rows=dataset.rows,
        features=dataset.features,
        series=dataset.is_series,
        splits=len(every),
        test_share=fmean(len(s.test) / len(s.train) for s in map(every.__getitem__, some)),
        target_ratio=dataset.target_ratio,
        hash=dataset.hash,
        origin=dataset.origin,
        credit=dataset.credit,
        copied_share=copied,
    )
