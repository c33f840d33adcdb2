"""Public files that come in no package: fetched on first use, and always checked by hash."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from spgrow.errors import InputError

DATA_DIR = "SPGROW_DATA_DIR"
CACHE_DIR = "SPGROW_CACHE_DIR"


def cache() -> Path:
    return Path(os.environ.get(CACHE_DIR) or platformdirs.user_cache_dir("spgrow")) / "data"


@dataclass(frozen=True)
class Download:
    path: str  # within the data folder or the cache
    url: str
    sha256: str

    def local(self) -> Path | None:
        """The file, if it is on this machine. The user's folder is only ever read."""
        if (folder := os.environ.get(DATA_DIR)) and (given := Path(folder, self.path)).is_file():
            if not self._matches(given):
                raise InputError(
                    f"{given} is not the published file: its SHA-256 should be {self.sha256}. "
                    f"Replace it with {self.url}"
                )
            return given
        cached = cache() / self.path
        return cached if cached.is_file() and self._matches(cached) else None

    def fetch(self) -> Path:
        if found := self.local():
            return found
        import pooch

        pooch.get_logger().setLevel("WARNING")
        cached = cache() / self.path
        try:
            pooch.retrieve(self.url, f"sha256:{self.sha256}", cached.name, cached.parent)
        except (OSError, ValueError) as error:
            cause = type(error).__name__ if isinstance(error, OSError) else "wrong SHA-256"
            raise InputError(
                f"Could not download {self.path} ({cause}). Fetch {self.url} and save it as "
                f"{cached}, or as {self.path} in the folder that {DATA_DIR} names."
            ) from error
        return cached

    def _matches(self, path: Path) -> bool:
        return hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256
