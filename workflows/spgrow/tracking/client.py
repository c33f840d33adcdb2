"""An experiment in any MLflow, reached through MLflow's own client."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from mlflow import MlflowClient, entities

from spgrow.names import file_name
from spgrow.tracking.backend import MODEL_NAME, Changes, Content, Files, Known, LoggedModel, NewRun
from spgrow.tracking.destination import is_databricks, is_server
from spgrow.tracking.tags import KEY_TAG, MARKS, STUDY_TAG

_ME = "/api/2.0/preview/scim/v2/Me"  # of Databricks
_SERVER_WRITERS = 8  # a database that is reached directly may take only one

Item = TypeVar("Item")
Result = TypeVar("Result")


class ClientBackend:
    batch = 32

    def __init__(self, uri: str, name: str, artifacts: Path) -> None:
        """`artifacts` is the folder for a new experiment's files, unless a server keeps them."""
        self._client = client = MlflowClient(uri)
        self._writers = _SERVER_WRITERS if is_server(uri) else 1
        name = experiment_name(uri, name)
        found = client.get_experiment_by_name(name)
        self.restored = found is not None and found.lifecycle_stage == "deleted"
        if found is None:
            location = None if is_server(uri) else artifacts.as_uri()
            found = client.get_experiment(client.create_experiment(name, location))
        elif self.restored:  # its name could never be used again
            client.restore_experiment(found.experiment_id)
        self.id: str = found.experiment_id
        self.created: int = found.creation_time or 0
        self.tags: Mapping[str, str] = found.tags

    def runs(self, study_id: str) -> Iterator[Known]:
        for run in runs_of(self._client, self.id, study_id):
            tags, info = run.data.tags, run.info
            ended = info.end_time if info.status in ("FINISHED", "FAILED") else None
            marks = {tag: tags[tag] for tag in MARKS if tag in tags}
            yield Known(tags[KEY_TAG], info.run_id, info.start_time, ended, marks)

    def create(self, runs: Sequence[NewRun]) -> list[str]:
        def create(run: NewRun) -> str:
            made = self._client.create_run(self.id, run.started, dict(run.tags), run.name)
            return str(made.info.run_id)

        return self._each(create, runs)

    def end(self, contents: Mapping[str, Content]) -> None:
        for run_id, content in contents.items():
            if used := content.dataset:  # in turn: two that name one new dataset would collide
                dataset = entities.Dataset(used.name, used.digest, used.source_type, used.source)
                self._client.log_inputs(run_id, [entities.DatasetInput(dataset)])
        self._each(lambda run_id: self._end(run_id, contents[run_id]), contents)

    def retag(self, changes: Mapping[str, Changes]) -> None:
        def retag(run_id: str) -> None:
            for tag, value in changes[run_id].items():
                if value is None:
                    self._client.delete_tag(run_id, tag)
                else:
                    self._client.set_tag(run_id, tag, value, synchronous=True)

        self._each(retag, changes)

    def delete(self, run_ids: Sequence[str]) -> None:
        def delete(run_id: str) -> None:
            for model_id in self._models_of(run_id):
                self._client.delete_logged_model(model_id)
            self._client.delete_run(run_id)

        self._each(delete, run_ids)

    def upload(self, run_id: str, files: Files) -> None:
        with _folder_of(files) as folder:
            self._client.log_artifacts(run_id, folder)

    def retag_experiment(self, changes: Changes) -> None:
        for tag, value in changes.items():
            if value is None:
                self._client.delete_experiment_tag(self.id, tag)
            else:
                self._client.set_experiment_tag(self.id, tag, value)

    def _end(self, run_id: str, content: Content) -> None:
        client, model_ids = self._client, {}
        if content.files:
            self.upload(run_id, content.files)
        if model := content.model:
            model_ids = dict.fromkeys(model.metrics, self._log_model(run_id, model))
        client.log_batch(
            run_id,
            metrics=[
                entities.Metric(name, value, content.ended, step, model_ids.get(name))
                for name, steps, values in content.curves
                for step, value in zip(steps, values, strict=True)
            ],
            params=[entities.Param(name, value) for name, value in content.params.items()],
            tags=[entities.RunTag(tag, value) for tag, value in content.tags.items()],
            synchronous=True,
        )
        client.set_terminated(run_id, content.status, content.ended)

    def _log_model(self, run_id: str, model: LoggedModel) -> str:
        """An earlier try may have created it, and even linked it to its run."""
        client = self._client
        if begun := self._models_of(run_id):
            model_id = begun[0]
        else:
            params = dict(model.params)
            model_id = client.create_logged_model(
                self.id, MODEL_NAME, run_id, None, params
            ).model_id
        with _folder_of(model.files(model_id)) as folder:
            client.log_model_artifacts(model_id, folder)
        client.finalize_logged_model(model_id, "READY")
        outputs = client.get_run(run_id).outputs if begun else None
        if not (outputs and outputs.model_outputs):
            client.log_outputs(run_id, [entities.LoggedModelOutput(model_id, 0)])
        return model_id

    def _models_of(self, run_id: str) -> list[str]:
        models = self._client.search_logged_models([self.id], f"source_run_id = '{run_id}'")
        return [model.model_id for model in models]

    def _each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        with ThreadPoolExecutor(self._writers) as writers:
            return list(writers.map(work, items))


def runs_of(client: MlflowClient, experiment_id: str, study_id: str) -> Iterator[entities.Run]:
    ours, token = f"tags.`{STUDY_TAG}` = '{study_id}'", None
    while True:
        page = client.search_runs([experiment_id], ours, max_results=1000, page_token=token)
        yield from page
        if not (token := page.token):
            return


def experiment_name(uri: str, study: str) -> str:
    """Databricks takes only a path. A name that is none goes in the user's own folder."""
    if not is_databricks(uri) or study.startswith("/"):
        return study
    from mlflow.utils.databricks_utils import get_databricks_host_creds
    from mlflow.utils.rest_utils import http_request_safe

    login = get_databricks_host_creds(uri)  # type: ignore[no-untyped-call]
    me = http_request_safe(login, _ME, "GET")  # type: ignore[no-untyped-call]
    return f"/Users/{me.json()['userName']}/{file_name(study)}"


@contextmanager
def _folder_of(files: Files) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        yield folder
