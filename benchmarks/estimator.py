"""GrownRegressor() with no tuning, beside scikit-learn's MLP and linear regression.

    python -m benchmarks.estimator [SPLITS]

Mean test RMSE and CPU seconds per fit on the first standard splits of the uci suite (one split for
tables of over 5,000 rows), and on targets that are pure noise or linear.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measuring import cpu_seconds, header, row
from sp_core import GrownRegressor
from spgrow.data.encoding import Encoder
from spgrow.data.loading import load
from spgrow.data.source import Source
from spgrow.data.splits import splits


def score(model, x, y, test_x, test_y):
    seconds, _ = cpu_seconds(lambda: model.fit(x, y))
    return root_mean_squared_error(test_y, model.predict(test_x)), seconds


def converged_mlp(rows, seed):
    """It stops after 500 updates with no gain: the default of 10 epochs is 20 on a small table."""
    epochs = max(10, 500 // -(-rows // 200))
    mlp = MLPRegressor(max_iter=10_000, n_iter_no_change=epochs, random_state=seed)
    return TransformedTargetRegressor(
        make_pipeline(StandardScaler(), mlp), transformer=StandardScaler()
    )


def uci(count, names=None):
    header("dataset", "GrownRegressor", "seconds", "MLPRegressor", "seconds", "linear")
    for dataset in load([Source(suite="uci", names=names)], Path()).datasets:
        scores = []
        for seed, split in enumerate(splits(dataset, count if dataset.rows < 5000 else 1, 0)):
            train, test = dataset.take(split.train), dataset.take(split.test)
            encoder = Encoder.fit(train)
            rows = encoder.inputs(train), train.y, encoder.inputs(test), test.y
            models = (
                GrownRegressor(random_state=seed),
                converged_mlp(train.rows, seed),
                LinearRegression(),
            )
            scores.append([score(model, *rows) for model in models])
        row(dataset.name, *(f"{number:.3g}" for number in np.mean(scores, axis=0).ravel()[:-1]))


def against_linear(tables=5):
    header("target", "rows x inputs", f"RMSE / linear's: mean of {tables} tables", "worst")
    for name, slope in (("pure noise", 0), ("linear", 1)):
        for rows, inputs in ((40, 3), (200, 10), (2000, 10)):
            ratios = []
            for seed in range(tables):
                rng = np.random.default_rng(seed)
                x = rng.normal(size=(rows + 2000, inputs))
                y = slope * x.sum(axis=1) + rng.normal(size=len(x))
                parts = x[:rows], y[:rows], x[rows:], y[rows:]
                ours = score(GrownRegressor(random_state=seed), *parts)[0]
                ratios.append(ours / score(LinearRegression(), *parts)[0])
            row(name, f"{rows:,} x {inputs}", f"{np.mean(ratios):.3f}", f"{max(ratios):.3f}")


def main(count=1):
    GrownRegressor(max_neurons=1).fit([[0], [1], [2]], [0, 1, 4])  # loads the compiled code
    uci(count)
    against_linear()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
