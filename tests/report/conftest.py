"""Made-up studies of every kind, stored and read back as real ones are, and a browser."""

import shutil
from dataclasses import dataclass
from itertools import count, product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from spgrow.comparison.evidence import Verdict
from spgrow.names import seed_for
from spgrow.report.publishing import judge, write_report
from spgrow.results.files import write_files
from spgrow.results.frames import Frames
from spgrow.results.reader import DatasetRow
from spgrow.results.writer import writing
from spgrow.spec.reading import from_keys
from spgrow.spec.space import Choice, searched
from spgrow.trial.records import (
    CURVE_COLUMNS,
    Baseline,
    Rescore,
    SearchKey,
    Trial,
    Winner,
    layout,
    points,
)

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
HOSTILE = ["<script>alert(1)</script>", "=1+1", "../a/b (50%)", '[/red] it\'s $\\k_{x}$ \x07"q"']
LABEL = "_<img src=x>[b]$x$'\"\x07"
FOREST = {
    "estimator": "sklearn.ensemble.RandomForestClassifier",
    "min_samples_leaf": {"low": 1, "high": 8},
    "max_features": ["sqrt", 0.5],
}


def columns(**values):
    arrays = np.broadcast_arrays(*(np.asarray(each, float) for each in values.values()))
    return np.column_stack([each.ravel() for each in arrays]).view(layout(tuple(values))).ravel()


class Maker:
    """Errors fall with the size to a floor, which is lowest for SP. Only the rate matters."""

    def __init__(self, study):
        self.study, self.rng = study, np.random.default_rng(0)
        self.spaces = {model: searched(study.space(model)) for model in study.models}

    def naive(self, key):
        return 0.7 if self.study.scoring.metrics else 10.0 ** (seed_for(key.dataset) % 6 - 2)

    def loss(self, key, neurons):
        floor = 0.1 + seed_for(key.dataset) % 50 / 100
        gift = np.exp(seed_for(key.dataset, key.model) % 100 / 500 + seed_for(key.model) % 9 / 60)
        gift *= 0.8 if key.model == "sp" else 1.0
        return self.naive(key) * gift * (floor + (0.7 - floor) / np.nan_to_num(neurons, nan=9))

    def sizes(self, model):
        """The widths of a winner's curve, and their parameters."""
        learner, most = self.study.learners[model], self.study.spaces[model].get("max_neurons")
        if learner == "estimator":
            return np.array([np.nan]), np.array([np.nan])
        weight = 3 if self.study.neuron(model) == "sp" else 1
        own = most * 3 // weight if self.study.budget == "parameters" else most
        widths = (
            np.arange(1, own + 1) if learner == "grown" else np.unique([2, most // 2, most, own])
        )
        return widths, 4 * weight * widths + 1

    def scored(self, loss, **others):
        metrics = {f"test_{name}": 1 - 0.4 * loss for name in self.study.scoring.metrics}
        held_out = np.nan if self.study.goal == "fit" else loss
        return columns(
            **others, train_loss=0.8 * loss, val_loss=held_out, test_loss=held_out, **metrics
        )

    def proposal(self, domain):
        if isinstance(domain, Choice):
            return domain.options[self.rng.integers(len(domain.options))]
        value = np.exp(self.rng.uniform(np.log(domain.low), np.log(domain.high)))
        return type(domain.low)(value)

    def trial(self, key, number):
        proposal = {name: self.proposal(each) for name, each in self.spaces[key.model].items()}
        neurons, parameters = (each[: 1 + 3 * number] for each in self.sizes(key.model))
        rate = proposal.get("learning_rate", 0.02)
        loss = self.loss(key, neurons) * (1 + 0.3 * np.log(rate / 0.02) ** 2)
        validated = np.nan if self.study.goal == "fit" else loss
        sizes = {"step": np.arange(1, len(loss) + 1), "neurons": neurons, "parameters": parameters}
        curve = columns(**sizes, seconds=0.1, train_loss=loss, val_loss=validated)
        return Trial(number, "complete", proposal, curve, loss[-1], len(loss), 0.0, 1.0)

    def winner(self, key, best):
        neurons, parameters = self.sizes(key.model)
        seed = np.arange(self.study.seeds)[:, None]
        luck = np.exp(self.rng.normal(0, 0.04) + self.rng.normal(0, 0.02, seed.shape))
        costs = {"neurons": neurons, "parameters": parameters, "seconds": parameters / 100}
        curves = self.scored(self.loss(key, neurons) * luck, seed=seed, **costs)
        truth = self.rng.normal(size=30 * (key.split == 0))
        shown = {"prediction": truth + self.rng.normal(0, 0.3, truth.shape)}
        if self.study.scoring.metrics:
            shown["probability"] = self.rng.beta(4, 1.5, truth.shape)
        predictions = columns(row=np.arange(len(truth)), truth=truth, **shown)
        if np.isnan(neurons[0]):
            return Winner(best, None, curves, predictions)
        early = {"seconds": Rescore(best, curves[curves["neurons"] == neurons[len(neurons) // 2]])}
        return Winner(best, int(neurons[-1]), curves, predictions, True, early, b"a saved model")

    def baselines(self, key):
        shares = {"naive": 1.0, "linear": 0.8, "boosting": 0.45}
        return [
            Baseline(name, self.scored(np.array(self.naive(key) * share), seed=0))
            for name, share in shares.items()
        ]


def write_study(folder, datasets=("a",), failed=None, unfinished=None, skipped=None, **keys):
    """`datasets` are names, or suites by name. `failed` and `unfinished` pick searches."""
    usual = {"name": "made up", "splits": 3, "seeds": 2, "trials": 3, "max_neurons": 8}
    study = from_keys(usual | keys | {"data": [{"file": "a.csv", "target": "y"}]}, folder)
    splits, make = 1 if study.goal == "fit" else study.splits, Maker(study)
    suites = datasets if isinstance(datasets, dict) else dict.fromkeys(datasets, "files")
    rows = [
        DatasetRow(
            *(name, suite, 100 + seed_for(name) % 2000, 3, False, splits, 0.25, None),
            *(f"{seed_for(name):08x}" * 8, "https://example.org/" + "a/long/path/" * 5, "nobody"),
            copied_share=0.27,
        )
        for name, suite in suites.items()
    ]
    with writing(folder, study, rows, skipped or {}) as writer:
        for key in map(SearchKey._make, product(suites, range(splits), study.models)):
            if unfinished and unfinished(key):
                continue
            if failed and failed(key):
                outcome = points([], CURVE_COLUMNS), None, None, 0.0, 1.0, "diverged", "diverged"
                trials = [Trial(number, "failed", {}, *outcome) for number in range(study.trials)]
                winner = Winner.missing("every trial failed")
            else:
                trials = [make.trial(key, number) for number in range(study.trials)]
                winner = make.winner(key, min(trials, key=lambda trial: trial.value).number)
            writer.add_trials(key, trials)
            writer.add_winner(key, winner, make.baselines(key))
        writer.commit()
    return Frames.read(folder)


@dataclass(frozen=True)
class Published:
    results: Frames
    verdict: Verdict
    folder: Path

    def parquet(self, name):
        return pl.read_parquet(self.folder / f"{name}.parquet")


KINDS = {
    "grown": {
        "datasets": {f"{suite} {at}": suite for suite in ("tall", "wide") for at in range(6)},
        "trials": 4,
    },
    "deep": {"datasets": ["a"], "network": "deep", "trials": 12},
    "classes": {
        "datasets": ["a", "b"],
        "task": "classification",
        "models": ["relu", "sp", "forest"],
        "model": {"forest": FOREST},
    },
    "nine": {
        "datasets": [f"a long name of one table with {at} in the middle of it all" for at in "xy"],
        "models": ["relu", "sp", "tanh", "glu", "swish", "gelu", "mish", "elu", "softplus"],
    },
    "hostile": {
        "datasets": HOSTILE,
        "name": "</title><script>alert(2)</script>",
        "models": ["relu", "sp", LABEL],
        "model": {LABEL: {"neuron": "tanh"}},
        "failed": lambda key: key == (HOSTILE[0], 0, LABEL),
        "skipped": {"<b>short</b>": "<i>too</i> short"},
    },
}


@pytest.fixture(scope="session")
def made_up(tmp_path_factory):
    root, numbers = tmp_path_factory.mktemp("studies"), count()
    return lambda *args, **keys: write_study(root / str(next(numbers)), *args, **keys)


@pytest.fixture(scope="session")
def publish():
    def verdict_and_report(results, folder):
        judged = judge(results, folder)
        write_report(judged, folder)
        return judged.verdict

    return verdict_and_report


@pytest.fixture(scope="session")
def published(made_up, publish):
    """The report on one of `KINDS`, made once."""
    found = {}

    def of(kind):
        if kind not in found:
            results = made_up(**KINDS[kind])
            write_files(results)
            found[kind] = Published(results, publish([results], results.folder), results.folder)
        return found[kind]

    return of


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page then complains, or asks for anything else."""
    contexts, complaints = [], []

    def opened(path, **options):
        contexts.append(browser.new_context(**options))
        page, address = contexts[-1].new_page(), path.as_uri()
        page.set_default_timeout(60_000)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("dialog", lambda dialog: (complaints.append(dialog), dialog.dismiss()))
        page.on("request", lambda request: requested(request.url, address))
        page.goto(address)
        assert not complaints
        return page

    def requested(url, address):
        if url != address and not url.startswith(("data:", "blob:")):
            complaints.append(url)

    yield opened
    for context in contexts:
        context.close()
    assert not complaints
