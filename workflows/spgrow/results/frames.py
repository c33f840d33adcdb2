"""A study's store as Polars frames."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from spgrow.errors import InputError
from spgrow.names import suggest
from spgrow.results.progress import progress
from spgrow.results.reader import from_blob, study_of, trials_of
from spgrow.results.store import meta, reading
from spgrow.spec import Study
from spgrow.spec.space import as_text, fixed
from spgrow.tasks.task import Task
from spgrow.trial.records import CURVE_COLUMNS, PREDICTION_COLUMNS, SCORE_COLUMNS, SearchKey

if TYPE_CHECKING:
    import optuna

_KEY = SearchKey._fields
_TEXT = "dataset model suite hash origin credit state reason proposal budget"
_WHOLE = "split trial seed step neurons parameters row rows features splits chosen"
_TYPES = dict.fromkeys(_TEXT.split(), pl.String) | dict.fromkeys(_WHOLE.split(), pl.Int64)
_RUN = (*_KEY, "seed")  # one retraining of a winner


@dataclass(frozen=True, eq=False)
class Frames:
    """Losses are in the target's own units. docs/python.md lists the frames' columns."""

    folder: Path
    study: Study = field(repr=False)
    finished: bool
    versions: dict[str, str] = field(repr=False)
    skipped: dict[str, str] = field(repr=False)
    datasets: pl.DataFrame = field(repr=False)
    trials: pl.DataFrame = field(repr=False)
    curves: pl.DataFrame = field(repr=False)
    winners: pl.DataFrame = field(repr=False)
    scores: pl.DataFrame = field(repr=False)
    budget_scores: pl.DataFrame = field(repr=False)
    winner_curves: pl.DataFrame = field(repr=False)
    predictions: pl.DataFrame = field(repr=False)

    @classmethod
    def read(cls, folder: Path) -> Self:
        with reading(folder) as db:
            study = study_of(db)
            task = study.scoring
            scored = (*SCORE_COLUMNS, *(f"test_{metric}" for metric in task.metrics))
            curves = _unpack(db, "trials", "curve", (*_KEY, "trial"), CURVE_COLUMNS)
            winner_curves = _unpack(db, "winners", "curves", _KEY, scored)
            winners = _frame(
                db,
                "SELECT dataset, split, model, trial, neurons AS chosen, capped, reason"
                " FROM winners ORDER BY dataset, split, model",
            ).cast({"capped": pl.Boolean})
            retrained = winner_curves.join(winners, on=_KEY, maintain_order="left")
            scores = _scores(retrained)
            rescores = _unpack(db, "rescores", "scores", (*_KEY, "budget", "trial"), scored)
            baselines = _unpack(db, "baselines", "scores", _KEY, scored)
            tested = [name for name in scored if name.startswith("test_")]
            shown = [*_RUN, "trial", "neurons", "parameters", "train_loss", *tested, "seconds"]
            every = pl.concat([scores, baselines], how="diagonal").sort(_RUN)
            by_budget = _budget_scores(study, retrained, scores, rescores)
            datasets = _frame(db, "SELECT * FROM datasets ORDER BY rowid")
            return cls(
                folder=folder,
                study=study,
                finished=progress(db).finished,
                versions=meta(db, "versions"),
                skipped=meta(db, "skipped"),
                datasets=datasets.cast({"series": pl.Boolean}),
                trials=_trials(db, study, curves),
                curves=_named(curves.drop("seconds"), task),
                winners=winners.select(*_KEY, "trial", "reason"),
                scores=_named(every.select(*shown, "capped"), task),
                budget_scores=_named(by_budget.select("budget", *shown), task),
                winner_curves=_named(winner_curves, task),
                predictions=_unpack(db, "winners", "predictions", _KEY, PREDICTION_COLUMNS),
            )

    @property
    def task(self) -> Task:
        return self.study.scoring

    @property
    def name(self) -> str:
        return self.study.name

    def optuna_study(
        self, dataset: str, split: int, model: str, storage: Any = None
    ) -> "optuna.Study":
        """One search as an Optuna study, in memory or in an Optuna `storage`."""
        from spgrow.search.export import optuna_study

        for kind, name, known in [
            ("dataset", dataset, self.datasets["dataset"].to_list()),
            ("model", model, self.study.models),
        ]:
            if name not in known:
                raise InputError(f"The study has no {kind} {name!r}. {suggest(name, known)}")
        splits = self.datasets.filter(dataset=dataset)["splits"].item()
        if not 0 <= split < splits:
            raise InputError(f"The splits of {dataset!r} are numbered 0 to {splits - 1}.")
        key = SearchKey(dataset, split, model)
        with reading(self.folder) as db:
            return optuna_study(self.study, key, trials_of(db, key), storage)

    def export_to_optuna(self, url: str) -> int:
        """Copy every search to the Optuna storage at a database URL. Returns how many there are."""
        from spgrow.search.export import open_storage

        storage, searches = open_storage(url), self.trials.select(_KEY).unique(maintain_order=True)
        for dataset, split, model in searches.iter_rows():
            self.optuna_study(dataset, split, model, storage)
        return searches.height


def _frame(db: sqlite3.Connection, query: str) -> pl.DataFrame:
    cursor = db.execute(query)
    return _typed(cursor.fetchall(), [column[0] for column in cursor.description])


def _typed(rows: Sequence[tuple[Any, ...]], columns: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(
        rows, {name: _TYPES.get(name, pl.Float64) for name in columns}, orient="row"
    )


def _unpack(
    db: sqlite3.Connection, table: str, blob: str, key: tuple[str, ...], columns: tuple[str, ...]
) -> pl.DataFrame:
    """The rows of every array in a column of BLOBs, beside their keys. It has `columns` or more."""
    names = ", ".join(key)
    query = f"SELECT {blob}_columns, {blob}, {names} FROM {table} WHERE length({blob}) ORDER BY "
    parts = [_typed([], [*key, *columns])]
    for stored, group in groupby(db.execute(query + names), lambda row: row[0]):
        _, blobs, *keys = zip(*group, strict=True)
        values = from_blob(stored, b"".join(blobs))
        lengths = [len(each) // values.itemsize for each in blobs]
        frame = _typed(list(zip(*keys, strict=True)), key)[np.repeat(range(len(blobs)), lengths)]
        parts.append(frame.with_columns(_series(name, values[name]) for name in stored.split(",")))
    return pl.concat(parts, how="diagonal")


def _series(name: str, values: Any) -> pl.Series:
    return pl.Series(name, values, nan_to_null=True).cast(_TYPES.get(name, pl.Float64))


def _named(frame: pl.DataFrame, task: Task) -> pl.DataFrame:
    names = {f"{part}_loss": task.column(part) for part in ("train", "val", "test")}
    return frame.rename(names, strict=False)


def _trials(db: sqlite3.Connection, study: Study, curves: pl.DataFrame) -> pl.DataFrame:
    stored = _frame(
        db,
        "SELECT dataset, split, model, trial, state, value, step, seconds, reason, proposal"
        " FROM trials ORDER BY dataset, split, model, trial",
    )
    point = [*_KEY, "trial", "step"]
    sizes = curves.select(*point, "neurons", "parameters")
    trials = stored.join(sizes, on=point, how="left", maintain_order="left").select(
        *_KEY, "trial", "state", "value", "step", "neurons", "parameters", "seconds", "reason"
    )
    constants = {model: fixed(study.space(model)) for model in study.models}
    settings: list[Mapping[str, Any]] = [
        constants[model] | json.loads(proposal)
        for model, proposal in stored.select("model", "proposal").iter_rows()
    ]
    names = dict.fromkeys(name for space in study.spaces.values() for name in space)
    return trials.with_columns(
        # An estimator's keyword may be called as one of our columns is, and take text or numbers.
        pl.Series(
            f"setting_{name}" if name in trials.columns else name,
            [as_text(row.get(name)) for row in settings],
            strict=False,
        )
        for name in names
    )


def _scores(retrained: pl.DataFrame) -> pl.DataFrame:
    """As `Winner.scores`, for all winners at once."""
    within = pl.col("chosen").is_null() | (pl.col("neurons") <= pl.col("chosen"))
    return retrained.filter(within).unique(_RUN, keep="last", maintain_order=True)


def _budget_scores(
    study: Study, retrained: pl.DataFrame, scores: pl.DataFrame, rescores: pl.DataFrame
) -> pl.DataFrame:
    """At the budget of size that the study is not tuned at, a search with no trial within it
    has its winner at the size that validates best."""
    other = "neurons" if study.budget == "parameters" else "parameters"
    sized = [model for model in study.models if other in study.learner(model).costs]
    # Winners' curves end at equal parameters, so only neurons need a limit.
    within = retrained.filter(pl.col("model").is_in(sized))
    if other == "neurons":
        most = {model: study.spaces[model]["max_neurons"] for model in sized}
        limit = pl.col("model").replace_strict(most, default=0, return_dtype=pl.Int64)
        within = within.filter(pl.col("neurons") <= limit)
    guide = "train_loss" if study.goal == "fit" else "val_loss"
    resized = (
        within.join(rescores.filter(budget=other), on=_KEY, how="anti")
        .sort(*_RUN, guide, "neurons", nulls_last=True)
        .unique(_RUN, keep="first", maintain_order=True)
    )
    parts = [
        scores.filter(pl.col("model").is_in(sized)).with_columns(budget=pl.lit(study.budget)),
        resized.with_columns(budget=pl.lit(other)),
        rescores,
    ]
    return pl.concat(parts, how="diagonal").sort("budget", *_RUN)
