"""Every setting of growth: its name, default, bounds and help text, written once."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from sp_core.neurons import Neuron
from sp_core.settings.fields import (
    INPUTS,
    NEURON,
    check,
    device_setting,
    engine_setting,
    scalar_setting,
    setting,
    within,
)
from sp_core.settings.schedules import SCHEDULES

WIDEST = 100_000


def _widths(value: Any) -> tuple[int, ...]:
    widths = tuple(value) if hasattr(value, "__iter__") else ()
    whole = widths and all(within(width, int, 1) for width in widths)
    if not whole or any(a >= b for a, b in pairwise(widths)):
        raise ValueError(f"schedule must be a name or a list of rising widths, not {value!r}")
    return tuple(map(int, widths))


@dataclass(frozen=True)
class Settings:
    """How a network is grown. The defaults are the paper's method."""

    neuron: str | Neuron = field(default="sp", metadata=NEURON)
    skip: bool = setting(False, "Add a linear term from the inputs to the output.", kind=bool)
    k: float = setting(10.0, "Sharpness of the gate.", kind=float, low=1e-6, high=1e6)
    k_growth: float = setting(
        1.0,
        "Factor by which k rises during a stage; 1 keeps it fixed.",
        kind=float,
        low=1,
        high=1e6,
    )
    gate: str = setting(
        "free",
        'Whether the gate\'s weights are free, or kept at unit length ("unit").',
        choices=("free", "unit"),
    )
    learning_rate: float = setting(
        0.03, "Adam's step size for new neurons.", kind=float, low=1e-12, high=1e30
    )
    schedule: str | tuple[int, ...] = setting(
        "one",
        "Neurons added per stage: one, a block of 4, as many as there are, or a list of widths.",
        choices=tuple(SCHEDULES),
        otherwise=_widths,
    )
    steps: int = setting(200, "Adam steps per stage.", kind=int, low=1, high=10_000_000)
    candidates: int = setting(
        1, "Starts tried per stage; the best is kept.", kind=int, low=1, high=10_000
    )
    refit: str = setting(
        "none",
        "What is retrained after a stage: nothing (the paper), the output weights, or all weights.",
        choices=("none", "output", "all"),
    )
    refit_steps: int = setting(
        10, 'Second-order steps per stage, for refit = "all".', kind=int, low=1, high=1_000_000
    )
    weight_decay: float = setting(
        0.0,
        "Penalty on squared weights, relative to the noise: 1 is a standard normal prior.",
        kind=float,
        low=0,
        high=1e9,
    )
    members: int = setting(
        1,
        "Parts that share the neurons, are trained apart, and are averaged into one network.",
        kind=int,
        low=1,
        high=1000,
    )
    whiten: bool = setting(False, "Decorrelate the inputs, besides scaling them.", kind=bool)
    max_neurons: int = setting(32, "Stop at this many neurons.", kind=int, low=1, high=WIDEST)
    max_parameters: int | None = setting(
        None, "Stop before the network has more parameters than this.", kind=int, low=1, high=10**12
    )
    target_mse: float | None = setting(
        None, "Stop once the training MSE is at most this.", kind=float, low=0, high=1e300
    )
    patience: int | None = setting(
        None,
        "Stop after this many stages without a better validation error.",
        kind=int,
        low=1,
        high=WIDEST,
    )
    engine: str = engine_setting()
    device: str = device_setting()
    inputs: str = setting(
        "standard",
        "How numbers enter: standardised, scaled by quartiles with outliers held in, or in bins.",
        choices=INPUTS,
    )
    scalar: float | None = scalar_setting()
    refit_matrix: int = setting(
        1500,
        "Weights (or rows, if fewer) up to which a full refit uses their curvature.",
        kind=int,
        low=0,
        high=20_000,
    )

    def __post_init__(self) -> None:
        check(self)
