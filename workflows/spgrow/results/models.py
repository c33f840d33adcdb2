"""A study's saved models, and the one to take away."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from spgrow.errors import InputError
from spgrow.names import file_name
from spgrow.results.reader import baselines_of
from spgrow.results.store import reading


@dataclass(frozen=True)
class Favoured:
    model: str
    path: Path
    unsaved_better: str | None  # a model that validates better still, but is scored and not saved


def model_path(folder: Path, dataset: str, model: str) -> Path:
    return folder / "models" / file_name(dataset) / f"{file_name(model)}.safetensors"


def favoured_model(folder: Path, dataset: str) -> Favoured:
    """The saved model with the least validation loss, in the mean over splits."""
    query = (
        "SELECT model, avg(value), count(saved_model) FROM winners"
        " JOIN trials USING (dataset, split, model, trial) WHERE dataset = ? GROUP BY model"
    )
    with reading(folder) as db:
        found = db.execute(query, [dataset]).fetchall()
        linear = [each for each in baselines_of(db, dataset) if each.name == "linear"]
    loss = {model: value for model, value, _ in found}
    saved = [model for model, _, count in found if count]
    if any(each.saved_model for each in linear):
        validated = fmean(each.scores["val_loss"][0] for each in linear)
        loss["linear"] = math.inf if math.isnan(validated) else validated
        saved.append("linear")
    if not saved:
        raise InputError(f"{folder} has no saved model of {dataset!r} yet.")
    model, best = min(saved, key=loss.__getitem__), min(loss, key=loss.__getitem__)
    return Favoured(model, model_path(folder, dataset, model), None if best in saved else best)
