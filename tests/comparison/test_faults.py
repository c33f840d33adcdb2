"""Tables that invite a false verdict, through whole studies with the default rules."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import spgrow
from spgrow.comparison.pool import pools
from spgrow.comparison.verdict import weigh
from spgrow.execution.connection import connect

KEYS = {"trials": 2, "folds": 2, "seeds": 1, "max_neurons": 8, "track": "none"}


def copies(rng):
    """Noise, with each row twice."""
    once = pl.DataFrame(rng.normal(size=(120, 6)).round(3), schema=[*"abcde", "y"])
    return pl.concat([once, once]).sample(fraction=1, shuffle=True, seed=0), {}


def few_patterns(rng):
    """Nine inputs and four targets in all, so rows agree by chance. A third of y is explained."""
    a, b = rng.integers(3, size=(2, 900))
    return pl.DataFrame({"a": a, "b": b, "y": (a == b) + rng.binomial(2, 1 / 3, 900)}), {}


def panel(rng):
    """A customer's traits tell who it is, but nothing of the one draw that is their target."""
    who = np.repeat(np.arange(50), 6)
    income, tenure, level = rng.normal(size=(3, 50))[:, who]
    columns = {"customer_id": 7000 + who, "income": income, "tenure": tenure}
    return pl.DataFrame(columns | {"y": level + rng.normal(0, 0.1, len(who))}), {}


def flat_end(rng, unit=1):
    """A wave that stops, so that the naive forecast is exact on the last test block."""
    y = np.sin(0.4 * np.arange(160)) + rng.normal(0, 0.05, 160)
    y[135:] = y[134]
    return pl.DataFrame({"t": np.arange(160), "y": unit * y}), {"time": "t"}


def seasonal(rng):
    """A yearly pattern that a few months do not give away."""
    months = pl.date_range(date(2001, 1, 1), date(2015, 12, 1), "1mo", eager=True)
    y = 50 + np.tile(rng.normal(0, 8, 12), 15) + rng.normal(0, 1, 180)
    return pl.DataFrame({"month": months, "y": y}), {"time": "month"}


def heavy_tail(rng):
    """One target is a thousand times the size of the rest, and cannot be foreseen."""
    a, b = rng.normal(size=(2, 150))
    y = a + np.abs(b) + rng.normal(0, 0.1, 150)
    y[17] = 1000
    return pl.DataFrame({"a": a, "b": b, "y": y}), {}


def run(folder, tables):
    made = {name: make(np.random.default_rng(0)) for name, make in tables.items()}
    data = [{"frame": name, "target": "y", **keys} for name, (_, keys) in made.items()]
    frames = {name: frame for name, (frame, _) in made.items()}
    return spgrow.run(KEYS | {"data": data}, frames=frames, out=folder, quiet=True)


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """Seeds follow from a dataset's name, so the same series in other units has its own study."""
    tables = copies, few_patterns, panel, flat_end, seasonal, heavy_tail
    with connect(None, 2):
        return (
            run(tmp_path_factory.mktemp("faults"), {make.__name__: make for make in tables}),
            run(tmp_path_factory.mktemp("units"), {"flat_end": lambda rng: flat_end(rng, 1024)}),
        )


def alone(study, dataset):
    """The verdict on one dataset, and each model's loss there over the naive one."""
    verdict = weigh([pools([study])[0].only([dataset])])
    return verdict, verdict.errors[dataset]


@pytest.mark.parametrize("dataset", ["copies", "panel"])
def test_nothing_beats_naive_where_only_a_leak_could(studies, dataset):
    verdict, errors = alone(studies[0], dataset)
    assert verdict.winner is None
    assert verdict.sentence.startswith("No network beats the naive baseline")
    assert min(errors.values()) > 0.95


def test_rows_that_agree_by_chance_are_still_learnt(studies):
    verdict, errors = alone(studies[0], "few_patterns")
    assert verdict.overall.beats_naive
    assert [errors["relu"], errors["sp"]] == pytest.approx([2 / 3] * 2, abs=0.06)


def test_a_test_block_with_no_naive_error_leaves_one_verdict_in_any_units(studies):
    (verdict, errors), (scaled, scaled_errors) = (alone(study, "flat_end") for study in studies)
    assert studies[0].scores.filter(dataset="flat_end", model="naive")["test_mse"].min() == 0
    assert errors["naive"] == 1
    assert scaled_errors == pytest.approx(errors, rel=1e-4)
    assert scaled.sentence == verdict.sentence


def test_default_lags_let_the_linear_baseline_see_the_season(studies):
    _, errors = alone(studies[0], "seasonal")
    assert errors["linear"] < 1.2 * errors["seasonal-naive"] < 0.1


def test_with_a_heavy_tail_the_score_is_the_pooled_error(studies):
    verdict, errors = alone(studies[0], "heavy_tail")
    scores = studies[0].scores.filter(dataset="heavy_tail")
    pooled = dict(scores.group_by("model").agg(pl.mean("test_mse")).iter_rows())
    assert errors == pytest.approx({model: mse / pooled["naive"] for model, mse in pooled.items()})
    assert verdict.winner is None
