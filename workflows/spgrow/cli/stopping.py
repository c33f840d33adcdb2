"""Stopping a study by a signal: one line is said, and the cleaning up is not cut short."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

import typer

_SIGNALS = (signal.SIGINT, signal.SIGTERM)  # Slurm, systemd, Docker and Ray Jobs send the second
# Cleaning up takes about a second. A signal after this long means that the first was not obeyed.
_GRACE_SECONDS = 10


@contextmanager
def stoppable() -> Iterator[None]:
    """On Ctrl-C or SIGTERM, leave the block and end the command with status 130."""
    asked = -math.inf

    def stop(*_: object) -> None:
        nonlocal asked
        if time.monotonic() > asked + _GRACE_SECONDS:
            asked = time.monotonic()
            raise KeyboardInterrupt

    before = {number: signal.getsignal(number) for number in _SIGNALS}
    for number, handler in before.items():
        if handler != signal.SIG_IGN:  # as Ctrl-C is in a shell's background job
            signal.signal(number, stop)
    try:
        yield
    except BaseException as error:
        # When every process gets the signal, the others' ends may surface first, as any error.
        if asked == -math.inf and not isinstance(error, KeyboardInterrupt):
            raise
        before = dict.fromkeys(_SIGNALS, signal.SIG_IGN)  # the process is ending anyway
        typer.echo("Stopped. The same command goes on from what is stored.", err=True)
        raise typer.Exit(130) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
