"""The saved models of a study that `spgrow predict` takes when it is given the study's folder."""

import sys
from collections import Counter
from pathlib import Path

from spgrow.errors import InputError
from spgrow.model import Model
from spgrow.model.long_table import member
from spgrow.names import suggest
from spgrow.results.models import favoured_model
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
    paths, models = [], []
    for name in chosen:
        paths.append(favoured_model(folder, name).path)
        models.append(Model.load(paths[-1], neuron))
        if len(chosen) > 1 and not _belongs(models[-1], name, models[0], chosen[0]):
            shown = ", ".join(map(repr, chosen[:5])) + ("..." if len(chosen) > 5 else "")
            raise InputError(f"The study has {len(chosen):,} datasets: {shown}. Give --dataset.")
    if len(paths) == 1:
        taken = f"{paths[0].stem}, the model with the least validation error: {paths[0]}"
    else:
        counts = Counter(path.stem for path in paths).most_common()
        listed = ", ".join(f"{name} for {count:,}" for name, count in counts)
        taken = f"each series' model with the least validation error: {listed}"
    print(f"Using {taken}", file=sys.stderr)
    return models


def _belongs(model: Model, name: str, first: Model, first_name: str) -> bool:
    """Whether both are series of one long table, whose datasets are called TABLE/ID."""
    own, other = member(model), member(first)
    if own is None or other is None or model.schema.columns != first.schema.columns:
        return False
    return name.removesuffix(own[1]) == first_name.removesuffix(other[1])
