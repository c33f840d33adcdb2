"""The work of a step beside its matrix products, as vector code. Tiles are as in `products`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sp_core import ops
from sp_core.deep.products import RUN, STRIDE
from sp_core.deep.recipe import BETAS, EPSILON
from sp_core.engines.functions import evaluate
from sp_core.engines.lanes import LANES, Memory, Total, Value, loop, vectorised
from sp_core.formula import Formula, trace

# Added to each gradient, so that a dead neuron's moments never become subnormal, which is slow.
_FLOOR = 1e-17
_LEAST_EXPONENT = -40.0  # of a class's odds, for the same reason


def activation(formula: Formula) -> Any:
    """Stores a layer's values, and its partial derivatives in place of its sums."""
    count = len(formula.results) - 1

    def emit(values: Memory, sums: Memory, k: Memory, width: Value, rows: Value) -> None:
        length = 2 * LANES  # any longer, and a neuron's numbers outgrow the registers
        values, sums, k = (each.in_vectors_of(length) for each in (values, sums, k))
        sharpness = k.spread(0)
        for neuron in loop(0, width):
            for row in loop(0, rows, length):
                places = [(neuron + width * j) * STRIDE + row for j in range(count)]
                value, *partials = evaluate(formula, [*(sums[at] for at in places), sharpness])
                values[places[0]] = value
                for at, partial in zip(places, partials, strict=True):
                    sums[at] = partial

    return vectorised(emit)


@vectorised
def chain(
    sums: Memory, slopes: Memory, gradient: Memory, count: Value, width: Value, rows: Value
) -> None:
    """Turns the partials in `sums` into the loss's slopes, and adds up the biases' gradient."""
    sums, slopes = _runs(sums, slopes)
    for first in loop(0, count, width):
        for neuron in loop(0, width):
            total = Total(sums[0].like(0))
            for row in loop(0, rows, RUN):
                at = (first + neuron) * STRIDE + row
                sums[at] = slope = sums[at] * slopes[neuron * STRIDE + row]
                total.add(slope)
            _add(gradient + first + neuron, total)


@vectorised
def squared_error(outputs: Memory, y: Memory, weight: Memory, loss: Memory, rows: Value) -> None:
    """Adds to the loss, and leaves its slopes in place of the outputs."""
    outputs, y, weight = _runs(outputs, y, weight)
    total = Total(y[0].like(0))
    for row in loop(0, rows, RUN):
        error = outputs[row] - y[row]
        total.add(error * weight[row] * error)
        outputs[row] = error * weight[row] * 2
    _add(loss, total)


@vectorised
def log_loss(
    outputs: Memory, y: Memory, weight: Memory, loss: Memory, classes: Value, rows: Value
) -> None:
    """Like `squared_error`. y counts down by one a class, so that it is 0 at the true one."""
    outputs, y, weight = _runs(outputs, y, weight)
    zero = y[0].like(0)
    total = Total(zero)
    for row in loop(0, rows, RUN):
        # The largest output is taken off all, so that none overflows.
        largest = outputs + classes * STRIDE + row
        largest[0] = outputs[row]
        for at in loop(row, classes * STRIDE, STRIDE):
            largest[0] = outputs[at].compare(largest[0], ">").where(outputs[at], largest[0])
        odds, true, distance = Total(zero), Total(zero), Total(y[row])
        for at in loop(row, classes * STRIDE, STRIDE):
            exponent = outputs[at] - largest[0]
            true.add(distance.value.compare(0, "==").where(exponent, zero))
            (outputs[at],) = _apply(_odds, exponent)
            odds.add(outputs[at])
            distance.add(zero.like(-1))
        (logarithm,) = _apply(lambda x: [ops.log(x)], odds.value)
        total.add((logarithm - true.value) * weight[row])
        share, distance = weight[row] / odds.value, Total(y[row])
        for at in loop(row, classes * STRIDE, STRIDE):
            wanted = distance.value.compare(0, "==").where(weight[row], zero)
            outputs[at] = outputs[at] * share - wanted
            distance.add(zero.like(-1))
    _add(loss, total)


@vectorised
def add_rows(gradient: Memory, tile: Memory, count: Value, rows: Value) -> None:
    """gradient += each feature's sum over the rows."""
    (tile,) = _runs(tile)
    for feature in loop(0, count):
        total = Total(tile[0].like(0))
        for row in loop(0, rows, RUN):
            total.add(tile[feature * STRIDE + row])
        _add(gradient + feature, total)


@vectorised
def scale(features: Memory, z: Memory, scales: Memory, columns: Value, rows: Value) -> None:
    features, z, scales = _runs(features, z, scales)
    for column in loop(0, columns):
        for row in loop(0, rows, RUN):
            at = column * STRIDE + row
            features[at] = z[at] * scales.spread(column)


@vectorised
def scale_gradient(
    gradient: Memory, slopes: Memory, z: Memory, columns: Value, rows: Value
) -> None:
    slopes, z = _runs(slopes, z)
    for column in loop(0, columns):
        total = Total(z[0].like(0))
        for row in loop(0, rows, RUN):
            total.add(slopes[column * STRIDE + row] * z[column * STRIDE + row])
        _add(gradient + column, total)


@vectorised
def wave(
    feature: Memory, partials: Memory, z: Memory, weights: Memory, waves: Value, rows: Value
) -> None:
    """One wave, whose frequency, phase and height lie `waves` apart in `weights`.

    `partials` is (2, STRIDE): its derivatives by the phase, and by the height.
    """
    feature, partials, z, weights = _runs(feature, partials, z, weights)
    frequency, phase, height = (weights.spread(waves * j) for j in range(3))
    for row in loop(0, rows, RUN):
        sine, cosine = _apply(lambda x: [ops.sin(x), ops.cos(x)], z[row] * frequency + phase)
        feature[row] = sine * height
        partials[row], partials[row + STRIDE] = cosine * height, sine


@vectorised
def wave_gradient(
    gradient: Memory, slopes: Memory, partials: Memory, z: Memory, waves: Value, rows: Value
) -> None:
    slopes, partials, z = _runs(slopes, partials, z)
    frequency, phase, height = totals = [Total(z[0].like(0)) for _ in range(3)]
    for row in loop(0, rows, RUN):
        by_phase = slopes[row] * partials[row]
        frequency.add(by_phase * z[row])
        phase.add(by_phase)
        height.add(slopes[row] * partials[row + STRIDE])
    for j, total in enumerate(totals):
        _add(gradient + waves * j, total)


@vectorised
def adamw(
    weights: Memory,
    gradient: Memory,
    mean: Memory,
    square: Memory,
    average: Memory,
    pace: Memory,
    decay: Memory,
    size: Value,
    per_row: Value,
    rate: Value,
    mean_gain: Value,
    square_gain: Value,
    averaging: Value,
) -> None:
    """`Optimiser`'s step on gradient * per_row, left at 0. The gains undo the moments' bias."""
    for at in loop(0, size, weights.length):
        slope = gradient[at] * per_row + _FLOOR
        gradient[at] = slope.like(0)
        mean[at] = first = mean[at] * BETAS[0] + slope * (1 - BETAS[0])
        square[at] = second = square[at] * BETAS[1] + slope * slope * (1 - BETAS[1])
        direction = first * mean_gain / ((second * square_gain).call("sqrt") + EPSILON)
        weights[at] = new = weights[at] - (direction * pace[at] + weights[at] * decay[at]) * rate
        average[at] += (new - average[at]) * averaging


def _odds(exponent: Any) -> list[Any]:
    return [ops.exp(ops.where(exponent < _LEAST_EXPONENT, _LEAST_EXPONENT, exponent))]


def _apply(function: Callable[..., Sequence[Any]], x: Value) -> list[Value]:
    return evaluate(trace(function, 1), [x])


def _runs(*memories: Memory) -> list[Memory]:
    return [memory.in_vectors_of(RUN) for memory in memories]


def _add(number: Memory, total: Total) -> None:
    """Add all the lanes of a total to one number."""
    number.in_vectors_of(1)[0] += total.value.total()
