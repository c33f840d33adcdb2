"""Running a study from Python."""

import json
import os
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from spgrow import pipeline, spec
from spgrow.data.loading import load
from spgrow.display import Display
from spgrow.names import seed_for
from spgrow.outcome import Results
from spgrow.tracking.destination import tracking_uri as choose_uri


def run(
    study: Any,
    *,
    out: str | Path = "runs",
    workers: int | None = None,
    ray: str | None = None,
    tracking_uri: str | None = None,
    frames: Mapping[str, Any] | None = None,
    quiet: bool = False,
    **keys: Any,
) -> Results:
    """Run a study, or go on with it, as `spgrow run` does.

    Args:
        study: A study file, a ready study's name, or a dict with a study file's keys. Or else one
            table, as a file or a Polars or pandas frame, with `target=` among the `keys`.
        out: Holds MLflow's store and a folder for each study.
        workers: CPUs of the local Ray. Default: every core.
        ray: The address of a running Ray cluster. A Ray that is already initialised is used as is.
        tracking_uri: An MLflow to use instead of the one in `out`.
        frames: Tables by name, for `[[data]]` entries with `frame = "NAME"`.
        quiet: Show no progress and no verdict.
        keys: Any top-level key of a study file, and for one table any key of `[[data]]`.
    """
    keys = _as_in_a_file({**study, **keys} if isinstance(study, Mapping) else keys)
    if isinstance(study, Mapping):
        checked = spec.from_keys({"name": "study", **keys}, Path())
    elif isinstance(study, str | os.PathLike):
        checked = spec.study_or_table(os.fspath(study), keys)
    else:
        name = keys.get("name", "frame")
        checked, frames = spec.of_table({"frame": name}, name, keys), {name: study}
        if "name" not in keys:
            checked = spec.of_table({"frame": name}, _name_by_rows(checked, frames), keys)
    # A notebook gets plain lines: Rich's bars need ipywidgets there, and warn at each refresh.
    display = Display(Console(quiet=quiet, force_jupyter=False, force_terminal=sys.stdout.isatty()))
    launch = pipeline.Launch(Path(out), choose_uri(tracking_uri, Path(out)), workers, ray)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # importing Optuna in a notebook
        return pipeline.run(checked, launch, display, frames)


def _name_by_rows(study: spec.Study, frames: Mapping[str, Any]) -> str:
    """The same frame goes on in the same folder, and another frame gets its own."""
    hashes = [dataset.hash for dataset in load(study.data, study.base, frames).datasets]
    return f"frame-{seed_for(*hashes):08x}"


def _as_in_a_file(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Paths, tuples and NumPy's numbers in TOML's types. None leaves a key at its default."""
    text = json.dumps(keys, default=lambda v: v.tolist() if hasattr(v, "tolist") else os.fspath(v))
    return dict(json.loads(text, object_hook=lambda t: {k: t[k] for k in t if t[k] is not None}))
