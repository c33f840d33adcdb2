"""The tests that any neuron must pass."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from sp_core.engines import Engine
from sp_core.engines.autograd import TorchEngine
from sp_core.engines.fused import FusedEngine
from sp_core.networks.weights import Architecture, Array, Weights
from sp_core.neurons import Neuron, resolve
from sp_core.rows.problem import Problem


def check_neuron(neuron: str | Neuron) -> str:
    """Test a neuron, and return the engine that will train it: "fused" or "torch".

    Raises ValueError, saying what is wrong, unless the neuron is finite, works element by element,
    has derivatives that match autograd, and computes the same on both engines.
    """
    neuron = resolve(neuron)
    for scale, k in ((1, 0.5), (1, 10), (30, 10)):
        _check_arithmetic(
            neuron, scale * np.random.default_rng(0).normal(size=(neuron.sums, 4, 50)), k
        )
    if neuron.fused_formula is None:
        return "torch"
    rng = np.random.default_rng(0)
    table = Problem(rng.normal(size=(300, 3)), rng.normal(size=300)).scaled(whiten=False).train
    architecture = Architecture(neuron, 2.0, skip=False, unit_gate=False)
    free: Weights = architecture.free(2, 4)
    weights = free.like(free.flat() * rng.normal(size=len(free.flat())) / 2)
    engines: list[Engine] = [FusedEngine(architecture, "cpu"), TorchEngine(architecture, "cpu")]
    losses = (engine.loss(weights, table, table.tiled(table.y)) for engine in engines)
    fused, reference = (np.r_[loss(weights.flat())] for loss in losses)
    _require_close(neuron, fused, reference, 1e-3, "the compiled code differs from torch")
    return "fused"


def _check_arithmetic(neuron: Neuron, numbers: Array, k: float) -> None:
    """`numbers` is (sums, neurons, rows)."""
    sums = torch.tensor(numbers, requires_grad=True)
    try:
        values = neuron(sums.unbind(), k)
        alone = neuron(sums[:, :1, :1].unbind(), k)
        written = neuron.partials(sums.unbind(), k) if neuron.derivatives else ()
        (partials,) = torch.autograd.grad(values.sum(), sums)
    except (TypeError, AttributeError, RuntimeError) as error:
        raise ValueError(f"neuron {neuron.name!r} fails on tensors: {error}") from error
    if values.shape != sums.shape[1:]:
        raise ValueError(f"neuron {neuron.name!r} must return one value per element of its sums")
    if not (values.isfinite().all() and partials.isfinite().all()):
        reach = f"sums within ±{np.abs(numbers).max():.0f} and k = {k}"
        raise ValueError(f"neuron {neuron.name!r} or its gradient is not finite for {reach}")
    _require_close(
        neuron, alone, values[:1, :1], 1e-9, "its value depends on other rows or neurons"
    )
    for place, partial in enumerate(written):
        fault = f"the derivative by sum {place + 1} differs from autograd's"
        _require_close(neuron, partial, partials[place], 1e-6, fault)


def _require_close(neuron: Neuron, found: Any, wanted: Any, tolerance: float, fault: str) -> None:
    found, wanted = (torch.as_tensor(x, dtype=torch.float64).detach() for x in (found, wanted))
    if not torch.allclose(found, wanted, rtol=tolerance, atol=tolerance):
        raise ValueError(
            f"neuron {neuron.name!r}: {fault}, by up to {(found - wanted).abs().max():.3g}"
        )
