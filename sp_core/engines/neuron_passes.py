"""The passes that depend on the neuron, as vector code. Tiles and sums are as in `passes`."""

from __future__ import annotations

from typing import Any

from sp_core.engines.functions import evaluate
from sp_core.engines.lanes import LANES, REGISTERS, Memory, Total, Value, loop, vectorised
from sp_core.engines.passes import STRIDE
from sp_core.formula import Formula


def activation(formula: Formula) -> Any:
    """One neuron of several, on one tile: after = before - shift - output * value.

    Over the first `open_rows` rows it stores the values, and the partials in place of the sums.
    The last neuron of a training step gets `closed_rows` instead. `after` is then the network's
    error, so the same pass weights it, does the work of `chain`, and adds to `totals`.
    """
    count = len(formula.results) - 1

    def emit(
        sums: Memory,
        values: Memory,
        before: Memory,
        after: Memory,
        weight: Memory,
        totals: Memory,
        shift: Value,
        output: Value,
        k: Value,
        open_rows: Value,
        closed_rows: Value,
        height: Value,
    ) -> None:
        # An activation is one long chain of operations; several side by side keep the core busy.
        sums, values, before, after, weight = (
            m.in_vectors_of(STRIDE) for m in (sums, values, before, after, weight)
        )
        shift, output, k = (number.pick([0] * STRIDE) for number in (shift, output, k))

        def activate(row: Value) -> tuple[Value, Value, list[Value]]:
            value, *partials = evaluate(
                formula, [*(sums[row + height * j] for j in range(count)), k]
            )
            return before[row] - shift - output * value, value, partials

        for row in loop(0, open_rows, STRIDE):
            after[row], values[row], partials = activate(row)
            for j, partial in enumerate(partials):
                sums[row + height * j] = partial

        closing = _Closing(totals)
        for row in loop(0, closed_rows, STRIDE):
            error, value, partials = activate(row)
            after[row] = weighted = closing.add(error, weight[row], value)
            for j, partial in enumerate(partials):
                sums[row + height * j] = partial * weighted
        closing.store()

    return vectorised(emit)


def alone(formula: Formula) -> Any:
    """A network of one neuron and no skip, which is the paper's stage, on several whole tiles.

    It adds to `partial` what `project`, `activation` and `correlate` would. With no other neuron
    to wait for, nothing between them leaves the registers.
    """
    count = len(formula.results) - 1
    length = LANES * (8 if 8 * count < REGISTERS else 4)

    def emit(
        theta: Memory,
        tiles: Memory,
        target: Memory,
        weight: Memory,
        partial: Memory,
        k: Value,
        columns: Value,
        rows: Value,
        height: Value,
    ) -> None:
        theta, tiles, target, weight = (
            m.in_vectors_of(length) for m in (theta, tiles, target, weight)
        )
        last, starts = columns * (count + 1), [columns * j for j in range(count)]
        closing = _Closing(partial + last * LANES)
        for row in loop(0, rows, length):
            within = row & (height - 1)
            x = tiles + (row - within) * columns + within
            sums = [Total(theta.spread(start + columns - 1)) for start in starts]
            for column in loop(0, columns - 1):
                for total, start in zip(sums, starts, strict=True):
                    total.add(theta.spread(start + column) * x[column * height])
            value, *partials = evaluate(formula, [*(s.value for s in sums), k.pick([0] * length)])
            error = target[row] - theta.spread(last - 1) - theta.spread(last) * value
            weighted = closing.add(error, weight[row], value)
            slopes = [each * weighted for each in partials]
            for slope, start in zip(slopes, starts, strict=True):
                partial[(start + columns - 1) * LANES] += slope.fold()
            for column in loop(0, columns - 1):
                inputs = x[column * height]
                for slope, start in zip(slopes, starts, strict=True):
                    at = (start + column) * LANES
                    partial[at] = (slope * inputs).fold(partial[at])
        closing.store()

    return vectorised(emit)


class _Closing:
    """Adds to (3, LANES): the slopes by an output weight and the output bias; the squared error."""

    def __init__(self, totals: Memory) -> None:
        self._totals, self._running = totals, [Total(totals[j * LANES]) for j in range(3)]

    def add(self, error: Value, weight: Value, value: Value) -> Value:
        """Returns the weighted error."""
        weighted = error * weight
        terms = weighted * value, weighted, weighted * error
        for total, term in zip(self._running, terms, strict=True):
            total.add(term.fold())
        return weighted

    def store(self) -> None:
        for j, total in enumerate(self._running):
            self._totals[j * LANES] = total.value
