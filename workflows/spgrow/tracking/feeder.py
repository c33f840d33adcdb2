"""The process that feeds MLflow: python -m spgrow.tracking.feeder FOLDER.

It follows the store until a line on its input asks it to finish, and ends with its parent.
"""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from spgrow.tracking.destination import local_uri, without_secrets
from spgrow.tracking.receipt import Receipt

_IDLE_SECONDS = 1.0  # in which runs gather, to be written together
_FIRST_PAUSE = 2.5  # in which Ray and its workers start, and need the cores more
_LONGEST_PAUSE = 30.0
# MLflow imports these if it finds them, which takes two fifths of its start. Its plug-ins for
# servers may need them; our own store does not.
_UNUSED = ("pandas", "polars", "pyarrow", "scipy")


def main(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver decides what Ctrl-C stops
    finishing = threading.Event()
    threading.Thread(target=_listen, args=[finishing], daemon=True).start()
    finishing.wait(_FIRST_PAUSE)
    uri = os.environ["MLFLOW_TRACKING_URI"]
    with _quick_imports(_UNUSED if uri == local_uri(folder.parent) else ()):
        import mlflow.store.tracking.dbmodels.models  # noqa: F401
    from spgrow.tracking.delivery import Delivery
    from spgrow.tracking.patience import wait_out_rate_limits

    wait_out_rate_limits()
    gc.freeze()  # the collector would walk MLflow's modules again and again
    pause = 1.0
    while True:
        last_try = finishing.is_set()
        try:
            delivery = Delivery(folder, uri)
            while not finishing.is_set():
                if not delivery.catch_up():
                    finishing.wait(_IDLE_SECONDS)
                pause = 1.0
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


@contextmanager
def _quick_imports(hidden: Sequence[str]) -> Iterator[None]:
    """With no collection of garbage, and as if the `hidden` packages were not installed."""
    gc.disable()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    yield
    for name in hidden:
        del sys.modules[name]
    gc.freeze()
    gc.enable()


def _listen(finishing: threading.Event) -> None:
    while os.read(sys.stdin.fileno(), 64):
        finishing.set()
    os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
    os._exit(0)  # tearing down MLflow's modules takes most of a second
