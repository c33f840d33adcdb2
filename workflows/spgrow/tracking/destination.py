"""Which MLflow a study goes to."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from spgrow.names import file_name

LOCAL_STORE = "mlflow.db"
LOCAL_ARTIFACTS = "mlartifacts"


def tracking_uri(given: str | None, out: Path) -> str:
    return given or os.environ.get("MLFLOW_TRACKING_URI") or local_uri(out)


def local_uri(out: Path) -> str:
    return sqlite_uri(out / LOCAL_STORE)


def sqlite_uri(path: Path) -> str:
    return "sqlite:///" + re.sub(r"[%?]", lambda mark: quote(mark[0]), str(path.resolve()))


def artifacts_of(out: Path, study: str) -> Path:
    """The folder for an experiment's files, where no server keeps them."""
    return out.resolve() / LOCAL_ARTIFACTS / file_name(study)


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://")) or is_databricks(uri)


def is_databricks(uri: str) -> bool:
    return uri == "databricks" or uri.startswith("databricks://")


def without_secrets(text: str) -> str:
    """`text` without the credentials of any URI in it, or those of MLflow's variables."""
    for name in ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN"):
        if secret := os.environ.get(name):
            text = text.replace(secret, "***")
    return re.sub(r"(?i)(password=)[^&\s]+", r"\1***", re.sub(r"(?<=://)\S+@", "", text))
