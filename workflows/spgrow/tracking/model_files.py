"""A saved model as a folder in MLflow's documented model format.

`mlflow.pyfunc.save_model` would make the same, but needs pandas and 10 ms, several times what the
rest of a summary costs. A test compares the two.
"""

import json
import platform
from functools import cache
from importlib.metadata import distribution, version
from typing import Any

from spgrow.model.example import example
from spgrow.tracking.backend import Files

WEIGHTS = "data/model.safetensors"
# What loading and predicting import, beside spgrow.
_PACKAGES = ("mlflow", "numpy", "pandas", "polars", "pyarrow", "pydantic", "safetensors", "numba")


def model_files(saved: bytes, run_id: str, model_id: str) -> Files:
    rows = example(saved)
    # With a narrower type MLflow would refuse whole numbers for a double, or 417 for "00417".
    inputs = [_column(name, "any", name not in rows.optional) for name in rows.inputs]
    outputs = [_column(name, kind, True) for name, kind in rows.outputs.items()]
    table = {"columns": list(rows.inputs), "data": list(zip(*rows.inputs.values(), strict=True))}
    description = {
        "flavors": {
            "python_function": {
                "loader_module": "spgrow.model.pyfunc",
                "data": WEIGHTS,
                "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
                "python_version": platform.python_version(),
            }
        },
        "signature": {"inputs": json.dumps(inputs), "outputs": json.dumps(outputs), "params": None},
        "saved_input_example_info": {
            "artifact_path": "input_example.json",
            "serving_input_path": "serving_input_example.json",
            "type": "dataframe",
            "pandas_orient": "split",
        },
        "mlflow_version": _version("mlflow"),
        "model_id": model_id,
        "model_size_bytes": len(saved),
        "run_id": run_id,
    }
    return {
        "MLmodel": _yaml(description),
        WEIGHTS: saved,
        "input_example.json": json.dumps(table).encode(),
        "serving_input_example.json": json.dumps({"dataframe_split": table}).encode(),
        **_environment(),
    }


def spgrow_requirement(release: str, direct_url: str | None) -> str:
    """As `pip freeze` gives it: by name only if an index is where it came from."""
    if direct_url is None:
        return f"spgrow=={release}"
    origin = json.loads(direct_url)
    if vcs := origin.get("vcs_info"):
        return f"spgrow @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"spgrow @ {origin['url']}"


@cache
def _environment() -> Files:
    own, python = distribution("spgrow"), platform.python_version()
    requirements = [f"{name}=={_version(name)}" for name in _PACKAGES]
    requirements.append(spgrow_requirement(own.version, own.read_text("direct_url.json")))
    conda = [f"python={python}", "pip", {"pip": requirements}]
    virtualenv = {"build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
    return {
        "requirements.txt": "\n".join([*requirements, ""]).encode(),
        "conda.yaml": _yaml({"name": "spgrow", "channels": ["conda-forge"], "dependencies": conda}),
        "python_env.yaml": _yaml({"python": python, **virtualenv}),
    }


_version = cache(version)


def _column(name: str, kind: str, required: bool) -> dict[str, Any]:
    return {"type": kind, "name": name, "required": required}


def _yaml(content: dict[str, Any]) -> bytes:
    """JSON is YAML too, and a hundred times quicker to write."""
    return json.dumps(content, indent=2).encode()
