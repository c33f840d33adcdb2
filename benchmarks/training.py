"""Microseconds per Adam step of one neuron on one core: the fused engine beside its peers.

    python -m benchmarks.training [autograd] [jax] [batched] [compile]

All start from the same weights on the same rows. Compile time is left out for all. Batched torch
trains many separate neurons at once, and its time is per neuron.
"""

import os
import statistics
import sys
from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks import training_peers as peers
from benchmarks.measuring import cpu_seconds, header, row
from sp_core import NEURONS, Problem
from sp_core.engines import Descent, Start
from sp_core.engines.fused import FusedEngine
from sp_core.networks.weights import Architecture, Weights

SHAPES = [
    (256, 6, 200),
    (1024, 9, 200),
    (8192, 9, 200),
    (40_960, 10, 50),
    (400_000, 10, 20),
    (8192, 65, 50),
]
BATCH = 8  # for comparison only: the lead is that of one neuron alone
PEERS = {
    "autograd": lambda work: [peers.autograd(work)],
    "jax": lambda work: [peers.jax_scan(work)],
    "batched": lambda work: [peers.batched_torch(work, cells) for cells in (2**14, 2**16, 2**18)],
    "compile": lambda work: [peers.torch_compile(work)],
}


def prepare(neuron, rows, columns, steps):
    """The work for the peers, and a function that does it on the fused engine."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns - 1))
    table = Problem(x, np.abs(x[:, 0] + x[:, 1]) + 0.3 * rng.normal(size=rows)).scaled(False).train
    hidden = rng.normal(size=(1, NEURONS[neuron].sums, columns)) / columns**0.5
    start = Weights(hidden, np.zeros(columns), np.array([0.1]))
    engine = FusedEngine(Architecture(NEURONS[neuron], peers.K, False, False), "cpu")
    target, descent = (
        table.tiled(table.y),
        Descent(np.full(steps + 1, peers.K, np.float32), peers.RATE, 0),
    )
    columns_first = np.ascontiguousarray(np.concatenate(table.tiles, axis=1)[:, :rows])
    work = peers.Work(neuron, columns_first, target.ravel()[:rows], (hidden[0], 0.1, 0.0), steps)

    def fused(count=1):
        return engine.train([Start(start, table, target) for _ in range(count)], descent)[0][0]

    return work, fused


def matmul_gflops():
    a = np.random.default_rng(0).normal(size=(1024, 1024)).astype(np.float32)
    b = a.copy()
    return 2 * 1024**3 / cpu_seconds(lambda: a @ b, 8)[0] / 1e9


def main(names):
    torch.set_num_threads(1)
    threadpool_limits(1)  # or BLAS's threads, spinning after `prepare`, are charged to the next run
    os.environ["NPROC"] = "1"  # the size of JAX's thread pool
    peak, leads = matmul_gflops(), []
    header(
        "neuron",
        "rows x columns",
        "fused",
        f"fused, {BATCH} at once",
        *names,
        "lead",
        "share of matmul",
        "loss differs by",
    )
    for neuron in ("sp", "relu"):
        for rows, columns, steps in SHAPES:
            work, fused = prepare(neuron, rows, columns, steps)
            seconds, loss = cpu_seconds(fused, 10)
            batched = cpu_seconds(partial(fused, BATCH), 5)[0] / BATCH
            times, gap = {}, 0.0
            for name in names:
                for run, batch in PEERS[name](work):
                    gap = max(gap, abs(run() / loss - 1))
                    times[name] = min(times.get(name, np.inf), cpu_seconds(run, 2)[0] / batch)
            leads.append(min(times.values(), default=np.nan) / seconds)
            # Only the two matrix products count as work: neither the activation nor Adam does.
            gflops = 4 * work.start[0].size * rows * steps / seconds / 1e9
            cells = [f"{t / steps * 1e6:,.1f} ({t / seconds:.1f}x)" for t in times.values()]
            ours = f"{seconds / steps * 1e6:,.2f}"
            row(
                neuron,
                f"{rows:,} x {columns}",
                ours,
                f"{batched / steps * 1e6:,.2f}",
                *cells,
                f"{leads[-1]:.1f}x",
                f"{gflops / peak:.0%}",
                f"{gap:.1%}",
            )
    print(f"\nLead over the fastest peer, geometric mean: {statistics.geometric_mean(leads):.1f}x.")
    print(f"A float32 matrix product on this core: {peak:.1f} GFLOP/s.")


if __name__ == "__main__":
    main(sys.argv[1:] or list(PEERS))
