"""Background services that outlive the command that starts them, and are later found again."""

import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

_MARK = "SPGROW_SERVICE"


@dataclass(frozen=True)
class Service:
    """A program and all that it starts. Its log and process id are kept in `folder`."""

    folder: Path
    name: str

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    @property
    def _record(self) -> Path:
        return self.folder / f"{self.name}.pid"

    def start(self, command: Sequence[str], environment: Mapping[str, str], **how: Any) -> None:
        self.kill()  # what a crash left behind
        with self.log.open("w") as log:
            started = psutil.Popen(
                command,
                env={**environment, _MARK: str(self._record)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **how,
            )
        self._record.write_text(f"{started.pid} {started.create_time()}")

    def leader(self) -> psutil.Process | None:
        """The process that `start` made, if it is alive."""
        with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
            pid, created = self._record.read_text().split()
            process = psutil.Process(int(pid))
            # The id alone may since have been given to a stranger. Clocks get adjusted a little.
            if abs(process.create_time() - float(created)) < 2 and _alive(process):
                return process
        return None

    def processes(self) -> list[psutil.Process]:
        """The leader's descendants, and orphans that bear its mark in their environment."""
        found = [leader] if (leader := self.leader()) else []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARK) == str(self._record):
                    found.append(process)
        for process in list(found):  # some overwrite their environment with a title
            with suppress(psutil.NoSuchProcess):
                found += process.children(recursive=True)
        return list(filter(_alive, dict.fromkeys(found)))

    def kill(self) -> None:
        """End every process at once, as a power cut would."""
        while self._record.exists() and (processes := self.processes()):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            wait_until_gone(processes, 10)
        self._record.unlink(missing_ok=True)


def wait_until_gone(processes: Iterable[psutil.Process], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while any(map(_alive, processes)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False
