"""The `loader_module` through which `mlflow.pyfunc.load_model` opens a saved model."""

from dataclasses import dataclass
from typing import Any

from spgrow.model.model import Model


@dataclass(frozen=True)
class _Pyfunc:
    model: Model

    def predict(self, frame: Any, params: dict[str, Any] | None = None) -> Any:
        """A pandas frame: a table's prediction under its own index, or a series' forecasts."""
        result = self.model.predict(frame).drop("row", strict=False).to_pandas()
        if not self.model.schema.series and hasattr(frame, "index"):
            result.index = frame.index
        return result


def _load_pyfunc(path: str) -> _Pyfunc:
    return _Pyfunc(Model.load(path))
