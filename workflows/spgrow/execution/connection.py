"""Getting a Ray to work on: a private one on this machine, or a cluster that the user names."""

import logging
import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants, services, utils, worker
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader, GcsClient  # type: ignore[attr-defined]
from ray.exceptions import AuthenticationError, RayError

from spgrow.errors import InputError, SpgrowError
from spgrow.execution.janitor import watching
from spgrow.execution.nodes import PRIVATE, check_cluster

__all__ = ["check_cluster", "connect", "ray"]

TOKEN_HELP = "Set RAY_AUTH_TOKEN_PATH to a file that holds the cluster's token."

# Ray starts these even without a dashboard, and has no option against it. The first asks cloud
# metadata addresses where it runs; together they take half of Ray's start-up time.
_UNWANTED = ("start_api_server", "start_monitor", "start_log_monitor")
# A socket's path has at most 103 bytes. Ray adds 64 to our folder, whose name adds 16.
_LONGEST_TEMP = 23
_PATIENCE_SECONDS = 4


@contextmanager
def connect(address: str | None, workers: int | None) -> Iterator[None]:
    """Use the cluster at `address` or RAY_ADDRESS, or else a private Ray with `workers` CPUs.

    A Ray that the caller has already initialised is used as it is, and left running.
    """
    if ray.is_initialized():
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with ExitStack() as stack:
        _forget_token()  # Ray keeps the first token that it reads
        stack.callback(_forget_token)
        if address == "local":
            parent = None if len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMP else "/tmp"
            folder = tempfile.mkdtemp(prefix="spgrow-", dir=parent)
            marks = stack.enter_context(watching(folder))
            stack.callback(ray.shutdown)
            _start(workers or _usable_cores(), folder, marks)
        else:
            stack.callback(ray.shutdown)
            _join(address)
        yield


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


def _usable_cores() -> int:
    quota = int(utils.get_num_cpus(override_docker_cpu_warning=True))
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else quota
    return max(1, min(quota, allowed))


def _forget_token() -> None:
    AuthenticationTokenLoader.instance().reset_cache()


def _start(cpus: int, folder: str, marks: dict[str, str]) -> None:
    environment = marks | {
        "RAY_AUTH_TOKEN": secrets.token_hex(32),  # or Ray would write one into the user's home
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # every listener on 127.0.0.1, no route lookup
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, environment))
        for name in _UNWANTED:
            stack.enter_context(patch.object(Node, name))
        # As if Ray's extras were not installed: the node's agent then serves no web pages.
        stack.enter_context(patch.object(utils, "get_dashboard_dependency_error", ImportError))
        _init(
            "local",
            num_cpus=cpus,
            labels={PRIVATE: "true"},
            include_dashboard=False,
            _temp_dir=folder,
            _system_config={"enable_metrics_collection": False},
        )


def _join(address: str) -> None:
    if address.startswith(("http://", "https://")):
        raise InputError(
            f"{address} is the address of a cluster's job server: use it with `spgrow submit`. "
            "`spgrow run` takes HOST:PORT of the head (usually port 6379), on one of the nodes."
        )
    check_token_file()
    if address != "auto":
        reach(address)
    try:
        ensure_token_if_auth_enabled(create_token_if_missing=False)  # or Ray aborts the process
        if address != "auto" and "://" not in address:
            _require_node_here(address)
        _init(address)
    except AuthenticationError:
        raise SpgrowError(
            f"The Ray cluster at {address} needs a token, and ours is missing or wrong. "
            + TOKEN_HELP
        ) from None
    except (ConnectionError, RayError, RuntimeError, ValueError) as error:
        raise SpgrowError(f"Cannot join the Ray cluster at {address}: {error}") from None


def _require_node_here(address: str) -> None:
    """A driver attaches to a node on its own machine, and Ray would wait a minute for one."""
    import grpc  # type: ignore[import-untyped]
    from ray._private.grpc_utils import init_grpc_channel

    with init_grpc_channel(address) as channel:
        try:
            grpc.channel_ready_future(channel).result(timeout=_PATIENCE_SECONDS)
        except grpc.FutureTimeoutError:
            raise ConnectionError("what listens there is not Ray's head.") from None
    nodes = GcsClient(address=address).get_all_node_info(timeout=_PATIENCE_SECONDS)
    here = services.find_node_ids()  # type: ignore[no-untyped-call]
    if not any(node.hex() in here for node in nodes):
        raise SpgrowError(
            f"This machine is not a node of the Ray cluster at {address}. Run the command on a "
            "node, or send the study there with `spgrow submit`."
        )


def _init(address: str, **options: Any) -> None:
    with ExitStack() as stack:
        # Or Ray would swap 127.0.0.1 for the address that routes to a public DNS server.
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # Under `uv run`, Ray would upload the working folder and reinstall it for each worker.
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        # It would print a paragraph for each lost worker. The scheduler reports what that costs.
        stack.enter_context(patch.object(worker, "listen_error_messages", lambda *_: None))
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):  # Ray puts its own handlers in place
                stack.callback(signal.signal, number, signal.getsignal(number) or signal.SIG_DFL)
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)
