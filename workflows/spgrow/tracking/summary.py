"""The run that sums up one model on one dataset."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Self

import numpy as np

from spgrow.names import file_name, seed_for
from spgrow.results import reader
from spgrow.results.reader import StoredWinner
from spgrow.tracking import runs
from spgrow.tracking.backend import Content, Curve, DatasetInput, Files, LoggedModel, milliseconds
from spgrow.tracking.experiment import Heading
from spgrow.tracking.model_files import model_files
from spgrow.tracking.outline import Outline
from spgrow.tracking.tags import NOTE_TAG, SUMMARY_TAG
from spgrow.trial.records import COSTS, Baseline, Points, SearchKey, Trial

_LAYOUT = 2  # raise it when a summary's content changes, and stored studies get theirs anew
_SPLITS_DRAWN = 20  # each is a metric of its own
_LONGEST_DATASET_NAME = 500


def heading(outline: Outline, dataset: str, model: str, started: int) -> Heading:
    tags = runs.common_tags(outline, "summary", dataset, model) | {SUMMARY_TAG: file_name(dataset)}
    return Heading(runs.summary_key(dataset, model), f"{model} on {dataset}", tags, started)


@dataclass(frozen=True)
class Summary:
    outline: Outline
    dataset: str
    model: str
    splits: Sequence[StoredWinner]
    trials: Mapping[tuple[int, int], Trial]  # by split and number
    baselines: Sequence[Baseline]  # of every split

    @classmethod
    def read(cls, db: sqlite3.Connection, outline: Outline, dataset: str, model: str) -> Self:
        splits = reader.winners_of(db, dataset, model)
        trials = {
            (split.key.split, trial.number): trial
            for split in splits
            for trial in reader.trials_of(db, split.key)
        }
        return cls(outline, dataset, model, splits, trials, reader.baselines_of(db, dataset))

    @property
    def heading(self) -> Heading:
        first = min((trial.started for trial in self.trials.values()), default=self._finished)
        started = milliseconds(first)
        baselines = sorted({baseline.name for baseline in self.baselines})
        version = seed_for(_LAYOUT, self.outline.study.track, repr(self._finished), *baselines)
        own = heading(self.outline, self.dataset, self.model, started)
        return own._replace(version=f"{version:08x}")

    @property
    def winning_trials(self) -> list[tuple[SearchKey, Trial]]:
        return [
            (split.key, self.trials[split.key.split, number])
            for split in self.splits
            if (number := split.winner.trial) is not None
        ]

    @cached_property
    def scores(self) -> dict[str, float]:
        """The winners' means over splits and seeds, by metric."""
        return self._means("winner", [split.winner.scores for split in self._scored])

    @property
    def reason(self) -> str | None:
        """Why there is no score."""
        reasons = Counter(split.winner.reason or "it has no winner" for split in self.splits)
        return None if self._scored else reasons.most_common(1)[0][0]

    @property
    def saved_model(self) -> bytes | None:
        return self.splits[-1].winner.saved_model

    def content(self, run_id: str, note: str, files: Files) -> Content:
        params, tags, model = {}, {NOTE_TAG: note}, None
        if winning := self.winning_trials:
            key, trial = winning[-1]
            params = self.outline.params(self.model, trial.proposal)
            params["settings_of_split"] = str(key.split)
        if self.reason:
            tags["reason"] = self.reason[: runs.LONGEST_TAG]
        if self.saved_model:
            named = params | {"dataset": self.dataset, "model": self.model}
            folder = partial(model_files, self.saved_model, run_id)
            model = LoggedModel(named, frozenset(self.scores), folder)
        scores = self.scores | self._baseline_scores()
        return Content(
            ended=milliseconds(self._finished),
            params=params,
            curves=[*self._curves(), *(Curve(name, [0], [v]) for name, v in scores.items())],
            failed=not self._scored,
            tags=tags,
            files=files,
            dataset=self._input(),
            model=model,
        )

    @property
    def _finished(self) -> float:
        return max(split.finished for split in self.splits)

    @property
    def _scored(self) -> list[StoredWinner]:
        return [split for split in self.splits if len(split.winner.curves)]

    def _curves(self) -> Iterator[Curve]:
        """Splits choose their own schedules, so each has its own curve beside their mean."""
        outline, scored = self.outline, self._scored
        if not scored or "neurons" not in outline.study.learner(self.model).costs:
            return
        curves = [split.winner.curves for split in scored]
        for column in _score_columns(curves[0]):
            yield mean_curve(f"by_neurons/{outline.metric(column)}", curves, column)
        column = f"{outline.parts[0]}_loss"
        for split in scored[:_SPLITS_DRAWN] if len(self.splits) > 1 else ():
            yield mean_curve(outline.split_curve(split.key.split), [split.winner.curves], column)

    def _baseline_scores(self) -> dict[str, float]:
        scores: dict[str, float] = {}
        for name in dict.fromkeys(baseline.name for baseline in self.baselines):
            rows = [baseline.scores for baseline in self.baselines if baseline.name == name]
            scores |= self._means(name, [each[_score_columns(each)] for each in rows])
        return scores

    def _means(self, prefix: str, parts: Sequence[Points]) -> dict[str, float]:
        means = {}
        for column in (parts[0].dtype.names or ()) if parts else ():
            values = np.concatenate([part[column] for part in parts])
            values = values[~np.isnan(values)]
            if column != "seed" and len(values):
                means[f"{prefix}_{self.outline.metric(column)}"] = float(values.mean())
        return means

    def _input(self) -> DatasetInput:
        row = self.outline.datasets[self.dataset]
        source = json.dumps({"origin": row.origin})
        return DatasetInput(self.dataset[:_LONGEST_DATASET_NAME], row.hash[:32], source)


def mean_curve(name: str, curves: Sequence[Points], column: str) -> Curve:
    """Over every seed of the curves, at only those numbers of neurons that all of them reached."""
    seeds = [curve[curve["seed"] == seed] for curve in curves for seed in np.unique(curve["seed"])]
    shared = reduce(np.intersect1d, [seed["neurons"] for seed in seeds])
    values = [seed[column][np.searchsorted(seed["neurons"], shared)] for seed in seeds]
    return runs.curve(name, shared, np.mean(values, axis=0))


def _score_columns(points: Points) -> list[str]:
    return [name for name in points.dtype.names or () if name not in ("seed", *COSTS)]
