"""The compiled loops of the fused engine. Only `activation` depends on the neuron."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from sp_core.deep import passes
from sp_core.deep.products import HEIGHT, RUN, correlate, gather, project, propagate
from sp_core.deep.recipe import BETAS
from sp_core.engines.compiling import OPTIONS, call, named_by_content
from sp_core.formula import Formula
from sp_core.networks.weights import Array

# What compiled code depends on here, for the cache's key.
_SOURCES = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
_inner: Any = numba.extending.register_jitable(no_cfunc_wrapper=True, **OPTIONS)

# A layer: its sizes, where it lies in a member's weights, and where in `Plan.tiles`.
LAYER = np.dtype(
    [
        (name, np.int64)
        for name in ("inputs", "weighted", "count", "weight", "bias", "features", "sums")
    ]
)


class Plan(NamedTuple):
    """A network's shape, and room for one tile of rows. Arrays of numbers are float32."""

    layers: Array  # (hidden layers + 1,) of LAYER
    classes: int
    embedding: int  # where its scales start in a member's weights; 0 without one
    sources: Array  # (waves,) int64
    activation: int  # the address of the neuron's code
    k: Array  # (1,)
    tiles: Array  # (any, STRIDE): each layer's features and sums
    z: Array  # (columns, STRIDE); the first layer's features, unless there is an embedding
    partials: Array  # (2 * waves, STRIDE)
    slopes: Array  # (most inputs, STRIDE): the loss's, by a layer's features
    turned: Array  # room for a layer's features, transposed
    places: Array  # (HEIGHT,) int64
    y: Array  # (HEIGHT,)
    weight: Array  # (HEIGHT,)
    loss: Array  # (1,)


class Member(NamedTuple):
    """(size,) float32 each, in whole vectors with one to spare."""

    weights: Array
    gradient: Array
    mean: Array
    square: Array
    average: Array
    pace: Array
    decay: Array


@_inner  # type: ignore[untyped-decorator]
def _forward(plan: Plan, weights: Array, rows: int) -> None:
    """Leaves the loss in the plan, and its slopes in place of the last layer's sums."""
    tiles, columns, waves = plan.tiles, len(plan.z), len(plan.sources)
    if plan.embedding:
        passes.scale(tiles, plan.z, weights[plan.embedding :], columns, rows)
        for at in range(waves):
            own, z = weights[plan.embedding + columns + at :], plan.z[plan.sources[at]]
            passes.wave(tiles[columns + at], plan.partials[2 * at], z, own, waves, rows)
    for at in range(len(plan.layers)):
        layer = plan.layers[at]
        weight, bias = weights[layer.weight :], weights[layer.bias :]
        sums, features = tiles[layer.sums], tiles[layer.features]
        project(sums, weight, bias, features, layer.weighted, layer.inputs, rows)
        for scalar in range(layer.weighted, layer.count):
            for row in range(rows):
                tiles[layer.sums + scalar, row] = bias[scalar]
        if at + 1 < len(plan.layers):
            after = plan.layers[at + 1]
            call(plan.activation, (tiles[after.features], sums, plan.k, after.inputs, rows))
        elif plan.classes:
            passes.log_loss(sums, plan.y, plan.weight, plan.loss, plan.classes, rows)
        else:
            passes.squared_error(sums, plan.y, plan.weight, plan.loss, rows)


@_inner  # type: ignore[untyped-decorator]
def _backward(plan: Plan, weights: Array, gradient: Array, rows: int) -> None:
    tiles, slopes, last = plan.tiles, plan.slopes, len(plan.layers) - 1
    for at in range(last, -1, -1):
        layer = plan.layers[at]
        sums, features = tiles[layer.sums], tiles[layer.features]
        if at == last:
            passes.add_rows(gradient[layer.bias :], sums, layer.count, rows)
        else:
            width = plan.layers[at + 1].inputs
            passes.chain(sums, slopes, gradient[layer.bias :], layer.count, width, rows)
        own = gradient[layer.weight :]
        correlate(own, sums, features, plan.turned, layer.weighted, layer.inputs, rows)
        if at or plan.embedding:
            propagate(slopes, weights[layer.weight :], sums, layer.weighted, layer.inputs, rows)
    if plan.embedding:
        columns, waves = len(plan.z), len(plan.sources)
        passes.scale_gradient(gradient[plan.embedding :], slopes, plan.z, columns, rows)
        for at in range(waves):
            own, z = gradient[plan.embedding + columns + at :], plan.z[plan.sources[at]]
            passes.wave_gradient(own, slopes[columns + at], plan.partials[2 * at], z, waves, rows)


def _run(
    plan: Plan,
    member: Member,
    z: Array,
    y: Array,
    weight: Array,
    places: Array,
    rates: Array,
    averaging: float,
    steps_done: int,
) -> float:
    """The sum of the losses on (batches, rows) places.

    With rates, it steps after each batch. With none, it scores the running average.
    """
    total, batch = 0.0, places.shape[1]
    for step in range(len(places)):
        for start in range(0, batch, HEIGHT):
            real = HEIGHT if start + HEIGHT < batch else batch - start
            rows = (real + RUN - 1) & -RUN  # filled up with copies of weight 0
            for row in range(rows):
                place = np.uint64(places[step, start + row if row < real else start])
                plan.y[row], plan.weight[row] = y[place], weight[place] if row < real else 0
                plan.places[row] = place
            gather(plan.z, z, plan.places, z.shape[1], rows)
            plan.loss[0] = 0
            _forward(plan, member.weights if len(rates) else member.average, rows)
            total += plan.loss[0]
            if len(rates):
                _backward(plan, member.weights, member.gradient, rows)
        if len(rates):
            steps = float(steps_done + step + 1)
            passes.adamw(
                member.weights,
                member.gradient,
                member.mean,
                member.square,
                member.average,
                member.pace,
                member.decay,
                len(member.weights),
                np.float32(1 / batch),
                np.float32(rates[step]),
                np.float32(1 / (1 - BETAS[0] ** steps)),
                np.float32(1 / (1 - BETAS[1] ** steps)),
                np.float32(averaging),
            )
    return total


run = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **OPTIONS)(
    named_by_content(_run, _SOURCES)
)


def _activate(values: Any, sums: Any, k: Any, width: int, rows: int) -> None:
    emit(values, sums, k, width, rows)  # type: ignore[name-defined]  # noqa: F821


@cache
def activation(formula: Formula) -> Any:
    """A neuron's `passes.activation` as a C function."""
    function = named_by_content(_activate, (_SOURCES, formula), emit=passes.activation(formula))
    floats = types.CPointer(types.float32)
    signature = types.void(floats, floats, floats, types.int64, types.int64)
    return numba.cfunc(signature, cache=True, **OPTIONS)(function)
