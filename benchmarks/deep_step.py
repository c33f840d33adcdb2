"""Microseconds per AdamW step of a deep network on one core: the fused engine beside its peers.

    python -m benchmarks.deep_step [jax] [compile] [batched]

Two hidden layers, float32, on random batches of one table. Gathering a batch is timed, and
compiling is not. The engines take turns, and each one's best time counts.
"""

import os
import sys
from functools import partial

import numpy as np

from benchmarks import deep_step_peers as peers
from benchmarks.measuring import cpu_seconds, header, row
from sp_core import NEURONS, DeepSettings
from sp_core.deep.fused import FusedEngine
from sp_core.deep.problem import EngineRows
from sp_core.deep.recipe import Optimiser
from sp_core.networks.deep_shape import Shape

# members, batch, inputs and width; then the steps in one timing
SHAPES = {(4, 64, 24, 16): 200, (4, 128, 30, 48): 50, (4, 256, 60, 128): 10}
PEERS = {
    "jax": peers.jax_steps,
    "compile": partial(peers.torch_steps, compiled=True),
    "batched": peers.torch_steps,
}
ROWS, TURNS = 4000, 7


def fused_steps(neuron, members, width, x, y):
    shape = Shape(NEURONS[neuron], x.shape[1], None, layers=2, width=width, classes=0)
    weights = np.random.default_rng(0).normal(size=(members, shape.size)) / width**0.5
    optimiser = Optimiser.of(shape, peers.DECAY, steps=1000)
    engine = FusedEngine(shape, weights, optimiser, DeepSettings(k=peers.K))
    table = EngineRows(x, y, np.ones_like(y))
    return lambda places: engine.descend(
        table, places.swapaxes(0, 1), np.full(len(places), peers.RATE)
    )


def main(names):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # JAX sizes its threads by this
    makers = [fused_steps, *(PEERS[name] for name in names)]
    header("neuron", "members", "batch", "inputs", "width", "fused", *names, "fastest peer / fused")
    for neuron in peers.SUMS:
        for (members, batch, inputs, width), steps in SHAPES.items():
            random = np.random.default_rng(0)
            x = random.normal(size=(ROWS, inputs)).astype(np.float32)
            y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + random.normal(size=ROWS).astype(np.float32)
            places = random.integers(ROWS, size=(steps, members, batch))
            runs = [partial(make(neuron, members, width, x, y), places) for make in makers]
            turns = [[cpu_seconds(run)[0] for run in runs] for _ in range(TURNS)]
            ours, *theirs = times = np.min(turns, axis=0) / steps * 1e6
            ratio = f"{min(theirs) / ours:.2f}" if theirs else ""
            row(neuron, members, batch, inputs, width, *(f"{time:,.0f}" for time in times), ratio)


if __name__ == "__main__":
    main(sys.argv[1:] or list(PEERS))
