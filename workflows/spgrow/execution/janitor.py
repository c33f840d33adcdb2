"""Removes what a private Ray leaves behind, even if the driver is killed.

Without it, Ray's workers outlive a killed driver, and its folder stays for ever.
Run as a script, it waits for the driver to end. So it imports next to nothing until then.
"""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_MARK = "SPGROW_RAY_FOLDER"
# A process that runs out of memory is killed without a chance to say so.
_LAST_WORD = (
    "error: spgrow was killed. Unless you did that, memory most likely ran out: use fewer "
    "--workers or fewer rows. The same command goes on from what is stored."
)


@contextmanager
def watching(folder: str) -> Iterator[dict[str, str]]:
    """Gives the environment variables by which the processes of the Ray in `folder` are known."""
    with subprocess.Popen(
        [sys.executable, "-P", __file__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of a signal to the driver's whole group
    ) as janitor:
        try:
            yield {_MARK: folder, "SPT_NOENV": "1"}  # or a title overwrites the environment
        finally:
            sweep(folder)
            janitor.kill()
            janitor.wait()  # or, after Ctrl-C, Popen would not


def sweep(folder: str) -> None:
    """Kill the marked processes first: a worker that is still starting would make it anew."""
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
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Slurm and systemd send it to every process
    os.read(0, 1)
    sweep(sys.argv[1])
    print(_LAST_WORD, file=sys.stderr)
