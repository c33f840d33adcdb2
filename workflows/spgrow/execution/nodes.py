"""Whether a cluster's nodes can run a study's trials, and would give this machine's results."""

from collections.abc import Callable, Mapping
from typing import Any

import ray
from ray._private.state import state
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from spgrow.errors import SpgrowError

PRIVATE = "spgrow-private"  # labels the node that `connect` starts, which runs our own interpreter
_ANSWER_SECONDS = 30


def check_cluster(cpus: float, gpus: float) -> None:
    """Raise SpgrowError if no node can hold a trial, or if one that can has other versions."""

    def fits(resources: Mapping[str, float]) -> bool:
        return resources.get("CPU", 0) >= cpus and resources.get("GPU", 0) >= gpus

    nodes = [node for node in ray.nodes() if node["Alive"]]
    able = [node for node in nodes if fits(node["Resources"])]
    if not able and not any(map(fits, _autoscaler_offers())):
        sizes = sorted({_size(node["Resources"]) for node in nodes})
        raise SpgrowError(
            f"A trial needs {_size({'CPU': cpus, 'GPU': gpus})}, and no node has that much. "
            f"The nodes have {'; '.join(sizes)}."
        )
    _check_versions([node for node in able if PRIVATE not in node["Labels"]])


def _size(resources: Mapping[str, float]) -> str:
    return f"{resources.get('CPU', 0):g} CPU and {resources.get('GPU', 0):g} GPU"


def _autoscaler_offers() -> list[Mapping[str, float]]:
    """The resources of each kind of node that the cluster would start on demand."""
    config = None if ray.util.client.ray.is_connected() else state.get_cluster_config()
    groups = config.node_group_configs if config else []
    return [dict(group.resources) for group in groups if group.max_count]


def _check_versions(nodes: list[dict[str, Any]]) -> None:
    if not nodes:
        return
    read = _version_reader()
    task = ray.remote(num_cpus=0, max_retries=0)(read)
    asked = {
        task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(): node["NodeManagerAddress"]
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
                f"The node at {asked[answer]} has {', '.join(differences)}. Results depend on "
                "these, so install the same versions on every node."
            )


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
