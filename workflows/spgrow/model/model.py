"""A model: how it is made, used, saved and opened."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from safetensors import SafetensorError

from sp_core.networks.storage import from_bytes
from sp_core.neurons import Neuron
from spgrow.atomic import replacing
from spgrow.data.dataset import Dataset
from spgrow.data.encoding import Encoder
from spgrow.data.schema import Schema
from spgrow.data.source import Spelling, validated
from spgrow.errors import InputError
from spgrow.model import storage
from spgrow.model.steps import AnyNetwork, Step, Train, nearer_datasets

if TYPE_CHECKING:
    import onnx
    import polars as pl

    from spgrow.model.new_rows import Prediction


class PredictionWarning(UserWarning):
    """Rows were imputed, held within bounds or not understood, and predicted all the same."""


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    encoder: Encoder
    network: AnyNetwork  # of a series: the one that looks `horizon` steps ahead
    nearer: tuple[Step, ...] = ()  # those that look 1, 2... steps ahead

    @classmethod
    def fit(cls, table: Any, estimator: Any, **keys: Any) -> Self:
        """A model of a file or a frame, trained by copies of one of sp_core's estimators.

        `keys` are those of a study's `[[data]]` table: `target`, `time`, `lags` and so on.
        """
        from spgrow.model.fitting import one_dataset, trainer

        return cls.trained(one_dataset(table, keys), trainer(estimator))

    @classmethod
    def trained(cls, dataset: Dataset, train: Train) -> Self:
        """A model of every row of the dataset, whose networks `train` makes."""
        last = Step.trained(dataset, train)
        nearer = tuple(Step.trained(part, train) for part in nearer_datasets(dataset))
        return cls(dataset.schema, last.encoder, last.network, nearer)

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self.nearer, Step(self.encoder, self.network))

    def predict(self, table: Any, **spelling: Any) -> "pl.DataFrame":
        """Predictions for a file's or a frame's rows, or a series' forecasts past its last row.

        Columns are matched by name. `spelling` takes `decimal`, `day_first` and the like.
        """
        prediction = self.prediction(table, validated(Spelling, spelling))
        for note in prediction.notes:
            warnings.warn(note, PredictionWarning, stacklevel=2)
        return prediction.frame

    def prediction(self, table: Any, spelling: Spelling) -> "Prediction":
        """The same, with notes in place of warnings."""
        from spgrow.model.prediction import predict  # Polars, which a worker does without

        return predict(self.schema, self.steps, table, spelling)

    def to_onnx(self) -> "onnx.ModelProto":
        from spgrow.model.onnx_graph import export

        return export(self.schema, self.steps)

    def to_bytes(self) -> bytes:
        steps = [storage.StoredStep(step.encoder, step.network.to_bytes()) for step in self.steps]
        return storage.pack(storage.Stored(self.schema, self.network.neuron.name, steps))

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path)) as partial:
            partial.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str], neuron: str | Neuron | None = None) -> Self:
        """`neuron`, "file.py[:name]", is needed only for a user's own that torch alone can run."""
        if not Path(path).is_file():
            raise InputError(f"There is no model file at {path}.")
        try:
            stored = storage.unpack(Path(path).read_bytes())
            if isinstance(neuron, str) and neuron.endswith(".py"):
                neuron += f":{stored.neuron}"
            steps = [Step(s.encoder, from_bytes(s.network, neuron)) for s in stored.steps]
            for step in steps:  # to see that its parts fit
                step.predict(np.zeros((1, len(stored.schema.features))))
            return cls(stored.schema, steps[-1].encoder, steps[-1].network, tuple(steps[:-1]))
        except (SafetensorError, LookupError, TypeError):
            raise InputError(f"{path} is not a spgrow model, or is damaged.") from None
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load {path}: {error}") from None
