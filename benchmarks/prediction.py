"""Prediction beside scikit-learn's MLP of the same parameter count, and memory in training.

python -m benchmarks.prediction
"""

import tracemalloc

import numpy as np
from sklearn.neural_network import MLPRegressor

from benchmarks.measuring import cpu_seconds, header, row
from sp_core import GrownRegressor, Problem, Settings, grow

ROWS, INPUTS, NEURONS = 1_000_000, 20, 16


def speed(x, y):
    header("neuron", "rows", "dtype", "GrownRegressor, ms", "MLPRegressor, ms", "lead")
    for neuron in ("sp", "relu"):
        model = GrownRegressor(neuron, refit="none", max_neurons=NEURONS, validation_fraction=0)
        model.fit(x[:500], y[:500])
        width = round((model.network_.parameters - 1) / (INPUTS + 2))
        for dtype in ("float64", "float32"):
            table = x.astype(dtype)
            peer = MLPRegressor(hidden_layer_sizes=width).partial_fit(table[:500], y[:500])
            for rows, repeats in ((1, 300), (ROWS, 3)):
                ours, theirs = (
                    cpu_seconds(lambda m=m, part=table[:rows]: m.predict(part), repeats)[0]
                    for m in (model, peer)
                )
                row(
                    neuron,
                    f"{rows:,}",
                    dtype,
                    f"{ours * 1e3:.3g}",
                    f"{theirs * 1e3:.3g}",
                    f"{theirs / ours:.1f}x",
                )


def memory(x, y):
    header(f"{ROWS:,} x {INPUTS}", "peak memory / the table's, the table included", "CPU seconds")
    quick = {"max_neurons": 4, "schedule": "double", "steps": 10, "refit_steps": 1}
    jobs = {
        f"grow, refit = {refit}": lambda refit=refit: list(
            grow(Problem(x, y), Settings(refit=refit, **quick), 0)
        )
        for refit in ("none", "output", "all")
    }
    jobs["GrownRegressor"] = lambda: GrownRegressor(**quick).fit(x, y)
    for name, job in jobs.items():
        tracemalloc.start()
        seconds, _ = cpu_seconds(job)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row(name, f"{1 + (peak + y.nbytes) / x.nbytes:.1f}", f"{seconds:.1f}")


def main():
    x = np.random.default_rng(0).standard_normal((ROWS, INPUTS), dtype=np.float32)
    y = np.abs(x[:, 0] + x[:, 1])
    speed(x, y)
    memory(x, y)


if __name__ == "__main__":
    main()
