"""Studies whose truth is known, stored and read back as real ones are."""

from itertools import count, product

import numpy as np
import pytest
from spgrow.data.baselines import Baseline

import spgrow.results
from spgrow.names import seed_for
from spgrow.results.writer import DatasetRow, writing
from spgrow.spec.reading import from_keys
from spgrow.trial.records import SearchKey, Trial, Winner

CAP = 8
SEARCH = {
    "k": {"low": 1.0, "high": 50.0, "log": True},
    "learning_rate": {"low": 1e-3, "high": 0.3, "log": True},
    "schedule": ["one", "block", "double"],
    "refit": "none",
}


def falling(dataset, model, neurons):
    """Both errors as shares of the naive one. SP's are 0.3 of the others'."""
    error = (0.3 if model == "sp" else 1.0) * (0.2 + 0.5 / neurons)
    return 0.8 * error, error


def write_study(
    folder,
    datasets=("a",),
    models=("relu", "sp"),
    *,
    truth=falling,
    noise=0.02,
    naive=4.0,
    linear=0.9,
    suite="files",
    target_ratio=None,
    seconds=lambda model: 0.01,
    failed=lambda key: False,
    unfinished=lambda key: False,
    skipped=None,
    variants=None,
    **keys,
):
    """`truth(dataset, model, neurons)` gives training and test errors, and perhaps validation's."""
    keys = {"name": "simulated", "splits": 5, "seeds": 2, "trials": 2, "max_neurons": CAP} | keys
    keys |= {"models": list(models), "data": [{"suite": "starter"}], "search": SEARCH}
    study = from_keys(keys | {"model": variants or {}}, folder)
    fit = study.goal == "fit"
    splits = 1 if fit else study.splits
    rows = [
        DatasetRow(
            name, suite, 100, 3, False, splits, 0.25, target_ratio, f"{seed_for(name):x}", "", ""
        )
        for name in datasets
    ]
    rng = np.random.default_rng(0)
    baselines = [
        Baseline(name, size, naive * share, None if fit else naive * share)
        for name, size, share in [("naive", 1, 1.0), ("linear", 4, linear)]
    ]

    def winner(key):
        weight = 3 if study.neuron(key.model) == "sp" else 1
        neurons = np.arange(1, study.max_neurons * 3 // weight + 1)
        train, test, *val = np.broadcast_arrays(*truth(key.dataset, key.model, neurons), neurons)
        val = val[0] if len(val) > 1 else test
        runs = []
        for seed in range(study.seeds):
            luck = naive * np.exp(rng.normal(0, noise))
            held_out = np.full((2, len(neurons)), np.nan) if fit else [naive * val, luck * test]
            sizes = neurons, 4 * weight * neurons + 1, seconds(key.model) * weight * neurons
            runs.append(np.column_stack([0 * neurons + seed, *sizes, luck * train, *held_out]))
        cap = study.spaces[key.model]["max_neurons"]
        width = cap if fit else int(val[:cap].argmin()) + 1
        y = rng.normal(size=30)
        points = np.column_stack([np.arange(30), y, y + rng.normal(0, 0.3, 30)])
        return Winner(0, width, np.vstack(runs), points[: 30 * (key.split == splits - 1)])

    def trial(key, number):
        rate = float(np.exp(rng.uniform(np.log(1e-3), np.log(0.3))))
        proposal = {"learning_rate": rate, "schedule": str(rng.choice(SEARCH["schedule"]))}
        if "k" in study.spaces[key.model]:
            proposal["k"] = rng.uniform(1, 50)
        if failed(key):
            return Trial(number, "failed", proposal, np.empty((0, 4)), None, None, 0, 1, "diverged")
        value = 1 + 0.01 * np.log(rate / 0.03) ** 2  # only the learning rate matters
        return Trial(number, "complete", proposal, np.array([[1, 5, value, value]]), value, 1, 0, 1)

    with writing(folder, study, rows, skipped or {}) as writer:
        for key in map(SearchKey._make, product(datasets, range(splits), models)):
            if not unfinished(key):
                writer.add_trials(key, [trial(key, number) for number in range(study.trials)])
                outcome = Winner.missing("every trial failed") if failed(key) else winner(key)
                writer.add_winner(key, outcome, baselines)
        writer.commit()
    return spgrow.results.load(folder)


@pytest.fixture(scope="session")
def simulate(tmp_path_factory):
    root, numbers = tmp_path_factory.mktemp("studies"), count()
    return lambda *args, **kwargs: write_study(root / str(next(numbers)), *args, **kwargs)
