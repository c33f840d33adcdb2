"""Getting a Ray to work on: a private one on this machine, or a cluster that the user names."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray.exceptions import AuthenticationError, ObjectStoreFullError, OutOfDiskError, RayError

from spgrow.errors import InputError, SpgrowError
from spgrow.execution import internals
from spgrow.execution.local import private_ray
from spgrow.execution.nodes import check_alive, forget_nodes

TOKEN_HELP = "Set RAY_AUTH_TOKEN_PATH to a file that holds the cluster's token."
_PATIENCE_SECONDS = 4
# Ray fails a task on a node that has vanished only when the connection to it times out, by default
# after 7 minutes. To ping more than once a minute would make its servers drop the connection.
_KEEPALIVE = {
    "RAY_grpc_client_keepalive_time_ms": "62000",
    "RAY_grpc_client_keepalive_timeout_ms": "20000",
}


@contextmanager
def connect(address: str | None, workers: int | None) -> Iterator[None]:
    """Use the cluster at `address` or RAY_ADDRESS, or else a private Ray with `workers` CPUs.

    A Ray that the caller has already initialised is used as it is, and left running.
    """
    with ExitStack() as stack:
        stack.callback(forget_nodes)
        if not ray.is_initialized():
            address = address or os.environ.get("RAY_ADDRESS") or "local"
            stack.callback(internals.forget_token)
            if address == "local":
                stack.enter_context(private_ray(workers))
            else:
                stack.callback(ray.shutdown)
                with patch.dict(os.environ, _KEEPALIVE | os.environ):
                    _join(address)
        try:
            yield
        except (ObjectStoreFullError, OutOfDiskError):
            raise SpgrowError(
                "The rows fit neither in Ray's memory nor on the disk of its temporary folder. "
                "Make room or use fewer rows, then run the same command."
            ) from None
        except SpgrowError:
            raise
        except Exception:
            check_alive()  # the death of Ray shows as any error, in whatever was using it
            raise


def reach(address: str, default_port: int | None = None) -> None:
    """Fail now if nothing listens at `address`: Ray's own clients retry for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port or default_port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(f"The Ray address {address!r} needs a host and a port.")
    try:
        socket.create_connection((host, port), timeout=_PATIENCE_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise SpgrowError(f"No Ray cluster answers at {host}:{port} ({error}).") from None


def check_token_file() -> None:
    """Ray aborts the whole process if it cannot read the file that it is pointed at."""
    path = os.environ.get("RAY_AUTH_TOKEN_PATH")
    if path and not os.environ.get("RAY_AUTH_TOKEN"):
        with suppress(OSError):
            if Path(path).read_bytes().strip():
                return
        raise InputError(f"RAY_AUTH_TOKEN_PATH names {path}, which is unreadable or empty.")


def _join(address: str) -> None:
    if address.startswith(("http://", "https://")):
        raise InputError(
            f"{address} is the address of a cluster's job server: use it with `spgrow submit`. "
            "`spgrow run` takes HOST:PORT of the head (usually port 6379), on one of the nodes."
        )
    check_token_file()
    internals.forget_token()
    if address != "auto":
        reach(address)
    try:
        internals.require_token()
        if address != "auto" and "://" not in address:
            _require_node_here(address)
        internals.init(address)
    except AuthenticationError:
        raise SpgrowError(
            f"The Ray cluster at {address} needs a token, and ours is missing or wrong. "
            + TOKEN_HELP
        ) from None
    except (ConnectionError, RayError, RuntimeError, ValueError) as error:
        raise SpgrowError(f"Cannot join the Ray cluster at {address}: {error}") from None


def _require_node_here(address: str) -> None:
    """A driver attaches to a node on its own machine, and Ray would wait a minute for one."""
    if not internals.is_head(address, _PATIENCE_SECONDS):
        raise ConnectionError("what listens there is not Ray's head.")
    if not internals.has_node_here(address, _PATIENCE_SECONDS):
        raise SpgrowError(
            f"This machine is not a node of the Ray cluster at {address}. Run the command on a "
            "node, or send the study there with `spgrow submit`."
        )
