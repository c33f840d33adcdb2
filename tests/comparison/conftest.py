"""Studies whose truth is known, stored and read back as real ones are."""

from itertools import count, product

import numpy as np
import pytest

import spgrow
from spgrow.names import seed_for
from spgrow.results.reader import DatasetRow
from spgrow.results.writer import writing
from spgrow.search.budgets import SHORTEST_SECONDS
from spgrow.spec.reading import from_keys
from spgrow.trial.records import (
    CURVE_COLUMNS,
    PREDICTION_COLUMNS,
    SCORE_COLUMNS,
    Baseline,
    Rescore,
    SearchKey,
    Trial,
    Winner,
    at_size,
    points,
)

CAP = 8
HEAVIEST = 3  # SP's weights per neuron, over those of any other model
SEARCH = {
    "k": {"low": 1.0, "high": 50.0, "log": True},
    "learning_rate": {"low": 1e-3, "high": 0.3, "log": True},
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
            *(
                name,
                suite,
                100,
                3,
                False,
                splits,
                0.25,
                target_ratio,
                f"{seed_for(name):x}",
                "",
                "",
            ),
            copied_share=None,
        )
        for name in datasets
    ]
    rng = np.random.default_rng(0)
    metrics = [f"test_{metric}" for metric in study.scoring.metrics]
    columns = (*SCORE_COLUMNS, *metrics)

    def score(train, test, **more):
        held_out = {} if fit else {"test_loss": test} | dict.fromkeys(metrics, 1 / (1 + test))
        return {"train_loss": train, **held_out, **more}

    baselines = [
        Baseline(name, points([score(loss, loss, seed=0, parameters=size)], columns))
        for name, size, loss in [("naive", 1, naive), ("linear", 4, naive * linear)]
    ]

    def weight(model):
        return HEAVIEST if study.neuron(model) == "sp" else 1

    def widest(model):
        """At equal parameters."""
        most = max(space.get("max_neurons", 0) for space in study.spaces.values())
        return most * HEAVIEST // weight(model)

    def winner(key):
        model, sized = key.model, "neurons" in study.learner(key.model).costs
        neurons = np.arange(1, widest(model) + 1 if sized else 2)
        train, test, *val = np.broadcast_arrays(*truth(key.dataset, model, neurons), neurons)
        val = val[0] if len(val) > 1 else test
        runs = []
        for seed in range(study.seeds):
            luck = naive * np.exp(rng.normal(0, noise))
            for at, size in enumerate(neurons):
                more = (
                    {"neurons": size, "parameters": 4 * weight(model) * size + 1} if sized else {}
                )
                more["seconds"] = seconds(model) * weight(model) * size
                more["val_loss"] = None if fit else naive * val[at]
                runs.append(score(luck * train[at], luck * test[at], seed=seed, **more))
        curves = points(runs, columns)
        y = rng.normal(size=30 * (key.split == splits - 1))
        shown = [
            {"row": row, "truth": value, "prediction": value + rng.normal(0, 0.3)}
            for row, value in enumerate(y)
        ]
        predictions = points(shown, PREDICTION_COLUMNS)
        if not sized:
            return Winner(0, None, curves, predictions)

        def chosen(cap):
            return cap if fit else int(val[:cap].argmin()) + 1

        cap = widest(model) if study.budget == "parameters" else study.spaces[model]["max_neurons"]
        quickest = min(seconds(each) * weight(each) * widest(each) for each in models)
        affordable = max(1, round(quickest / (seconds(model) * weight(model))))
        timed = {"seconds": Rescore(0, at_size(curves, chosen(affordable)))}
        rescores = timed if quickest >= SHORTEST_SECONDS else {}
        return Winner(0, chosen(cap), curves, predictions, chosen(cap) == cap, rescores)

    def trial(key, number):
        rate = float(np.exp(rng.uniform(np.log(1e-3), np.log(0.3))))
        drawn = {"learning_rate": rate, "k": rng.uniform(1, 50)}
        proposal = {name: drawn[name] for name in drawn if name in study.spaces[key.model]}
        if failed(key):
            curve = points([], CURVE_COLUMNS)
            return Trial(
                number, "failed", proposal, curve, None, None, 0, 1, "diverged", "diverged"
            )
        value = 1 + 0.01 * np.log(rate / 0.03) ** 2  # only the learning rate matters
        point = {"step": 1, "neurons": 1, "parameters": 5, "train_loss": value, "val_loss": value}
        return Trial(number, "complete", proposal, points([point], CURVE_COLUMNS), value, 1, 0, 1)

    with writing(folder, study, rows, skipped or {}) as writer:
        for key in map(SearchKey._make, product(datasets, range(splits), models)):
            if not unfinished(key):
                writer.add_trials(key, [trial(key, number) for number in range(study.trials)])
                outcome = Winner.missing("every trial failed") if failed(key) else winner(key)
                writer.add_winner(key, outcome, baselines)
        writer.commit()
    return spgrow.load(folder)


@pytest.fixture(scope="session")
def simulate(tmp_path_factory):
    root, numbers = tmp_path_factory.mktemp("studies"), count()
    return lambda *args, **kwargs: write_study(root / str(next(numbers)), *args, **kwargs)
