"""MLflow's UI, served on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlencode

from spgrow.errors import InputError, SpgrowError
from spgrow.tracking.destination import LOCAL_ARTIFACTS, LOCAL_STORE, local_uri
from spgrow.tracking.environment import SERVER
from spgrow.tracking.pages import page

_HOST = "127.0.0.1"
_USUAL_PORT = 5000


@dataclass(frozen=True)
class Server:
    port: int
    process: "subprocess.Popen[bytes]"

    def link(self, study: str) -> str | None:
        """The address of the study of that name, if this MLflow has it."""
        query = urlencode({"experiment_name": study})
        found = _get(self.port, f"/api/2.0/mlflow/experiments/get-by-name?{query}")
        if found is None:
            return None
        return (
            f"http://{_HOST}:{self.port}/{page(json.loads(found)['experiment']['experiment_id'])}"
        )


@contextmanager
def serving(out: Path, port: int | None) -> Iterator[Server]:
    """Serve the MLflow store in `out`. Without a `port`, MLflow's usual one or any free one."""
    if not (out / LOCAL_STORE).exists():
        raise InputError(
            f"{out} has no {LOCAL_STORE}. Run a study first, or make it with `spgrow sync`."
        )
    free = _free(port or _USUAL_PORT) or (None if port else _free(0))
    if free is None:
        raise InputError(f"Port {port} is taken. Choose another with --port.")
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", _HOST, "--port", str(free)]
    command += ["--backend-store-uri", local_uri(out)]
    command += ["--artifacts-destination", (out / LOCAL_ARTIFACTS).absolute().as_uri()]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            command, env=os.environ | SERVER, stdout=log, stderr=log, start_new_session=True
        ) as process,
    ):
        try:
            while not answers(free):
                if process.poll() is not None:
                    log.seek(0)
                    last_words = log.read()[-1000:].decode(errors="replace")
                    raise SpgrowError(f"MLflow's server did not start:\n{last_words}")
                time.sleep(0.2)
            yield Server(free, process)
        finally:
            if sys.platform == "win32":
                process.terminate()
            else:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)  # MLflow runs its server as a child


def _free(port: int) -> int | None:
    with suppress(OSError), socket.create_server((_HOST, port)) as probe:
        return int(probe.getsockname()[1])
    return None


def answers(port: int) -> bool:
    return _get(port, "/health") is not None


def _get(port: int, path: str) -> bytes | None:
    """Not through urllib, which would send it to the user's proxy."""
    with suppress(OSError, HTTPException), closing(HTTPConnection(_HOST, port, 60)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.read() if response.status == 200 else None
    return None
