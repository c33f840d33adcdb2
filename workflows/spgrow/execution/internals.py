"""All that we use of Ray's private names, and all that we patch in it.

This file is why Ray is pinned to one minor version, and what to check when moving to the next.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import ray
from ray._private import ray_constants, services, utils, worker
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.node import Node
from ray.util import serialization_addons

if TYPE_CHECKING:
    from ray.job_submission import JobSubmissionClient
    from requests import Response

_native: Any = ray._raylet  # compiled, and without types
_driver: Any = worker.global_worker

# Ray starts these even without a dashboard, and has no option against it. The first asks cloud
# metadata addresses where it runs.
_UNWANTED = ("start_api_server", "start_monitor", "start_log_monitor")
# The raylet starts two agents, for metrics and for runtime environments, and waits until they have
# written down these ports. That is most of Ray's start-up, and a study uses neither.
_AGENTS = ("--dashboard_agent_command", "--runtime_env_agent_command")
_AGENT_PORTS = (
    _native.METRICS_AGENT_PORT_NAME,
    _native.METRICS_EXPORT_PORT_NAME,
    _native.DASHBOARD_AGENT_LISTEN_PORT_NAME,
    _native.RUNTIME_ENV_AGENT_PORT_NAME,
)
_NO_PORT = -1
# The raylet ends when an agent does. This one lasts until its input, the raylet's pipe, closes.
_IDLE_AGENT = [sys.executable, "-I", "-S", "-c", "import sys; sys.stdin.read()"]


def init(address: str, **options: Any) -> None:
    """`ray.init`, with no output, no route lookup, and our signal handlers left in place."""
    with ExitStack() as stack:
        # Or Ray would swap 127.0.0.1 for the address that routes to a public DNS server.
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # Under `uv run`, Ray would upload the working folder and reinstall it for each worker.
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        # It would print a paragraph for each lost worker. The scheduler reports what that costs.
        stack.enter_context(patch.object(worker, "listen_error_messages", lambda *_: None))
        # Nothing then listens to these, and closing them would call a head that may be gone.
        for name in ("GcsErrorSubscriber", "GcsLogSubscriber"):
            stack.enter_context(patch.object(_native, name))
        stack.enter_context(patch.object(utils, "set_sigterm_handler"))
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):  # Ray's compiled part sets its own
                stack.callback(signal.signal, number, signal.getsignal(number) or signal.SIG_DFL)
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)


def init_local(
    folder: str, servers: dict[str, "subprocess.Popen[bytes]"], cpus: int, labels: dict[str, str]
) -> None:
    """Start a GCS and a raylet and no more, and put them in `servers` even if that fails."""
    start_process = services.start_ray_process

    def start(command: list[str], name: str, **options: Any) -> Any:
        if name == ray_constants.PROCESS_TYPE_RAYLET:
            command = _lean_raylet(command)
        with _deaf_to_sigterm():
            started = start_process(command, name, **options)
        servers[name] = started.process
        return started

    settings = {
        "enable_metrics_collection": False,
        "task_events_report_interval_ms": 0,  # only a dashboard reads them
        # The driver watches the raylet itself, and so can tell a dead one from a busy machine.
        "health_check_failure_threshold": 10**6,
        "worker_register_timeout_seconds": 600,
    }
    with ExitStack() as stack:
        stack.enter_context(patch.object(services, "start_ray_process", start))
        for name in _UNWANTED:
            stack.enter_context(patch.object(Node, name))
        # Or Ray imports the dashboard's libraries, to see what the agent could serve.
        stack.enter_context(patch.object(utils, "get_dashboard_dependency_error", ImportError))
        # Both would ask the absent agent for a runtime environment.
        stack.enter_context(patch.dict(os.environ))
        for name in ("RAY_JOB_CONFIG_JSON_ENV_VAR", "RAY_RUNTIME_ENV_HOOK"):
            os.environ.pop(name, None)
        init(
            "local",
            num_cpus=cpus,
            labels=labels,
            include_dashboard=False,
            _temp_dir=folder,
            _system_config=settings,
        )
    # Or the first task would wait for the import of Arrow and Starlette, whose objects none has.
    with patch.object(serialization_addons, "apply"):
        _driver.get_serialization_context()


def disconnect() -> None:
    """`ray.shutdown`, but the servers are the caller's to kill: asking them takes up to 2 s."""
    with patch.object(Node, "kill_all_processes"):
        ray.shutdown()


@contextmanager
def _deaf_to_sigterm() -> Iterator[None]:
    """Holds for a process started within, which the driver or the janitor kills in due course.

    A raylet that obeyed it would sign off, and Ray would end the driver before its last word.
    """
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _lean_raylet(command: list[str]) -> list[str]:
    flags = dict(argument.split("=", 1) for argument in command[1:] if "=" in argument)
    for name in _AGENT_PORTS:
        _native.persist_port(flags["--session_dir"], flags["--node_id"], name, _NO_PORT)
    # The folder is an argument so that the janitor knows the agent for one of ours.
    agent = subprocess.list2cmdline([*_IDLE_AGENT, flags["--session_dir"]])
    # Workers start when there is work: the driver would wait for them, deaf to Ctrl-C.
    changes = [*(f"{flag}={agent}" for flag in _AGENTS), "--num_prestart_python_workers=0"]
    return command + changes  # a flag's last value counts


def usable_cores() -> int:
    """A container's quota included."""
    return int(utils.get_num_cpus(override_docker_cpu_warning=True))


def forget_token() -> None:
    """Ray keeps the first token that it reads."""
    _native.AuthenticationTokenLoader.instance().reset_cache()


def require_token() -> None:
    """Raises AuthenticationError where `ray.init` would abort the process."""
    ensure_token_if_auth_enabled(create_token_if_missing=False)


def is_head(address: str, seconds: float) -> bool:
    """Whether what listens at `address` speaks as a head does."""
    import grpc  # type: ignore[import-untyped]
    from ray._private.grpc_utils import init_grpc_channel

    with init_grpc_channel(address) as channel:
        try:
            grpc.channel_ready_future(channel).result(timeout=seconds)
        except grpc.FutureTimeoutError:
            return False
    return True


def has_node_here(address: str, seconds: float) -> bool:
    nodes = _native.GcsClient(address=address).get_all_node_info(timeout=seconds)
    here = services.find_node_ids()  # type: ignore[no-untyped-call]
    return any(node.hex() in here for node in nodes)


def alive_nodes(seconds: float) -> list[dict[str, Any]]:
    """As `ray.nodes` gives them, but raises RpcError if the head is silent for `seconds`."""
    if not _driver.connected:  # through ray://, the head cannot be asked directly
        return [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    return [
        {
            "NodeID": node.node_id.hex(),
            "NodeManagerAddress": node.node_manager_address,
            "Resources": dict(node.resources_total),
            "Labels": dict(node.labels),
        }
        for node in _driver.gcs_client.get_all_node_info(timeout=seconds).values()
        if node.state == node.ALIVE
    ]


def own_node() -> str | None:
    """The id of the driver's node. Through ray://, it has none."""
    return _driver.core_worker.get_current_node_id().hex() if _driver.connected else None


def rejected_requests() -> list[dict[str, float]]:
    """The resources of the tasks for which the autoscaler says that it can add no node."""
    from ray.core.generated import autoscaler_pb2

    if not _driver.connected:
        return []
    reply = _driver.gcs_client.get_cluster_status(timeout_s=10)
    status = autoscaler_pb2.GetClusterStatusReply.FromString(reply)  # type: ignore[attr-defined]
    requests = status.autoscaling_state.infeasible_resource_requests
    return [dict(request.resources_bundle) for request in requests]


def logs_folder() -> Path:
    """That of the driver's node."""
    return Path(_driver.node.get_logs_dir_path())


def job_client(address: str) -> "JobSubmissionClient":
    """Ray's own sets no time limit, so a server that has gone silent would hang the command."""
    from ray.job_submission import JobSubmissionClient

    class Client(JobSubmissionClient):
        def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
            patience = 10 if endpoint == "/api/version" else 300
            return super()._do_request(method, endpoint, timeout=patience, **options)

    logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
    # Ray's client prefers this variable, and then RAY_ADDRESS, to its own argument.
    with patch.dict(os.environ, RAY_API_SERVER_ADDRESS=address):
        return Client(address)


@contextmanager
def log_file(client: "JobSubmissionClient", node: str | None, name: str) -> Iterator["Response"]:
    """A stream of one file in a node's `logs_folder`."""
    query = {"node_id": node, "filename": name, "lines": -1, "timeout": 3600}
    with client._do_request("GET", "/api/v0/logs/file", params=query, stream=True) as reply:
        reply.raise_for_status()
        yield reply
