"""MLflow's UI, served on loopback by the calling process, so that nothing can outlive it."""

import os
import secrets
import socket
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spgrow.errors import InputError
from spgrow.tracking.destination import LOCAL_ARTIFACTS, LOCAL_STORE, local_uri
from spgrow.tracking.environment import SERVER

_HOST = "127.0.0.1"
_USUAL_PORT = 5000


@dataclass(frozen=True)
class Server:
    listener: socket.socket
    uri: str
    token: str
    app: Any

    def link(self, study: str, study_id: str) -> str | None:
        """The address at which the study opens, if this MLflow has one of that name."""
        from mlflow import MlflowClient

        from spgrow.tracking.pages import first_page_tag, plain_page

        if (found := MlflowClient(self.uri).get_experiment_by_name(study)) is None:
            return None
        page = found.tags.get(first_page_tag(study_id)) or plain_page(found.experiment_id)
        return f"http://{_HOST}:{self.listener.getsockname()[1]}/?token={self.token}{page}"

    def serve(self) -> None:
        """Until a signal. Requests that came before the call have waited for it."""
        import uvicorn

        quiet = uvicorn.Config(self.app, log_level="error", timeout_graceful_shutdown=2)
        uvicorn.Server(quiet).run([self.listener])


def open_server(out: Path, port: int | None) -> Server:
    """For the MLflow store in `out`. Without a `port`, MLflow's usual one or any free one."""
    if not (out / LOCAL_STORE).exists():
        raise InputError(
            f"{out} has no {LOCAL_STORE}. Run a study first, or make it with `spgrow sync`."
        )
    listener = _listen(port or _USUAL_PORT) or (None if port else _listen(0))
    if listener is None:
        raise InputError(f"Port {port} is taken. Choose another with --port.")
    # It logs an error whenever the UI asks for a feature that a local store lacks.
    os.environ.update(SERVER, MLFLOW_LOGGING_LEVEL="CRITICAL")
    warnings.filterwarnings("ignore", module="mlflow")  # of its own imports' deprecations
    from spgrow.tracking.gate import TokenGate

    token = secrets.token_urlsafe(24)
    app = TokenGate(_mlflow_app(out), token, listener.getsockname()[1])
    return Server(listener, local_uri(out), token, app)


def _mlflow_app(out: Path) -> Any:
    from mlflow.server import constants, handlers
    from mlflow.server.fastapi_app import create_fastapi_app

    from spgrow.tracking import local

    if os.access(out / LOCAL_STORE, os.W_OK):  # another user's studies can still be looked at
        local.prepare(out)
    uri, artifacts = local_uri(out), (out.resolve() / LOCAL_ARTIFACTS).as_uri()
    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = uri
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = artifacts
    handlers.initialize_backend_stores(uri, uri, artifacts)
    return create_fastapi_app()


def _listen(port: int) -> socket.socket | None:
    with suppress(OSError):
        return socket.create_server((_HOST, port))
    return None
