"""What a running study shows in the terminal."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING

from rich import progress as bars
from rich.console import Console

from spgrow.data.loading import Loaded
from spgrow.results.progress import Progress, duration
from spgrow.results.store import reading
from spgrow.spec import Study
from spgrow.tracking.destination import is_databricks, is_server, local_uri, without_secrets
from spgrow.tracking.receipt import Receipt, due, waiting

if TYPE_CHECKING:
    from spgrow.comparison.evidence import Verdict
    from spgrow.results.frames import Frames

_NOTES_SHOWN = 10
_SECONDS_PER_LINE = 10  # where output is piped, a bar cannot be redrawn
_SECONDS_PER_ESTIMATE = 2

Estimate = Callable[[], float | None]


class Display:
    def __init__(self, console: Console) -> None:
        self._console = console

    def loaded(self, study: Study, loaded: Loaded) -> None:
        for model in study.models:
            if study.code(model) is not None and (
                understood := study.learner(model).describe(study.loaded_settings(model))
            ):
                self._say(f"{model}: {understood}")
        notes = [f"{d.name}: {note}" for d in loaded.datasets for note in d.notes]
        notes += [f"{dataset.name} is skipped: {dataset.reason}" for dataset in loaded.skipped]
        if len(notes) > _NOTES_SHOWN:
            notes[_NOTES_SHOWN:] = [f"... and {len(notes) - _NOTES_SHOWN:,} more such notes"]
        for note in notes:
            self._say(note)

    def starting(self, start: Progress) -> None:
        if start.trials_done:
            self._say(f"Going on from {start.trials_done:,} stored trials of {start.trials:,}.")
        else:
            self._say(f"Starting {start.trials:,} trials in {start.searches:,} searches.")

    def training(self, start: Progress, steps: Iterator[int], seconds_left: Estimate) -> None:
        """`steps` trains, and yields the number of trials that it has just stored."""
        with self._bar("Trials", start.trials, start.trials_done, seconds_left) as update:
            done = start.trials_done
            for stored in steps:
                done += stored
                update(done)

    def delivering(self, folder: Path, steps: Iterator[None]) -> None:
        with reading(folder) as db:
            total = due(db)
        with self._bar("Runs in MLflow", total, Receipt.read(folder).delivered) as update:
            for _ in steps:
                update(Receipt.read(folder).delivered)

    def verdict(self, verdict: Verdict) -> None:
        from spgrow.comparison.terminal import show

        show(verdict, self._console)

    def outcome(self, results: Frames, tracking_uri: str) -> None:
        folder, receipt = results.folder, Receipt.read(results.folder)
        self._say(f"\nReport:  {folder / 'report.html'}")
        self._say(f"Figure:  {folder / 'figures' / 'curves.png'}")
        self._say(f"Tables:  {folder / '{trials,curves,scores}.parquet'}")
        if results.study.track == "none":
            return
        local = tracking_uri == local_uri(folder.parent)
        if receipt.error:
            with reading(folder) as db:
                count = waiting(db, receipt)
            # A URI is not repeated, as it may hold a password.
            command = f"spgrow sync {quote(str(folder))}{'' if local else ' --tracking-uri URI'}"
            self._say(f"MLflow:  {count:,} runs are waiting ({receipt.error}).")
            self._say(f"         Deliver them with: {command}")
        elif local:
            self._say(f"MLflow:  spgrow ui {quote(str(folder))}")
        elif is_databricks(tracking_uri):
            self._say("MLflow:  the runs are among your Databricks workspace's experiments.")
        elif is_server(tracking_uri):
            self._say(f"MLflow:  {without_secrets(tracking_uri).rstrip('/')}/{receipt.page}")

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        with self._console.status(title):
            yield

    @contextmanager
    def _bar(
        self, title: str, total: int, start: int, seconds_left: Estimate | None = None
    ) -> Iterator[Callable[[int], None]]:
        """Without `seconds_left`, every step is taken to last as long."""
        columns = (
            title,
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            "elapsed{task.fields[left]}",
        )
        drawn = self._console.is_interactive
        bar = bars.Progress(
            *columns, console=self._console, refresh_per_second=4, transient=True, disable=not drawn
        )
        task = bar.add_task(title, total=total, completed=start, left="")
        next_line = time.monotonic()

        def update(done: int) -> None:
            nonlocal next_line
            bar.update(task, completed=done)
            if done == start or time.monotonic() < next_line:
                return
            seconds = seconds_left() if seconds_left else bar.tasks[0].time_remaining
            left = f", about {duration(seconds)} left" if seconds else ""
            bar.update(task, left=left)
            if not drawn:
                self._say(f"{title}: {done:,} of {total:,}{left}")
            next_line = time.monotonic() + (_SECONDS_PER_ESTIMATE if drawn else _SECONDS_PER_LINE)

        with bar:
            yield update

    def _say(self, text: str) -> None:
        self._console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)
