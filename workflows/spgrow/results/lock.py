"""One process at a time changes a study's folder. The system frees the lock if it is killed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from spgrow.errors import SpgrowError

_LOCK = "store.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=1)  # `is_running` holds it for an instant
    except Timeout:
        raise SpgrowError(
            f"The study in {folder} is already running. Follow it with `spgrow status`."
        ) from None
    try:
        yield
    finally:
        lock.release()


def is_running(folder: Path) -> bool:
    try:
        with FileLock(folder / _LOCK, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a folder that we may only read
        return False
