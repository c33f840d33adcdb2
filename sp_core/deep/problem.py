"""The rows that deep networks train on, and what the trials on those rows share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sp_core.networks.weights import Array
from sp_core.rows.inputs import InputMap, reciprocal
from sp_core.rows.selection import Rows, Selection, blocks, checked, moments

CELLS = 2**22  # of a table that is mapped once and kept; a larger one is mapped as it is used


@dataclass(frozen=True, eq=False)
class EngineRows:
    """Rows as an engine takes them, in float32."""

    z: Array  # (rows, columns)
    y: Array  # (rows,): the standardised target, or each row's class
    weight: Array  # (rows,)


class MappedRows:
    """Rows under one map of the inputs."""

    def __init__(self, rows: Rows, input_map: InputMap) -> None:
        self.rows, self._map = rows, input_map
        small = len(rows.y) * input_map.columns <= CELLS
        self._whole = self._table(np.arange(len(rows.y))) if small else None

    def take(self, places: Array) -> tuple[EngineRows, Array]:
        """A table that holds the rows at `places`, and their places in it, in the same shape."""
        if self._whole is not None:
            return self._whole, places
        return self._table(places.ravel()), np.arange(places.size).reshape(places.shape)

    def _table(self, places: Array) -> EngineRows:
        rows, z = self.rows, np.empty((len(places), self._map.columns), np.float32)
        with np.errstate(over="ignore"):  # training reports validation rows that are this far out
            for block in blocks(len(places)):
                z[block] = self._map(rows.x[places[block]])
            y = rows.y[places].astype(np.float32)
        return EngineRows(z, y, rows.weight[places].astype(np.float32))


class DeepProblem:
    """Training rows, and optionally validation rows as (x, y) or (x, y, weights).

    x is (rows, inputs) and is not copied. y is (rows,): numbers, or, if `classes` is not 0, each
    row's class, counted from 0. Rows with one label in `groups` are held out together.
    What is derived is kept, so that the many trials on one fold share it.
    """

    def __init__(
        self,
        x: ArrayLike | Selection,
        y: ArrayLike,
        *,
        classes: int = 0,
        validation: tuple[Any, ...] | None = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        if classes < 0:
            raise ValueError(f"classes must be their number, or 0 for regression, not {classes}")
        rows = checked(x, y, sample_weight)
        self.classes, self.inputs = classes, rows.x.shape[1]
        self.centre, self.spread = 0.0, 1.0  # of the target
        if not classes:
            centre, spread = moments(rows.y[:, None], rows.weight)
            self.centre, self.spread = float(centre[0]), float(spread[0]) or 1.0
        self.train = self._standardised(rows)
        self.validation = None if validation is None else self._standardised(checked(*validation))
        self.groups = None if groups is None else np.asarray(groups)
        if self.groups is not None:
            if self.groups.shape != np.shape(y):
                raise ValueError(f"groups must have shape {np.shape(y)}, not {self.groups.shape}")
            if sample_weight is not None:
                self.groups = self.groups[np.asarray(sample_weight, float) > 0]
        self._maps: dict[str, InputMap] = {}
        self._mapped: dict[tuple[Rows, InputMap], MappedRows] = {}

    def input_map(self, inputs: str) -> InputMap:
        """The fitted map for a value of the setting `inputs`."""
        kind = "robust" if inputs == "embeddings" else inputs
        if kind not in self._maps:
            fitted = InputMap.fit(kind, self.train.x, self.train.weight)
            if kind == "robust":
                # A 0/1 column has no quartiles to speak of, and would be several times too large.
                low, high = self._ends
                gain = reciprocal(np.where(fitted.gain > 0, high - low, 0))
                gain[self.graded] = fitted.gain[self.graded]
                fitted = replace(fitted, gain=gain)
            self._maps[kind] = fitted
        return self._maps[kind]

    def mapped(self, rows: Rows, inputs: str) -> MappedRows:
        """`rows` is `train` or `validation`."""
        key = rows, self.input_map(inputs)
        if key not in self._mapped:
            self._mapped[key] = MappedRows(*key)
        return self._mapped[key]

    @cached_property
    def graded(self) -> Array:
        """The inputs with more than two values. Any function of the others is a straight line."""
        low, high = self._ends
        between = [((low < block) & (block < high)).any(axis=0) for block in self._blocks()]
        return np.flatnonzero(np.any(between, axis=0))

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        """(inputs,) least and greatest values."""
        ends = np.array([(block.min(axis=0), block.max(axis=0)) for block in self._blocks()], float)
        return ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)

    def _blocks(self) -> Iterator[Array]:
        return (self.train.x[block] for block in blocks(len(self.train.y)))

    @cached_property
    def shares(self) -> Array:
        """(classes,) shares of the training rows. Each has half a row more, so that none is 0."""
        counts = np.bincount(self.train.y.astype(int), self.train.weight, self.classes) + 0.5
        shares: Array = counts / counts.sum()
        return shares

    def _standardised(self, rows: Rows) -> Rows:
        if rows.x.shape[1] != self.inputs:
            raise ValueError(f"the validation rows must have {self.inputs} inputs, like x")
        if not self.classes:
            return replace(rows, y=(rows.y - self.centre) / self.spread)
        if not np.isin(rows.y, np.arange(self.classes)).all():
            raise ValueError(f"y must hold whole numbers from 0 to {self.classes - 1}: the classes")
        return rows
