"""Rows made ready for training: scaled in float64, then laid out in float32 tiles."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from sp_core.networks.weights import Array
from sp_core.rows.inputs import count_columns
from sp_core.rows.scaling import Columns, Scaling
from sp_core.rows.selection import Rows, Selection, checked, moments
from sp_core.rows.tiles import Tiled


@dataclass(frozen=True, eq=False)
class Scaled:
    """A problem's rows under one scaling of the inputs."""

    scaling: Scaling
    train: Tiled
    validation: Tiled | None


class Problem:
    """Training rows, and optionally validation rows as (x, y) or (x, y, weights).

    x is (rows, inputs) and is not copied; y is (rows,). Scaling is fitted on the training rows.
    What is derived is kept, so that the many trials on one fold share it.
    """

    def __init__(
        self,
        x: ArrayLike | Selection,
        y: ArrayLike,
        *,
        validation: tuple[Any, ...] | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        self._train = checked(x, y, sample_weight)
        self._validation = None if validation is None else checked(*validation)
        self.inputs: int = self._train.x.shape[1]
        if self._validation and self._validation.x.shape[1] != self.inputs:
            raise ValueError(f"the validation rows must have {self.inputs} inputs, like x")
        self._scaled: dict[tuple[bool, str], Scaled] = {}
        self._fitted: dict[str, Columns] = {}
        self._columns: dict[str, int] = {}

    def columns(self, inputs: str) -> int:
        """How many columns the hidden layer reads, under this value of the setting `inputs`."""
        if inputs not in self._columns:
            self._columns[inputs] = count_columns(inputs, self._train.x, self._train.weight)
        return self._columns[inputs]

    @property
    def x_moments(self) -> tuple[Array, Array]:
        """(inputs,) means and standard deviations; exactly 0 for a constant column."""
        columns = self._fit("standard")
        return columns.centre, columns.spread

    @cached_property
    def y_moments(self) -> tuple[float, float]:
        """The target's mean and standard deviation, or 1 if it is constant."""
        centre, spread = moments(self._train.y[:, None], self._train.weight)
        return float(centre[0]), float(spread[0]) or 1.0

    def scaled(self, whiten: bool, inputs: str = "standard") -> Scaled:
        if (whiten, inputs) not in self._scaled:
            self._scaled.clear()  # tiles take far more memory to keep than time to make again
            scaling = self._fit(inputs).scaling(whiten)
            validation = self._tiled(self._validation, scaling) if self._validation else None
            train = self._tiled(self._train, scaling)
            self._scaled[whiten, inputs] = Scaled(scaling, train, validation)
        return self._scaled[whiten, inputs]

    def slopes(self) -> Array:
        """(inputs,): the least-squares slopes of y on x."""
        return self._fit("standard").slopes(self._train.y - self.y_moments[0])

    def _fit(self, inputs: str) -> Columns:
        if inputs not in self._fitted:
            self._fitted[inputs] = Columns(self._train, inputs)
        return self._fitted[inputs]

    def _tiled(self, rows: Rows, scaling: Scaling) -> Tiled:
        centre, spread = self.y_moments
        return Tiled.of(replace(rows, y=(rows.y - centre) / spread), scaling, len(scaling.centre))
