"""What holding inputs within a margin of their training range costs, and what it prevents."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from sp_core import GrownRegressor
from spgrow.data.dataset import Dataset
from spgrow.data.encoding import Encoder
from spgrow.data.loading import load
from spgrow.data.rules import Rules
from spgrow.data.source import Source
from spgrow.data.splits import splits
from spgrow.data.suites.entry import table
from spgrow.model.steps import Step

MARGINS = (0, 0.05, 0.1, 0.25, 0.5, 1, None)
WILD = "one input at 100 times its range"


def cases() -> Iterator[tuple[str, Dataset, Dataset]]:
    """A question's name, training rows and test rows."""
    for dataset in load([Source(suite="regression-dev", max_rows=1500)], Path()).datasets:
        split = splits(dataset, 1, 0)[0]
        train, test = dataset.take(split.train), dataset.take(split.test)
        yield "shuffled test rows", train, test
        filled = np.nan_to_num(dataset.x)
        varied = [j for j, values in enumerate(filled.T) if len(np.unique(values)) > 20]
        if not varied:
            continue
        best = max(varied, key=lambda j: abs(np.corrcoef(filled[:, j], dataset.y)[0, 1]))
        order, cut = np.argsort(filled[:, best]), round(0.9 * dataset.rows)
        yield "the top tenth of an input", dataset.take(order[:cut]), dataset.take(order[cut:])
        wild = test.x.copy()
        wild[:, best] += 100 * np.ptp(filled[:, best])
        yield WILD, train, replace(test, cells=wild)
    random = np.random.default_rng(0)
    for shape in (np.positive, np.square, np.log1p, np.tanh):
        x = np.column_stack([np.linspace(0, 3, 500), random.normal(size=500)])
        trend = table(x, shape(x[:, 0]) + np.sin(x[:, 1]) / 2 + random.normal(0, 0.1, 500))
        yield (
            "the last fifth of a trend",
            trend.take(np.arange(400)),
            trend.take(np.arange(400, 500)),
        )


def main() -> None:
    errors = defaultdict(list)
    for question, train, test in cases():
        x, y = Encoder.fit(train).pair(train)
        for neuron in ("relu", "sp"):
            network = GrownRegressor(neuron, max_neurons=8, random_state=0).fit(x[:], y).network_
            encoders = (Encoder.fit(replace(train, rules=Rules(margin=m))) for m in MARGINS)
            found = (Step(encoder, network).predict(test.x) for encoder in encoders)
            errors[question].append([np.sqrt(np.mean((one - test.y) ** 2)) for one in found])
    print("Test RMSE over that without bounds, in the geometric mean. Margins:", *MARGINS)
    for question, rmse in errors.items():
        ratios = gmean(np.array(rmse) / np.array(rmse)[:, -1:])
        print(f"{question:36}", *(f"{ratio:7.3f}" for ratio in ratios))


if __name__ == "__main__":
    main()
