"""Networks of SP, ReLU and other neurons: grown a stage at a time, or deep.

Names are imported on first use, since torch, Numba and scikit-learn are slow to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sp_core.deep import DeepProblem as DeepProblem
    from sp_core.estimators.deep import DeepClassifier as DeepClassifier
    from sp_core.estimators.deep import DeepRegressor as DeepRegressor
    from sp_core.estimators.grown import GrownRegressor as GrownRegressor
    from sp_core.growth import grow as grow
    from sp_core.networks.deep import DeepNetwork as DeepNetwork
    from sp_core.networks.grown import Network as Network
    from sp_core.neurons import NEURONS as NEURONS
    from sp_core.neurons import Neuron as Neuron
    from sp_core.neurons.checks import check_neuron as check_neuron
    from sp_core.neurons.layer import NeuronLayer as NeuronLayer
    from sp_core.neurons.layer import SPLayer as SPLayer
    from sp_core.rows.problem import Problem as Problem
    from sp_core.settings.deep import DeepSettings as DeepSettings
    from sp_core.settings.grown import Settings as Settings

_HOMES = {
    "DeepClassifier": "estimators.deep",
    "DeepNetwork": "networks.deep",
    "DeepProblem": "deep",
    "DeepRegressor": "estimators.deep",
    "DeepSettings": "settings.deep",
    "GrownRegressor": "estimators.grown",
    "NEURONS": "neurons",
    "Network": "networks.grown",
    "Neuron": "neurons",
    "NeuronLayer": "neurons.layer",
    "Problem": "rows.problem",
    "SPLayer": "neurons.layer",
    "Settings": "settings.grown",
    "check_neuron": "neurons.checks",
    "grow": "growth",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
