"""How far a study has got, read from its store alone."""

import sqlite3
from dataclasses import dataclass

from spgrow.results.store import meta

_RECENT_TRIALS = 500


@dataclass(frozen=True)
class Progress:
    name: str
    trials: int
    trials_done: int
    searches: int
    searches_done: int
    failures: dict[str, int]  # trials by reason, the commonest first
    seconds_left: float | None  # at the pace of the latest trials

    @property
    def finished(self) -> bool:
        return self.searches_done == self.searches


def progress(db: sqlite3.Connection) -> Progress:
    study = meta(db, "study")
    splits, done, searches_done = db.execute(
        "SELECT (SELECT sum(splits) FROM datasets), (SELECT count(*) FROM trials),"
        " (SELECT count(*) FROM winners)"
    ).fetchone()
    searches = splits * len(study["models"])
    trials = searches * study["trials"]
    failures = db.execute(
        "SELECT reason, count(*) FROM trials WHERE state = 'failed' GROUP BY 1 ORDER BY 2 DESC, 1"
    )
    recent, span = db.execute(
        "SELECT count(*), max(started + seconds) - min(started) FROM trials"
        " WHERE id > ? AND started >= ?",
        [done - _RECENT_TRIALS, meta(db, "resumed")],
    ).fetchone()
    left = (trials - done) * span / recent if recent else None
    return Progress(study["name"], trials, done, searches, searches_done, dict(failures), left)


def duration(seconds: float) -> str:
    for unit, length in (("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
