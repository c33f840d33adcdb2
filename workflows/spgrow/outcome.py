"""A study's results as users get them: its tables, and the verdict that was made from them."""

import json
from pathlib import Path
from typing import Any

from spgrow.results.frames import Frames


class Results(Frames):
    @property
    def verdict(self) -> dict[str, Any]:
        """The contents of verdict.json, as the last `spgrow run` or `spgrow compare` left it."""
        return dict(json.loads((self.folder / "verdict.json").read_text(encoding="utf-8")))


def load(folder: str | Path) -> Results:
    """The results in a study's folder, such as "runs/sales", finished or not."""
    return Results.read(Path(folder))
