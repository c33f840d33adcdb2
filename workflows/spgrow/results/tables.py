"""A study's store as Polars frames."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from spgrow.errors import InputError
from spgrow.names import suggest
from spgrow.results.progress import progress
from spgrow.results.rows import from_blob, trials_of
from spgrow.results.store import meta, reading
from spgrow.spec import Study
from spgrow.spec.space import as_text, fixed
from spgrow.trial.records import CURVE_COLUMNS, PREDICTION_COLUMNS, WINNER_COLUMNS, SearchKey

if TYPE_CHECKING:
    import optuna

_KEY = SearchKey._fields
_TEXT = ("dataset", "model", "suite", "hash", "origin", "credit", "state", "reason", "proposal")
_WHOLE = ("split", "trial", "seed", "neurons", "parameters", "row", "rows", "features", "splits")
_TYPES = dict.fromkeys(_TEXT, pl.String) | dict.fromkeys(_WHOLE, pl.Int64)
_SCORE_COLUMNS = (*_KEY, "seed", "trial", "neurons", "parameters", "train_mse", "test_mse")


@dataclass(frozen=True, eq=False)
class Results:
    """Errors are in the target's own units. docs/python.md lists the frames' columns."""

    folder: Path
    study: Study = field(repr=False)
    finished: bool
    versions: dict[str, str] = field(repr=False)
    skipped: dict[str, str] = field(repr=False)
    datasets: pl.DataFrame = field(repr=False)
    trials: pl.DataFrame = field(repr=False)
    curves: pl.DataFrame = field(repr=False)
    scores: pl.DataFrame = field(repr=False)
    winner_curves: pl.DataFrame = field(repr=False)
    predictions: pl.DataFrame = field(repr=False)

    @classmethod
    def read(cls, folder: Path) -> "Results":
        with reading(folder) as db:
            study = Study.model_validate(meta(db, "study"))
            datasets = _frame(db, "SELECT * FROM datasets ORDER BY rowid")
            winner_curves = _unpack(db, "winners", "curves", _KEY, WINNER_COLUMNS)
            predictions = _unpack(db, "winners", "predictions", _KEY, PREDICTION_COLUMNS)
            return cls(
                folder=folder,
                study=study,
                finished=progress(db).finished,
                versions=meta(db, "versions"),
                skipped=meta(db, "skipped"),
                datasets=datasets.cast({"series": pl.Boolean}),
                trials=_trials(db, study),
                curves=_unpack(db, "trials", "curve", (*_KEY, "trial"), CURVE_COLUMNS),
                scores=_scores(db, winner_curves),
                winner_curves=winner_curves,
                predictions=predictions,
            )

    @property
    def name(self) -> str:
        return self.study.name

    @property
    def verdict(self) -> dict[str, Any]:
        """The contents of verdict.json, as the last `spgrow run` or `spgrow compare` left it."""
        return dict(json.loads((self.folder / "verdict.json").read_text(encoding="utf-8")))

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
    """The rows of every array in a column of BLOBs, each beside its key."""
    names = ", ".join(key)
    rows = db.execute(f"SELECT {names}, {blob} FROM {table} ORDER BY {names}").fetchall()
    values = from_blob(b"".join(row[-1] for row in rows), columns)
    lengths = np.array([len(row[-1]) for row in rows], dtype=int) // (8 * len(columns))
    keys = _typed([row[:-1] for row in rows], key)[np.repeat(np.arange(len(rows)), lengths)]
    return keys.with_columns(
        pl.Series(name, values[:, at], nan_to_null=True).cast(_TYPES.get(name, pl.Float64))
        for at, name in enumerate(columns)
    )


def _trials(db: sqlite3.Connection, study: Study) -> pl.DataFrame:
    trials = _frame(
        db,
        "SELECT dataset, split, model, trial, state, value, neurons, seconds, reason, proposal"
        " FROM trials ORDER BY dataset, split, model, trial",
    )
    constants = {model: fixed(study.space(model)) for model in study.models}
    settings: list[Mapping[str, Any]] = [
        constants[model] | json.loads(proposal)
        for model, proposal in trials.select("model", "proposal").iter_rows()
    ]
    names = dict.fromkeys(name for space in study.spaces.values() for name in space)
    return trials.drop("proposal").with_columns(
        pl.Series(name, [as_text(row.get(name)) for row in settings]) for name in names
    )


def _scores(db: sqlite3.Connection, winner_curves: pl.DataFrame) -> pl.DataFrame:
    chosen = _frame(db, "SELECT dataset, split, model, trial, neurons AS width FROM winners")
    winners = (
        winner_curves.join(chosen, on=_KEY, maintain_order="left")
        .filter(pl.col("neurons") <= pl.col("width"))  # a target_mse may stop a seed short of it
        .unique([*_KEY, "seed"], keep="last", maintain_order=True)
        .select(*_SCORE_COLUMNS, "seconds")
    )
    baselines = _frame(db, "SELECT *, 0 AS seed, 0 AS neurons FROM baselines")
    return pl.concat([winners, baselines], how="diagonal").sort(*_KEY, "seed")
