"""Every setting of a deep network: its name, default, bounds and help text, written once."""

from __future__ import annotations

from dataclasses import dataclass, field

from sp_core.neurons import Neuron
from sp_core.settings.fields import (
    INPUTS,
    NEURON,
    check,
    device_setting,
    engine_setting,
    scalar_setting,
    setting,
)


@dataclass(frozen=True)
class DeepSettings:
    """How a deep network is shaped and trained. `settings.fields` describes the metadata."""

    neuron: str | Neuron = field(default="sp", metadata=NEURON)
    layers: int = setting(2, "Hidden layers.", kind=int, low=1, high=4)
    width: int = setting(24, "Neurons in each hidden layer.", kind=int, low=1, high=8192)
    members: int = setting(
        8,
        "Networks that each hold out other rows, and whose predictions are averaged.",
        kind=int,
        low=1,
        high=256,
    )
    k: float = setting(3.0, "Sharpness of the gate.", kind=float, low=1e-6, high=1e6)
    scalar: float | None = scalar_setting()
    learning_rate: float = setting(
        0.02, "AdamW's largest step size.", kind=float, low=1e-12, high=1e30
    )
    weight_decay: float = setting(
        0.05,
        "AdamW's decay: each step shrinks the weights by this times the step size.",
        kind=float,
        low=0,
        high=1e9,
    )
    epochs: int = setting(
        40,
        "Passes over the rows; on a small table, an epoch is 8 batches.",
        kind=int,
        low=1,
        high=1_000_000,
    )
    batch_size: int = setting(64, "Rows in each step.", kind=int, low=1, high=1_000_000)
    inputs: str = setting(
        "embeddings",
        "How numbers enter: standardised, robustly scaled, in bins, or with learnt waves.",
        choices=(*INPUTS, "embeddings"),
    )
    engine: str = engine_setting()
    device: str = device_setting()

    def __post_init__(self) -> None:
        check(self)
