"""Whether a cluster's nodes can run a study's trials, and would give this machine's results."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError, RpcError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from spgrow.errors import SpgrowError
from spgrow.execution import internals
from spgrow.execution.local import PRIVATE, dead_server

_NODE_GROUP = "ray.io/node-group"  # labels the nodes of KubeRay and of Ray's cluster launcher
_AUTOSCALER_SECONDS = 15  # it takes stock every 5
_ANSWER_SECONDS = 30
_REPLACEMENT_SECONDS = 600
_HEAD_SECONDS = 45  # after 60 without a head, Ray ends the driver's process without a word to us

# Nodes that were found to have our versions. To ask again would be to wait for any that has just
# vanished, since Ray takes most of a minute to notice.
_agreeing: set[str] = set()


def alive_nodes() -> list[dict[str, Any]]:
    """Raises SpgrowError if the driver has lost its node or the head: it can outlive neither."""
    nodes = _ask_head()
    own = internals.own_node()
    if own and own not in {node["NodeID"] for node in nodes}:
        raise SpgrowError(
            "Ray's node on this machine has died. Start it again, and the same command goes on "
            "from what is stored."
        )
    return nodes


def check_alive() -> None:
    """Call it before blaming anything else for an error of Ray's."""
    alive_nodes()


def _ask_head() -> list[dict[str, Any]]:
    deadline = time.monotonic() + _HEAD_SECONDS
    while time.monotonic() < deadline:
        if server := dead_server():
            raise SpgrowError(
                f"Ray's {server} process has died, most likely for lack of memory. The same "
                "command goes on from what is stored; fewer --workers need less memory."
            )
        with suppress(RpcError):
            return internals.alive_nodes(seconds=2)  # in short waits, so that Ctrl-C is heard
    raise SpgrowError(
        f"Ray's head has not answered for {_HEAD_SECONDS} s. When it is back, the same command "
        "goes on from what is stored."
    )


def check_cluster(cpus: float, gpus: float) -> None:
    """Raise SpgrowError if no node can hold a trial, or if one that can has other versions."""

    def fits(resources: Mapping[str, float]) -> bool:
        return resources.get("CPU", 0) >= cpus and resources.get("GPU", 0) >= gpus

    nodes = alive_nodes()
    if _agreeing and not _is_autoscaled(nodes):
        nodes = _once_one_fits(nodes, fits)
    able = [node for node in nodes if fits(node["Resources"])]
    if not able and not _may_be_added(nodes, cpus, gpus):
        sizes = sorted({_size(node["Resources"]) for node in nodes})
        raise SpgrowError(
            f"A trial needs {_size({'CPU': cpus, 'GPU': gpus})}, and no node has that much. "
            f"The nodes have {'; '.join(sizes)}."
        )
    foreign = [node for node in able if PRIVATE not in node["Labels"]]
    _check_versions([node for node in foreign if node["NodeID"] not in _agreeing])


def forget_nodes() -> None:
    _agreeing.clear()


def _once_one_fits(
    nodes: list[dict[str, Any]], fits: Callable[[Mapping[str, float]], bool]
) -> list[dict[str, Any]]:
    """The cluster has had a node that could hold a trial, so another may be on its way."""
    deadline = time.monotonic() + _REPLACEMENT_SECONDS
    while not any(fits(node["Resources"]) for node in nodes):
        if time.monotonic() > deadline:
            raise SpgrowError(
                f"Every node that can hold a trial has been gone for {_REPLACEMENT_SECONDS} s. "
                "Start one, and the same command goes on from what is stored."
            )
        time.sleep(0.5)
        nodes = alive_nodes()
    return nodes


def _is_autoscaled(nodes: list[dict[str, Any]]) -> bool:
    return any(_NODE_GROUP in node["Labels"] for node in nodes)


def _size(resources: Mapping[str, float]) -> str:
    return f"{resources.get('CPU', 0):g} CPU and {resources.get('GPU', 0):g} GPU"


def _may_be_added(nodes: list[dict[str, Any]], cpus: float, gpus: float) -> bool:
    """Whether an autoscaler may add such a node. It lists the tasks that it cannot place."""
    if not _is_autoscaled(nodes):
        return False
    probe = ray.remote(num_cpus=cpus, num_gpus=gpus)(lambda: None).remote()
    deadline = time.monotonic() + _AUTOSCALER_SECONDS
    try:
        while time.monotonic() < deadline and not ray.wait([probe], timeout=0.2)[0]:
            if _size({"CPU": cpus, "GPU": gpus}) in map(_size, internals.rejected_requests()):
                return False
    finally:
        ray.cancel(probe)
    return True


def _check_versions(nodes: list[dict[str, Any]]) -> None:
    if not nodes:
        return
    read = _version_reader()
    task = ray.remote(num_cpus=0, max_retries=0)(read)
    asked = {
        task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(): node
        for node in nodes
    }
    ours = read()
    answers, _ = ray.wait(list(asked), num_returns=len(asked), timeout=_ANSWER_SECONDS)
    for answer in answers:
        try:
            theirs = ray.get(answer)
        except RayError:  # the node has just left, so it will run no trial
            continue
        differences = [
            f"{name} {theirs[name]} (here: {ours[name]})"
            for name in ours
            if theirs[name] != ours[name]
        ]
        if differences:
            raise SpgrowError(
                f"The node at {asked[answer]['NodeManagerAddress']} has {', '.join(differences)}. "
                "Results depend on these, so install the same versions on every node."
            )
        _agreeing.add(asked[answer]["NodeID"])


def _version_reader() -> Callable[[], dict[str, str]]:
    # Ray ships a nested function by value, so it also runs where spgrow is not installed.
    def read() -> dict[str, str]:
        from importlib import metadata

        versions = {}
        for name in ("spgrow", "numpy", "numba", "optuna", "scipy", "torch"):
            try:
                versions[name] = metadata.version(name).partition("+")[0]  # any build of torch
            except metadata.PackageNotFoundError:
                versions[name] = "missing"
        return versions

    return read
