"""Rows as the engines read them: float32 tiles that stay in the cache."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sp_core.networks.weights import Array
from sp_core.rows.selection import Rows, blocks


def tile_height(columns: int) -> int:
    """The rows in a tile, which should stay in the first-level cache during a step."""
    return 256 if columns <= 32 else 128


def aligned(*shape: int) -> Array:
    """float32 zeros that start on a cache line."""
    raw = np.zeros(math.prod(shape) + 16, np.float32)
    start = -raw.__array_interface__["data"][0] % 64 // 4
    return raw[start : start + raw.size - 16].reshape(shape)


@dataclass(frozen=True, eq=False)
class Tiled:
    """Scaled rows, in an order of their own. The last tile is filled up with rows of weight 0."""

    tiles: Array  # (tiles, columns + 1, height) float32; the last column is 1
    weight: Array  # (tiles, height) float32, of mean 1 over the real rows
    y: Array  # (rows,) float64

    @staticmethod
    def of(rows: Rows, scale: Callable[[Array], Array], columns: int) -> Tiled:
        """`scale` makes `columns` columns of a block of x. y is taken as it is."""
        count, height = len(rows.y), tile_height(columns + 1)
        # Shuffled, so that any few tiles are a fair sample even of a sorted table.
        order = np.random.default_rng(0).permutation(count)
        tiles = aligned(-(-count // height), columns + 1, height)
        tiles[:, -1] = 1
        for block in blocks(count):
            with np.errstate(over="ignore"):  # growth reports validation rows that are this far out
                z = scale(rows.x[order[block]])
                for at, start in enumerate(range(0, len(z), height), block.start // height):
                    part = z[start : start + height]
                    tiles[at, :-1, : len(part)] = part.T
        weight = aligned(len(tiles), height)
        weight.ravel()[:count] = rows.weight[order]
        return Tiled(tiles, weight, rows.y[order])

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def height(self) -> int:
        return int(self.tiles.shape[2])

    def mse(self, errors: Array) -> float:
        """The weighted mean square of (rows,) errors."""
        return (
            float(np.einsum("i,i,i", errors, errors, self.weight.ravel()[: self.rows])) / self.rows
        )

    def tiled(self, values: Array) -> Array:
        """(rows,) -> (tiles, height) float32."""
        tiles = np.zeros(self.weight.shape, np.float32)
        tiles.ravel()[: self.rows] = values
        return tiles
