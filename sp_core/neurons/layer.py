"""SP neurons as a layer of a torch network."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from sp_core.neurons import NEURONS, PL
from sp_core.settings.grown import Settings

_SP, _PL = NEURONS["sp"].value, PL.value


class SPLayer(nn.Module):
    """(..., in_features) -> (..., out_features): sigmoid(k h·x) w+·x + sigmoid(-k h·x) w-·x.

    It stands in for a Linear layer and its activation together. `weight` (3, out, in) and `bias`
    (3, out) hold h, w+ and w- in that order. `k` is a buffer: raise it with `layer.k.fill_(...)`.
    With `gate="unit"`, h is used at unit length. Setting `hard` gives PL, where a tie takes w+.
    """

    k: Tensor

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
        super().__init__()
        checked = Settings(k=k, gate=gate)
        self.in_features, self.out_features = in_features, out_features
        self.gate, self.hard = checked.gate, hard
        weight = torch.empty(3, out_features, in_features, device=device, dtype=dtype)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(weight.new_empty(3, out_features)) if bias else None
        self.register_buffer("k", weight.new_tensor(checked.k))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Each weighted sum starts with the variance of an input, and the output near it."""
        bound = 1 / math.sqrt(max(self.in_features, 1))
        nn.init.uniform_(self.weight, -math.sqrt(3) * bound, math.sqrt(3) * bound)
        if self.bias is not None:
            nn.init.uniform_(self.bias, -bound, bound)

    def forward(self, x: Tensor) -> Tensor:
        weight: Tensor = self.weight
        if self.gate == "unit":
            weight = torch.cat([nn.functional.normalize(weight[:1], dim=-1), weight[1:]])
        bias = None if self.bias is None else self.bias.flatten()
        sums = nn.functional.linear(x, weight.flatten(0, 1), bias).chunk(3, dim=-1)
        output: Tensor = _PL(*sums) if self.hard else _SP(*sums, self.k)
        return output

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}, gate={self.gate!r}, hard={self.hard}"
        )
