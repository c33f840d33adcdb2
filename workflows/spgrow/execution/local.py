"""A private Ray on this machine, which lives as long as one study."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from spgrow.errors import SpgrowError
from spgrow.execution import internals, janitor

PRIVATE = "spgrow-private"  # labels our node, which runs our own interpreter
# A socket's path has at most 103 bytes. Ray adds 64 to its folder, whose names add 18.
_LONGEST_TEMP = 21
_ATTEMPTS = 3  # Ray gives each of its servers 30 s, which a very busy machine can outlast
_PAUSE_SECONDS = 1

# The servers of the private Ray, by name. Ray allows a process one connection at a time.
_servers: dict[str, "subprocess.Popen[bytes]"] = {}


@contextmanager
def private_ray(cpus: int | None) -> Iterator[None]:
    """By default it has every core that this process may use."""
    for attempt in range(1, _ATTEMPTS + 1):
        with ExitStack() as stack:
            folder = tempfile.mkdtemp(prefix="spgrow-", dir=_temporary_folder())
            marks = stack.enter_context(janitor.watching(folder))
            stack.callback(_stop)
            try:
                _start(cpus or _usable_cores(), folder, marks)
            except Exception as error:  # Ray raises plain ones, too
                cause = (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")
            else:
                yield
                return
        if attempt < _ATTEMPTS:
            time.sleep(_PAUSE_SECONDS)
    raise SpgrowError(
        f"Ray did not start in {_ATTEMPTS} attempts ({cause}). Check the machine's load, free "
        "memory and temporary folder, then run the same command."
    )


def dead_server() -> str | None:
    """The name of a server of the private Ray that has died, if one has."""
    return next((name for name, server in _servers.items() if server.poll() is not None), None)


def _temporary_folder() -> str:
    folder = tempfile.gettempdir()
    if sys.platform == "win32":  # Ray uses TCP there, and there is no /tmp
        return folder
    return folder if len(os.fsencode(folder)) <= _LONGEST_TEMP else "/tmp"


def _usable_cores() -> int:
    quota = internals.usable_cores()
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else quota
    return max(1, min(quota, allowed))


def _start(cpus: int, folder: str, marks: dict[str, str]) -> None:
    environment = marks | {
        "RAY_AUTH_TOKEN": secrets.token_hex(32),  # or Ray would write one into the user's home
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # every listener on 127.0.0.1, no route lookup
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    internals.forget_token()
    with patch.dict(os.environ, environment):
        # Ray opens its folder to every account, so it gets one inside ours, which stays closed.
        internals.init_local(f"{folder}{os.sep}r", _servers, cpus, {PRIVATE: "true"})


def _stop() -> None:
    try:
        internals.disconnect()
    finally:
        while _servers:
            _, server = _servers.popitem()
            server.kill()
            server.wait()
