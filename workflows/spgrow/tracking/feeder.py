"""The process that feeds MLflow: python -m spgrow.tracking.feeder FOLDER.

It follows the store until a line on its input asks it to finish, and ends with its parent.
"""

import gc
import os
import signal
import sqlite3
import sys
import threading
from dataclasses import replace
from pathlib import Path

from spgrow.tracking.destination import without_secrets
from spgrow.tracking.receipt import Receipt

_IDLE_SECONDS = 0.2
_LONGEST_PAUSE = 30.0


def main(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver decides what Ctrl-C stops
    finishing = threading.Event()
    threading.Thread(target=_listen, args=[finishing], daemon=True).start()
    from sqlalchemy import Engine, event

    from spgrow.tracking.delivery import Delivery

    event.listen(Engine, "connect", _without_fsync)
    gc.freeze()  # the collector would walk MLflow's modules again and again
    pause = 1.0
    while True:
        last_try = finishing.is_set()
        try:
            delivery = Delivery(folder, os.environ["MLFLOW_TRACKING_URI"])
            while not finishing.is_set():
                if delivery.catch_up():
                    pause = 1.0
                else:
                    finishing.wait(_IDLE_SECONDS)
            delivery.finish()
            return
        except Exception as error:  # whatever it is, training goes on and the runs wait
            replace(Receipt.read(folder), error=_cause(error), complete="").write(folder)
        if last_try:
            return
        finishing.wait(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


def _cause(error: BaseException) -> str:
    """MLflow wraps "Connection refused" in three layers of retries and pools."""
    inner: BaseException | None = error
    while inner is not None:
        error = inner if isinstance(inner, OSError) else error
        inner = inner.__cause__ or inner.__context__
    return without_secrets(str(error).strip() or repr(error)).splitlines()[0][:300]


def _without_fsync(connection: object, _: object) -> None:
    """MLflow commits six times a run. In WAL mode a power cut can lose commits, but break none."""
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = NORMAL")


def _listen(finishing: threading.Event) -> None:
    while os.read(sys.stdin.fileno(), 64):
        finishing.set()
    os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
    os._exit(0)  # tearing down MLflow's modules takes most of a second
