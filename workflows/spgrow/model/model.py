"""The model and its file: safetensors, which holds numbers and text and never code."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import safetensors
import safetensors.numpy

from sp_core.networks.grown import Network
from sp_core.neurons import Neuron
from sp_core.rows.selection import Selection
from spgrow.atomic import replacing
from spgrow.data.dataset import Dataset, Floats
from spgrow.data.encoding import Encoder
from spgrow.data.schema import Schema
from spgrow.data.source import Spelling
from spgrow.errors import InputError

if TYPE_CHECKING:
    import onnx
    import polars as pl

    from spgrow.model.prediction import Prediction

# Raise it with any change to what is stored, and keep reading the earlier ones.
FORMAT = 1
_KEY = "spgrow.model"

# From inputs, their target and the dataset that they come from, for its groups and classes.
Train = Callable[[Selection, Floats, Dataset], Network]


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    encoder: Encoder
    network: Network

    @classmethod
    def trained(cls, dataset: Dataset, train: Train) -> Self:
        """A model of every row of the dataset, whose networks `train` makes."""
        encoder = Encoder.fit(dataset)
        return cls(dataset.schema, encoder, train(*encoder.pair(dataset), dataset))

    def predict(self, table: Any, **spelling: Any) -> "pl.DataFrame":
        """Predictions for a file's or a frame's rows, or a series' forecasts past its last row.

        Columns are matched by name. `spelling` takes `decimal`, `day_first` and the like.
        """
        return self.prediction(table, Spelling(**spelling)).frame

    def prediction(self, table: Any, spelling: Spelling) -> "Prediction":
        """The same, with notes on what was imputed or not recognised."""
        from spgrow.model.prediction import predict  # Polars, which a worker does without

        return predict(self.schema, self.predict_features, table, spelling)

    def predict_features(self, x: Floats) -> Floats:
        """x: (rows, features), as a dataset holds them."""
        return np.asarray(self.encoder.offset(x) + self.network.predict(self.encoder.encode(x)))

    def to_onnx(self) -> "onnx.ModelProto":
        from spgrow.model.onnx_graph import export

        return export(self.schema, self.encoder, self.network)

    def to_bytes(self) -> bytes:
        tensors = {f"encoder.{k}": np.ascontiguousarray(v) for k, v in vars(self.encoder).items()}
        tensors["network"] = np.frombuffer(self.network.to_bytes(), np.uint8)
        description = json.dumps(
            {"format": FORMAT, "neuron": self.network.neuron.name, "schema": asdict(self.schema)}
        )
        return safetensors.numpy.save(tensors, metadata={_KEY: description})

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path)) as partial:
            partial.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str], neuron: str | Neuron | None = None) -> Self:
        """`neuron`, "file.py[:name]", is needed only for a user's own that torch alone can run."""
        from pydantic import TypeAdapter

        if not Path(path).is_file():
            raise InputError(f"There is no model file at {path}.")
        try:
            with safetensors.safe_open(path, "np") as file:
                description = json.loads((file.metadata() or {})[_KEY])
                if description["format"] > FORMAT:
                    raise ValueError(f"its format, {description['format']}, needs a newer spgrow")
                arrays = {f.name: file.get_tensor(f"encoder.{f.name}") for f in fields(Encoder)}
                stored = file.get_tensor("network").tobytes()
            if isinstance(neuron, str) and neuron.endswith(".py"):
                neuron += f":{description['neuron']}"
            model = cls(
                TypeAdapter(Schema).validate_python(description["schema"]),
                Encoder(**arrays),
                Network.from_bytes(stored, neuron),
            )
            model.predict_features(np.zeros((1, len(model.schema.features))))  # its parts fit
        except (safetensors.SafetensorError, LookupError, TypeError):
            raise InputError(f"{path} is not a spgrow model, or is damaged.") from None
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load {path}: {error}") from None
        return model
