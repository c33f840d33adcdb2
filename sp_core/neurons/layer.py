"""Any neuron as a layer of a torch network."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from sp_core.neurons import PL, Neuron, resolve
from sp_core.settings.grown import Settings


class NeuronLayer(nn.Module):
    """(..., inputs) -> (..., outputs). It stands in for a Linear layer and its activation together.

    `weight` (sums, outputs, inputs) and `bias` (sums, outputs) hold the neuron's weighted sums, in
    the order of its arguments, and `scalars` (scalars, outputs) its learnt scalars, if it has any.
    `k` is a buffer: raise it with `layer.k.fill_(...)`. With `gate="unit"`, the gate of a neuron
    that has one is used at unit length.
    """

    k: Tensor

    def __init__(
        self,
        neuron: str | Neuron,
        inputs: int,
        outputs: int,
        k: float = Settings.k,
        *,
        scalar: float | None = None,
        bias: bool = True,
        gate: str = Settings.gate,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        checked = Settings(neuron, k=k, scalar=scalar, gate=gate)
        self.neuron, self.gate = resolve(neuron), checked.gate
        self.in_features, self.out_features = inputs, outputs
        self._start, scalars = self.neuron.scalar_start(checked.scalar), self.neuron.scalars
        sums = self.neuron.sums - scalars
        weight = torch.empty(sums, outputs, inputs, device=device, dtype=dtype)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(weight.new_empty(sums, outputs)) if bias else None
        self.scalars = nn.Parameter(weight.new_empty(scalars, outputs)) if scalars else None
        self.register_buffer("k", weight.new_tensor(checked.k))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Each weighted sum starts with the variance of an input."""
        bound = 1 / math.sqrt(max(self.in_features, 1))
        nn.init.uniform_(self.weight, -math.sqrt(3) * bound, math.sqrt(3) * bound)
        if self.bias is not None:
            nn.init.uniform_(self.bias, -bound, bound)
        if self.scalars is not None:
            nn.init.constant_(self.scalars, self._start)

    def forward(self, x: Tensor) -> Tensor:
        sharpness = [self.k] if self.neuron.has_k else []
        output: Tensor = self.neuron.value(*self._sums(x), *sharpness)
        return output

    def _sums(self, x: Tensor) -> list[Tensor]:
        weight: Tensor = self.weight
        if self.gate == "unit" and self.neuron.has_gate:
            weight = torch.cat([nn.functional.normalize(weight[:1], dim=-1), weight[1:]])
        bias = None if self.bias is None else self.bias.flatten()
        sums = list(nn.functional.linear(x, weight.flatten(0, 1), bias).chunk(len(weight), dim=-1))
        if self.scalars is not None:
            sums += [scalar.expand_as(sums[0]) for scalar in self.scalars]
        return sums

    def extra_repr(self) -> str:
        return f"{self.neuron.name!r}, {self._options()}"

    def _options(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}, gate={self.gate!r}"
        )


class SPLayer(NeuronLayer):
    """The layer of SP neurons: sigmoid(k h·x) w+·x + sigmoid(-k h·x) w-·x.

    `weight` (3, out, in) and `bias` (3, out) hold h, w+ and w- in that order. Setting `hard` gives
    PL, where a tie takes w+.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        k: float = Settings.k,
        *,
        bias: bool = True,
        gate: str = Settings.gate,
        hard: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(
            "sp", in_features, out_features, k, bias=bias, gate=gate, device=device, dtype=dtype
        )
        self.hard = hard

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = PL.value(*self._sums(x)) if self.hard else super().forward(x)
        return output

    def extra_repr(self) -> str:
        return f"{self._options()}, hard={self.hard}"
