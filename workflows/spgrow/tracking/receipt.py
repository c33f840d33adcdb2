"""What MLflow is known to hold of a study. MLflow's own list of runs can always restore it."""

import json
import sqlite3
from dataclasses import asdict, dataclass
from pathlib import Path

from spgrow.atomic import replacing
from spgrow.results.progress import counts
from spgrow.results.store import meta

_FILE = "tracking.json"


@dataclass(frozen=True)
class Receipt:
    experiment: str = ""  # its id and creation time, which tell one MLflow from another
    page: str = ""  # the study's address within the UI
    delivered: int = 0  # runs
    complete: str = ""  # the state of the store, if all of it was delivered
    error: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "Receipt":
        try:
            return cls(**json.loads((folder / _FILE).read_bytes()))
        except (FileNotFoundError, ValueError):
            return cls()

    def write(self, folder: Path) -> None:
        with replacing(folder / _FILE) as draft:
            draft.write_text(json.dumps(asdict(self)), encoding="utf-8")


def due(db: sqlite3.Connection) -> int:
    """How many runs a delivery makes of the store. An untracked study's summaries can be synced."""
    stored = counts(db)
    return stored.summaries + (stored.trials if meta(db, "study")["track"] == "all" else 0)


def waiting(db: sqlite3.Connection, receipt: Receipt) -> int:
    """How many runs, of trials and summaries, the store has that MLflow does not."""
    if meta(db, "study")["track"] == "none":
        return 0
    return max(0, due(db) - receipt.delivered)
