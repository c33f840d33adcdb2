"""Removes what a private Ray leaves behind, even if the driver is killed.

Without it, Ray's agents outlive a killed driver by a minute, and its folder stays for ever.
Run as a script, it waits for the driver to end. So it imports next to nothing until then.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_MARK = "SPGROW_RAY_FOLDER"


@contextmanager
def watching(folder: str) -> Iterator[dict[str, str]]:
    """Gives the environment variables by which the processes of the Ray in `folder` are known."""
    quiet = subprocess.DEVNULL
    janitor = subprocess.Popen(
        [sys.executable, "-P", __file__, folder],
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,  # out of reach of a signal to the driver's whole group
    )
    try:
        yield {_MARK: folder, "SPT_NOENV": "1"}  # or a process's title overwrites its environment
    finally:
        janitor.communicate(b"\n")


def _sweep(folder: str) -> None:
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(_MARK) == folder:
                command = " ".join(process.cmdline())
                # Another thread of the driver may have started a program while the mark was set.
                if command.startswith("ray::") or folder in command:
                    process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    os.read(0, 1)
    _sweep(sys.argv[1])
