"""CPU seconds to the same training error: refit = "all" beside torch's L-BFGS and scikit-learn.

    python -m benchmarks.refit

Each peer trains the same network (neuron and width, no weight decay) from a random start. The goal
is the error at which the peer ends, plus 10%, and the peer is timed to the moment it first got
there. Ours grows from one neuron and stops at the goal, so it may end narrower. It starts with
refit_steps = 1, doubles it until that is enough, and is charged for every one of those runs.
"""

import time
import warnings

import numpy as np
import torch
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale

from benchmarks.measuring import cpu_seconds, header, row
from sp_core import Problem, Settings, SPLayer, grow

SHAPES = [(1000, 8, 16), (8192, 8, 32)]  # rows, inputs, neurons
ITERATIONS, MARGIN, K, SEEDS = 512, 1.1, 3.0, 3


def torch_lbfgs(neuron, x, y, width, seed):
    """The goal, and the seconds to it."""
    torch.manual_seed(seed)
    x, y, inputs = torch.tensor(x), torch.tensor(y), x.shape[1]
    relu = torch.nn.Sequential(torch.nn.Linear(inputs, width), torch.nn.ReLU())
    hidden = SPLayer(inputs, width, K) if neuron == "sp" else relu
    model = torch.nn.Sequential(hidden, torch.nn.Linear(width, 1))
    optimiser = torch.optim.LBFGS(
        model.parameters(), max_iter=ITERATIONS, history_size=20, line_search_fn="strong_wolfe"
    )
    path, start = [], time.process_time()

    def closure():
        optimiser.zero_grad()
        loss = (model(x)[:, 0] - y).square().mean()
        loss.backward()
        path.append((loss.item(), time.process_time() - start))
        return loss

    cpu_seconds(lambda: optimiser.step(closure))
    goal = MARGIN * min(path)[0]
    return goal, next(seconds for loss, seconds in path if loss <= goal)


def sklearn_lbfgs(neuron, x, y, width, seed):
    """Its L-BFGS keeps no history of errors, so the iterations needed are found by bisection."""

    def fit(iterations):
        model = MLPRegressor(
            hidden_layer_sizes=width,
            solver="lbfgs",
            alpha=0,
            tol=0,
            max_iter=iterations,
            random_state=seed,
        )
        seconds, _ = cpu_seconds(lambda: model.fit(x, y))
        return np.mean((model.predict(x) - y) ** 2), seconds

    error, seconds = fit(ITERATIONS)
    goal, enough = MARGIN * error, ITERATIONS
    for cut in (ITERATIONS // 2**n for n in range(1, 5)):
        error, quicker = fit(enough - cut)
        if error <= goal:
            enough, seconds = enough - cut, quicker
    return goal, seconds


def ours(neuron, x, y, width, seed, goal):
    spent = 0.0
    for steps in (1, 2, 4, 8, 16, 32):
        settings = Settings(
            neuron,
            k=K,
            schedule="double",
            steps=50,
            refit="all",
            refit_steps=steps,
            max_neurons=width,
            target_mse=goal,
        )
        seconds, stages = cpu_seconds(lambda s=settings: list(grow(Problem(x, y), s, seed)))
        spent += seconds
        if stages[-1].train_mse <= goal:
            return spent
    return np.inf


def main():
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", ConvergenceWarning)
    header("rows x inputs, neurons", "neuron", "peer", "peer", "ours", "lead: median (range)")
    for rows, inputs, width in SHAPES:
        x, y = (
            scale(a).astype(np.float32)
            for a in make_friedman1(rows, inputs, noise=0.5, random_state=0)
        )
        for neuron, peer in (("sp", torch_lbfgs), ("relu", torch_lbfgs), ("relu", sklearn_lbfgs)):
            ours(neuron, x, y, 1, 0, np.finfo("f").max)  # loads the compiled code
            times = []
            for seed in range(SEEDS):
                goal, seconds = peer(neuron, x, y, width, seed)
                times.append((seconds, ours(neuron, x, y, width, seed, goal)))
            low, middle, high = np.quantile([a / b for a, b in times], [0, 0.5, 1])
            medians = [f"{seconds:.2f}" for seconds in np.median(times, axis=0)]
            lead = f"{middle:.1f}x ({low:.1f} to {high:.1f})"
            row(f"{rows:,} x {inputs}, {width}", neuron, peer.__name__, *medians, lead)


if __name__ == "__main__":
    main()
