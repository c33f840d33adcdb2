"""Networks of SP, ReLU and other neurons, grown a stage at a time.

Names are imported on first use, since torch, Numba and scikit-learn are slow to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sp_core.checks import check_neuron as check_neuron
    from sp_core.estimator import GrownRegressor as GrownRegressor
    from sp_core.growth import grow as grow
    from sp_core.layer import SPLayer as SPLayer
    from sp_core.network import Network as Network
    from sp_core.neurons import NEURONS as NEURONS
    from sp_core.neurons import Neuron as Neuron
    from sp_core.problem import Problem as Problem
    from sp_core.settings import Settings as Settings

_HOMES = {
    "GrownRegressor": "estimator",
    "NEURONS": "neurons",
    "Network": "network",
    "Neuron": "neurons",
    "Problem": "problem",
    "SPLayer": "layer",
    "Settings": "settings",
    "check_neuron": "checks",
    "grow": "growth",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
