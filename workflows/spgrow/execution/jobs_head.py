"""What a job executes on the head node: `run STUDY RUNS`, or `pack FOLDER RUNS ARCHIVE`."""

import os
import sys
import tempfile
from pathlib import Path

from spgrow.errors import SpgrowError

TRACKING_URI = "tracking-uri"  # a file of the bundle


def _runs(folder: str) -> Path:
    """Never relative to the job's working folder, which Ray deletes."""
    return Path.home() / Path(folder or os.environ.get("SPGROW_RUNS", "spgrow-runs")).expanduser()


def run(study: str, runs: str) -> None:
    if Path(TRACKING_URI).exists():
        os.environ["MLFLOW_TRACKING_URI"] = Path(TRACKING_URI).read_text()
    command = [sys.executable, "-m", "spgrow", "run", study, "--out", str(_runs(runs))]
    os.execv(sys.executable, command)


def pack(folder: str, runs: str, archive: str) -> None:
    """Leave the results among the node's logs: the only files that a job server hands out."""
    from spgrow.execution import jobs_results
    from spgrow.execution.connection import connect, ray

    with connect(None, None):
        logs = Path(ray._private.worker.global_worker.node.get_logs_dir_path())
    with tempfile.TemporaryDirectory(dir=logs) as scratch:
        jobs_results.pack(_runs(runs) / folder, Path(scratch)).replace(logs / archive)


if __name__ == "__main__":
    try:
        (run if sys.argv[1] == "run" else pack)(*sys.argv[2:])
    except SpgrowError as error:
        sys.exit(str(error))
