"""The saved models of a study that `spgrow predict` takes when it is given the study's folder."""

import sys
from collections import Counter
from pathlib import Path

from spgrow.errors import InputError
from spgrow.model import Model
from spgrow.model.long_table import member
from spgrow.names import suggest
from spgrow.results.models import Favoured, favoured_model
from spgrow.results.reader import datasets_of
from spgrow.results.store import reading


def favoured_models(folder: Path, dataset: str | None, neuron: str | None) -> list[Model]:
    """The one that validation favours: of one dataset, or of each series of a long table."""
    with reading(folder) as db:
        names = [row.dataset for row in datasets_of(db)]
    chosen = names
    if dataset is not None:
        series = [name for name in names if name.startswith(f"{dataset}/")]
        chosen = [dataset] if dataset in names else series
        if not chosen:
            raise InputError(f"The study has no dataset {dataset!r}. {suggest(dataset, names)}")
    taken, models = [], []
    for name in chosen:
        taken.append(favoured_model(folder, name))
        models.append(Model.load(taken[-1].path, neuron))
        if len(chosen) > 1 and not _belongs(models[-1], name, models[0], chosen[0]):
            shown = ", ".join(map(repr, chosen[:5])) + ("..." if len(chosen) > 5 else "")
            raise InputError(f"The study has {len(chosen):,} datasets: {shown}. Give --dataset.")
    print(_announcement(taken), file=sys.stderr)
    return models


def _announcement(taken: list[Favoured]) -> str:
    best = "saved model with the least validation error"
    if len(taken) == 1:
        said = f"Using {taken[0].model}, the {best}: {taken[0].path}"
    else:
        counts = Counter(each.model for each in taken).most_common()
        listed = ", ".join(f"{model} for {count:,}" for model, count in counts)
        said = f"Using each series' {best}: {listed}"
    if better := sorted({each.unsaved_better for each in taken if each.unsaved_better}):
        said += f"\nnote: {', '.join(better)} did better, but an outside estimator is not saved"
    return said


def _belongs(model: Model, name: str, first: Model, first_name: str) -> bool:
    """Whether both are series of one long table, whose datasets are called TABLE/ID."""
    own, other = member(model), member(first)
    if own is None or other is None or model.schema.columns != first.schema.columns:
        return False
    return name.removesuffix(own[1]) == first_name.removesuffix(other[1])
