"""Does this neuron beat ReLU on my data, and at what cost?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spgrow.api import run
    from spgrow.errors import InputError, SpgrowError
    from spgrow.model import Model, PredictionWarning
    from spgrow.outcome import Results, load

__all__ = ["InputError", "Model", "PredictionWarning", "Results", "SpgrowError", "load", "run"]

_HOMES = {
    "InputError": "errors",
    "Model": "model",
    "PredictionWarning": "model",
    "Results": "outcome",
    "SpgrowError": "errors",
    "load": "outcome",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command starts at once."""
    if name not in _HOMES:
        raise AttributeError(f"module 'spgrow' has no attribute {name!r}")
    return getattr(import_module(f"spgrow.{_HOMES[name]}"), name)
