"""MLflow's UI, served on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from spgrow.errors import InputError, SpgrowError
from spgrow.tracking.destination import LOCAL_ARTIFACTS, LOCAL_STORE, local_uri
from spgrow.tracking.environment import SERVER

_HOST = "127.0.0.1"
_USUAL_PORT = 5000


@dataclass(frozen=True)
class Server:
    url: str
    process: "subprocess.Popen[bytes]"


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
            yield Server(f"http://{_HOST}:{free}/", process)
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
    connection = HTTPConnection(_HOST, port, timeout=60)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
