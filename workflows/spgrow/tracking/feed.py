"""The driver's handle on the process that feeds MLflow.

MLflow is slow to import, and a server may be slow or down, so delivery has a process of its own.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from spgrow.tracking.environment import CLIENT
from spgrow.tracking.receipt import Receipt

_POLL_SECONDS = 0.05


class Feed:
    def __init__(self, folder: Path, process: "subprocess.Popen[bytes] | None") -> None:
        self._folder, self._process = folder, process

    def finish(self) -> Iterator[None]:
        """Have the rest and the report delivered, or tried once. Yields while it waits."""
        if (process := self._process) is None:
            return
        assert process.stdin is not None
        with suppress(BrokenPipeError):
            process.stdin.write(b"finish\n")
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
            yield
        if process.returncode:
            error = f"the process that feeds it ended with status {process.returncode}"
            replace(Receipt.read(self._folder), error=error).write(self._folder)


@contextmanager
def feeding(folder: Path, uri: str | None) -> Iterator[Feed]:
    """Deliver the study's records, as they reach its store, to the MLflow at `uri` if any."""
    replace(Receipt.read(folder), error=None).write(folder)
    if uri is None:
        yield Feed(folder, None)
        return
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "spgrow.tracking.feeder", str(folder)],
        # The URI may hold a password, which any user could read in a list of arguments.
        env=os.environ | CLIENT | {"MLFLOW_TRACKING_URI": uri},
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield Feed(folder, process)
        finally:
            process.kill()
