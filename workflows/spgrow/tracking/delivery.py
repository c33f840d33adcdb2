"""Walks a study's store and gives MLflow what it lacks."""

from collections.abc import Sequence
from pathlib import Path

from spgrow.names import seed_for
from spgrow.results import reader
from spgrow.results.store import reading
from spgrow.tracking import bulk, local, notes, runs, summary
from spgrow.tracking.backend import Backend, Known, milliseconds
from spgrow.tracking.client import ClientBackend
from spgrow.tracking.destination import artifacts_of, local_uri, without_secrets
from spgrow.tracking.experiment import Experiment, Heading
from spgrow.tracking.front import Front
from spgrow.tracking.outline import Outline
from spgrow.tracking.pages import SEARCH_TABLE
from spgrow.tracking.receipt import Receipt
from spgrow.tracking.summary import Summary
from spgrow.tracking.tags import NOTE_TAG
from spgrow.trial.records import SearchKey, Trial

_MOST_WINNERS = 200  # at a time: each is read with its predictions, and with its search


def open_backend(uri: str, out: Path, name: str) -> Backend:
    if uri == local_uri(out):
        local.prepare(out)
        if bulk.is_tested(out):
            return bulk.BulkBackend(out, name)
    return ClientBackend(uri, name, artifacts_of(out, name))


class Delivery:
    """After any error, start a new one: it finds out what the last one got done."""

    def __init__(self, folder: Path, uri: str) -> None:
        self._folder = folder = folder.resolve()
        self._uri = without_secrets(uri)
        self._outline = outline = Outline(folder)
        self._backend = open_backend(uri, folder.parent, outline.study.name)
        self._experiment = Experiment(self._backend, outline.study_id)
        # The id and the time of creation tell one MLflow from another.
        self._identity = f"{self._backend.id}@{self._backend.created}"
        self._winners_at_once = min(self._backend.batch, _MOST_WINNERS)
        self._front: Front | None = None
        self._last_trial = self._last_winner = self._delivered = 0

    def catch_up(self) -> bool:
        """Deliver a batch of what is new in the store, and tell whether more may be waiting."""
        if self._front is None:
            if self._is_complete() and not self._backend.restored:
                return False
            self._experiment.reconcile()
            self._front = Front(self._folder, self._outline, self._experiment)
            self._write_receipt(self._front)
        # Summaries go first: they are what people look at, and they would wait behind every trial.
        winners = self._summaries(self._front)
        trials = self._trials(self._front) if self._outline.logs_trials else 0
        self._front.refresh()
        if winners or trials:
            self._write_receipt(self._front)
        return winners == self._winners_at_once or trials == self._backend.batch

    def finish(self) -> None:
        while self.catch_up():
            pass
        if self._front:
            self._front.report()
            self._write_receipt(self._front, self._state())

    def _trials(self, front: Front) -> int:
        with reading(self._folder) as db:
            stored = reader.trials_after(db, self._last_trial, self._backend.batch)
        trials = [(each.key, each.trial) for each in stored]
        first = {(key.dataset, key.model): trial.started for key, trial in reversed(trials)}
        self._experiment.hold([self._parent(front, *of, first[of]) for of in first])
        self._deliver(trials, [self._heading(key, trial) for key, trial in trials])
        self._last_trial = stored[-1].id if stored else self._last_trial
        self._delivered += len(stored)
        return len(stored)

    def _parent(self, front: Front, dataset: str, model: str, started: float) -> Heading:
        heading = summary.heading(self._outline, dataset, model, milliseconds(started))
        note = notes.while_running(front.pages, dataset, model)
        return heading._replace(tags={**heading.tags, NOTE_TAG: note})

    def _heading(self, key: SearchKey, trial: Trial, *, won: bool = False) -> Heading:
        parent = self._experiment.known[runs.summary_key(key.dataset, key.model)]
        return runs.trial_heading(self._outline, key, trial, parent.run_id, won=won)

    def _deliver(
        self, trials: Sequence[tuple[SearchKey, Trial]], headings: Sequence[Heading]
    ) -> list[Known]:
        opened = self._experiment.open(headings)
        contents = [
            (run, runs.trial_content(self._outline, key.model, trial))
            for run, (key, trial) in zip(opened, trials, strict=True)
            if run.ended is None
        ]
        self._experiment.end(contents)
        return opened

    def _summaries(self, front: Front) -> int:
        """Those whose last split has just been concluded."""
        with reading(self._folder) as db:
            stored = reader.winners_after(db, self._last_winner, self._winners_at_once)
            keys = [notice.key for notice in stored if notice.is_last]
            due = [Summary.read(db, self._outline, key.dataset, key.model) for key in keys]
        opened = self._experiment.open([each.heading for each in due])

        won = [w for each in due for w in each.winning_trials] if self._outline.logs_trials else []
        winners = self._deliver(won, [self._heading(*each, won=True) for each in won])
        run_ids = {key: run.run_id for (key, _), run in zip(won, winners, strict=True)}

        contents = []
        for run, each in zip(opened, due, strict=True):
            front.show(each)
            if run.ended is None:
                note = notes.description(each, front.pages, run.run_id, run_ids, self._uri)
                files = {SEARCH_TABLE: notes.search_table(each)}
                contents.append((run, each.content(run.run_id, note, files)))
        self._experiment.end(contents)
        self._last_winner = stored[-1].id if stored else self._last_winner
        self._delivered += len(due)
        return len(stored)

    def _state(self) -> str:
        with reading(self._folder) as db:
            stored = reader.fingerprint(db)
        verdict, outline = self._folder / "verdict.json", self._outline
        reported = verdict.read_text(encoding="utf-8") if verdict.exists() else ""
        return f"{seed_for(outline.study_id, outline.study.track, stored, reported):08x}"

    def _is_complete(self) -> bool:
        """Listing a huge experiment takes minutes, which a study with nothing new is spared."""
        receipt = Receipt.read(self._folder)
        return (receipt.experiment, receipt.complete) == (self._identity, self._state())

    def _write_receipt(self, front: Front, complete: str = "") -> None:
        Receipt(self._identity, front.first_page, self._delivered, complete).write(self._folder)
