"""How far a study has got, read from its store alone."""

import sqlite3
from dataclasses import dataclass

from spgrow.results.store import meta

_RECENT_TRIALS = 500
# A trial's time goes with rows x (features + _MORE_FEATURES) + _MORE_CELLS, roughly.
_MORE_FEATURES = 10
_MORE_CELLS = 5000


@dataclass(frozen=True)
class Progress:
    name: str
    trials: int
    trials_done: int
    searches: int
    searches_done: int
    failures: dict[str, int]  # trials by reason, the commonest first
    seconds_left: float | None  # at the latest pace, allowing for the datasets' sizes

    @property
    def finished(self) -> bool:
        return self.searches_done == self.searches


@dataclass(frozen=True)
class Counts:
    trials: int
    winners: int
    summaries: int  # pairs of a dataset and a model whose every split has a winner


def counts(db: sqlite3.Connection) -> Counts:
    query = (
        "SELECT (SELECT count(*) FROM trials), (SELECT count(*) FROM winners), count(*) FROM ("
        " SELECT 1 FROM winners JOIN datasets USING (dataset) GROUP BY dataset, model"
        " HAVING count(*) = splits)"
    )
    return Counts(*db.execute(query).fetchone())


def progress(db: sqlite3.Connection) -> Progress:
    study, done = meta(db, "study"), counts(db)
    (splits,) = db.execute("SELECT sum(splits) FROM datasets").fetchone()
    searches = splits * len(study["models"])
    failures = db.execute(
        "SELECT reason, count(*) FROM trials WHERE state = 'failed' GROUP BY 1 ORDER BY 2 DESC, 1"
    )
    return Progress(
        name=study["name"],
        trials=searches * study["trials"],
        trials_done=done.trials,
        searches=searches,
        searches_done=done.winners,
        failures=dict(failures),
        seconds_left=_seconds_left(db, len(study["models"]) * study["trials"]),
    )


def duration(seconds: float) -> str:
    for unit, length in (("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"


def _seconds_left(db: sqlite3.Connection, trials_per_split: int) -> float | None:
    worked, span = db.execute(
        "SELECT sum(seconds), max(started + seconds) - min(started) FROM ("
        " SELECT started, seconds FROM trials ORDER BY id DESC LIMIT ?) WHERE started >= ?",
        [_RECENT_TRIALS, meta(db, "resumed")],
    ).fetchone()
    if not worked:
        return None
    datasets = db.execute(
        "SELECT rows * (features + ?) + ?, splits * ?, count(id), total(seconds)"
        " FROM datasets LEFT JOIN trials USING (dataset) GROUP BY dataset",
        [_MORE_FEATURES, _MORE_CELLS, trials_per_split],
    ).fetchall()
    spent = sum(seconds for *_, seconds in datasets)
    per_cell = spent / sum(cells * done for cells, _, done, _ in datasets)
    work_left = sum(
        (trials - done) * (seconds / done if done else cells * per_cell)
        for cells, trials, done, seconds in datasets
    )
    return float(work_left * span / worked)
