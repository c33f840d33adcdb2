"""Walks a study's store and gives MLflow what it lacks."""

import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mlflow.entities import Dataset, DatasetInput

from spgrow.names import file_name, seed_for
from spgrow.results.rows import TRIAL_COLUMNS, trial_from_row
from spgrow.results.store import meta, reading
from spgrow.spec import Study
from spgrow.spec.space import fixed
from spgrow.tracking import pages, runs
from spgrow.tracking.destination import is_server
from spgrow.tracking.experiment import Content, Experiment, Heading, Known
from spgrow.tracking.receipt import Receipt
from spgrow.trial.records import SearchKey, Trial

_BATCH = 32
_SERVER_WRITERS = 8  # SQLite takes one writer at a time


class Delivery:
    """After any error, start a new one: it finds out what the last one got done."""

    def __init__(self, folder: Path, uri: str) -> None:
        self._folder = folder = folder.resolve()
        with reading(folder) as db:
            self._study = study = Study.model_validate(meta(db, "study"))
            self._datasets = [
                name for (name,) in db.execute("SELECT dataset FROM datasets ORDER BY rowid")
            ]
            study_id = meta(db, "id")
        self._shared = {model: fixed(study.space(model)) for model in study.models}
        self._basis = study.winner_basis
        self._experiment = Experiment(uri, folder.parent, study.name, study_id)
        self._writers = ThreadPoolExecutor(_SERVER_WRITERS if is_server(uri) else 1)
        self._last_trial = self._last_winner = self._delivered = 0
        self._reconciled = False

    def catch_up(self) -> bool:
        """Deliver a batch of what is new in the store, and tell whether there was any."""
        if not self._reconciled:
            if self._is_complete() and not self._experiment.restored:
                return False
            self._experiment.reconcile()
            self._save_views(self._datasets[:1])
            self._reconciled = True
            self._write_receipt("")
        # Summaries go first: they are what people look at, and they would wait behind every trial.
        found = self._summaries() + (self._trials() if self._study.track != "winners" else 0)
        if found:
            self._write_receipt("")
        return found > 0

    def finish(self) -> None:
        while self.catch_up():
            pass
        if self._reconciled:
            self._report()
            self._write_receipt(self._state())

    def _trials(self) -> int:
        query = f"SELECT id, {TRIAL_COLUMNS} FROM trials WHERE id > ? ORDER BY id LIMIT {_BATCH}"
        with reading(self._folder) as db:
            rows = db.execute(query, [self._last_trial]).fetchall()
        trials = [trial_from_row(row[1:]) for row in rows]
        parents = [self._open_summary(key.dataset, key.model, t.started) for key, t in trials]
        list(self._writers.map(self._trial, trials, parents))
        self._last_trial = rows[-1][0] if rows else self._last_trial
        self._delivered += len(rows)
        return len(rows)

    def _trial(self, record: tuple[SearchKey, Trial], parent: Known) -> None:
        key, trial = record
        run = self._experiment.open(runs.trial_heading(key, trial, parent.run_id))
        if not run.ended:
            content = runs.trial_content(trial, self._shared[key.model], self._study.goal)
            self._experiment.end(run, content)

    def _summaries(self) -> int:
        """Those whose last split has just been concluded."""
        query = (
            "SELECT id, dataset, model, finished, hash, origin, splits = ("
            " SELECT count(*) FROM winners AS other WHERE other.id <= this.id"
            " AND other.dataset = this.dataset AND other.model = this.model"
            ") FROM winners AS this JOIN datasets USING (dataset)"
            f" WHERE id > ? ORDER BY id LIMIT {_BATCH}"
        )
        with reading(self._folder) as db:
            rows = db.execute(query, [self._last_winner]).fetchall()
        for self._last_winner, dataset, model, finished, digest, origin, last in rows:
            if last and not (run := self._open_summary(dataset, model, finished)).ended:
                source = Dataset(
                    dataset[:500], digest[:32], "spgrow", json.dumps({"origin": origin})
                )
                self._end_summary(run, dataset, model, source)
            self._delivered += last
        return len(rows)

    def _open_summary(self, dataset: str, model: str, started: float) -> Known:
        return self._experiment.open(runs.summary_heading(dataset, model, self._basis, started))

    def _end_summary(self, run: Known, dataset: str, model: str, source: Dataset) -> None:
        with reading(self._folder) as db:
            summary = runs.summary(db, dataset, model, self._shared[model])
        self._experiment.client.log_inputs(run.run_id, [DatasetInput(source)])
        if summary.saved_model:
            self._log_model(run, summary.saved_model)
        self._experiment.end(run, summary.content)

    def _log_model(self, run: Known, saved_model: bytes) -> None:
        from mlflow.pyfunc import save_model

        with tempfile.TemporaryDirectory() as scratch:
            weights, model = Path(scratch, "model.safetensors"), Path(scratch, "model")
            weights.write_bytes(saved_model)
            # Inferring the requirements takes seconds, and would have pip look for spgrow by name.
            save_model(model, "spgrow.model.pyfunc", weights, pip_requirements=[])
            self._experiment.client.log_artifacts(run.run_id, str(model), "model")

    def _report(self) -> None:
        folder, experiment = self._folder, self._experiment
        if not (folder / "verdict.json").exists():
            return
        name, now = f"{self._study.name}: report", time.time()
        run = experiment.open(Heading("report", name, {"role": "report"}, now, self._state()))
        if run.ended:
            return
        for dataset in self._datasets:
            figure = folder / "figures" / "datasets" / f"{file_name(dataset)}.png"
            for model in self._study.models if figure.exists() else ():
                if summary := experiment.known.get(runs.summary_key(dataset, model)):
                    experiment.client.log_artifact(summary.run_id, figure)
        for artifact in ("report.html", "verdict.json", "scores.parquet", "figures/curves.png"):
            if (folder / artifact).exists():
                experiment.client.log_artifact(run.run_id, folder / artifact)
        self._save_views(self._datasets[: pages.MOST_VIEWS])
        sentence = json.loads((folder / "verdict.json").read_bytes())["sentence"]
        note = pages.note(experiment.id, run.run_id, sentence)
        experiment.client.set_experiment_tag(experiment.id, pages.NOTE_TAG, note)
        experiment.end(run, Content(now))

    def _save_views(self, datasets: list[str]) -> None:
        experiment = self._experiment
        views: dict[int | str, str] = {pages.ALL_RUNS: pages.all_runs(experiment.study_id)}
        for number, dataset in enumerate(datasets):
            views[number] = pages.view(experiment.study_id, dataset, self._study.goal)
        for key, view in views.items():
            experiment.client.set_experiment_tag(experiment.id, pages.view_tag(key), view)

    def _state(self) -> str:
        query = "SELECT (SELECT count(*) FROM trials), (SELECT count(*) FROM winners)"
        with reading(self._folder) as db:
            trials, winners = db.execute(query).fetchone()
        verdict = self._folder / "verdict.json"
        reported = verdict.read_text(encoding="utf-8") if verdict.exists() else ""
        state = self._experiment.study_id, self._basis, self._study.track, trials, winners, reported
        return f"{seed_for(*state):08x}"

    def _is_complete(self) -> bool:
        """Listing a huge experiment takes minutes, which a study with nothing new is spared."""
        receipt = Receipt.read(self._folder)
        return (receipt.experiment, receipt.complete) == (self._experiment.identity, self._state())

    def _write_receipt(self, complete: str) -> None:
        experiment = self._experiment
        receipt = Receipt(experiment.identity, pages.page(experiment.id), self._delivered, complete)
        receipt.write(self._folder)
