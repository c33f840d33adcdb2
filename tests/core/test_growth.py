from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sp_core import NEURONS, Network, Problem, Settings, grow
from sp_core.growth import Diverged, widest
from sp_core.networks.weights import Architecture
from sp_core.settings.schedules import SCHEDULES, widths

REFITS = ["none", "output", "all"]


def mse(stage, x, y):
    return np.mean((stage.network.predict(x) - y) ** 2)


def never_rises(stages):
    return all(a.train_mse >= b.train_mse for a, b in pairwise(stages))


@pytest.mark.parametrize("refit", REFITS)
@pytest.mark.parametrize("schedule", [*SCHEDULES, (1, 3)], ids=str)
@pytest.mark.parametrize("engine", ["fused", "torch"])
@pytest.mark.parametrize("neuron", NEURONS)
def test_every_combination_learns_and_reports_its_true_errors(
    grown, rows, neuron, engine, schedule, refit
):
    x, y = rows
    quick = {"max_neurons": 3, "steps": 10, "learning_rate": 0.1, "refit_steps": 1}
    stages = grown(neuron=neuron, engine=engine, schedule=schedule, refit=refit, **quick)
    assert [stage.neurons for stage in stages] == widths(schedule, 3)
    assert never_rises(stages)
    assert stages[-1].train_mse < 0.99 * y[:300].var()
    for stage in stages:
        assert (stage.neurons, stage.parameters) == (
            stage.network.neurons,
            stage.network.parameters,
        )
        assert mse(stage, x[:300], y[:300]) == pytest.approx(stage.train_mse, rel=1e-3)
        assert mse(stage, x[300:], y[300:]) == pytest.approx(stage.val_mse, rel=1e-3)


@pytest.mark.parametrize("engine", ["fused", "torch"])
@pytest.mark.parametrize("name", NEURONS)
def test_a_teacher_is_recovered(grown, name, engine):
    rng, neuron = np.random.default_rng(1), NEURONS[name]
    free = Architecture(neuron, 2.0, skip=False, unit_gate=False).free(2, 4)
    weights = free.like(free.flat() * rng.normal(size=len(free.flat())))
    x = rng.normal(size=(700, 3))
    y = Network(neuron, 2.0, False, np.zeros(3), weights).predict(x)
    problem = Problem(x[:500], y[:500], validation=(x[500:], y[500:]))
    goal = {"max_neurons": 6, "target_mse": 1e-6 * y.var()}
    stages = grown(problem, neuron=name, engine=engine, refit="all", refit_steps=8, **goal)
    assert stages[-1].val_mse < 1e-4 * y.var()


@given(
    st.builds(
        dict,
        neuron=st.sampled_from(list(NEURONS)),
        skip=st.booleans(),
        k=st.floats(0.1, 1e4),
        k_growth=st.sampled_from([1, 10]),
        gate=st.sampled_from(["free", "unit"]),
        learning_rate=st.floats(1e-4, 10),
        refit=st.sampled_from(REFITS),
        weight_decay=st.sampled_from([0, 1, 1e4]),
        members=st.integers(1, 3),
        whiten=st.booleans(),
        seed=st.integers(0, 1000),
    )
)
def test_training_error_never_rises_and_is_the_networks(grown, rows, settings):
    stages, (x, y) = grown(**settings), rows
    assert never_rises(stages)
    assert stages[0].train_mse <= y[:300].var() * (1 + 1e-9)
    assert mse(stages[-1], x[:300], y[:300]) == pytest.approx(stages[-1].train_mse, rel=5e-3)


@pytest.mark.parametrize("engine", ["fused", "torch"])
@pytest.mark.parametrize("whiten", [False, True])
def test_earlier_neurons_stay_frozen_bit_for_bit(grown, engine, whiten):
    for a, b in pairwise(stage.network.weights for stage in grown(engine=engine, whiten=whiten)):
        assert a.hidden.tobytes() == b.hidden[:-1].tobytes()
        assert a.output.tobytes() == b.output[:-1].tobytes()


@pytest.mark.parametrize("refit", REFITS)
def test_a_stage_depends_on_neither_later_stages_nor_validation_rows(grown, rows, refit):
    x, y = rows
    short = grown(Problem(x[:300], y[:300]), refit=refit, members=2, max_neurons=3)[-1]
    assert short.network.to_bytes() == grown(refit=refit, members=2)[2].network.to_bytes()
    assert short.network.to_bytes() != grown(refit=refit, members=2, seed=1)[2].network.to_bytes()


@pytest.mark.parametrize("skip", [False, True])
def test_output_refit_is_least_squares(grown, rows, skip):
    x, y = (part[:300] for part in rows)
    stage = grown(neuron="tanh", refit="output", skip=skip)[-1]
    z = np.c_[x - stage.network.centre, np.ones(300)]
    design = np.c_[np.tanh(z @ stage.network.weights.hidden[:, 0].T), z if skip else z[:, -1]]
    assert stage.train_mse == pytest.approx(np.linalg.lstsq(design, y)[1][0] / 300, rel=1e-5)


@pytest.mark.parametrize("matrix", [0, 1500])
def test_full_refit_beats_greedy_growth_with_or_without_curvature(grown, matrix):
    assert grown(max_neurons=6, steps=200)[-1].val_mse > 0.035
    refitted = grown(
        refit="all", refit_steps=10, refit_matrix=matrix, max_neurons=6, weight_decay=1
    )
    assert refitted[-1].val_mse < 0.035


@pytest.mark.parametrize("refit", REFITS)
def test_weight_decay_curbs_overfitting(grown, refit):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 5)), rng.normal(size=400)
    noise = Problem(x[:100], y[:100], validation=(x[100:], y[100:]))
    loose, tight = (grown(noise, refit=refit, steps=200, weight_decay=d)[-1] for d in (0, 30))
    assert tight.val_mse < 1.15 < loose.val_mse


@pytest.mark.parametrize("refit", REFITS)
def test_unit_gates_keep_their_length_and_k_ends_raised(grown, rows, refit):
    network = grown(gate="unit", k_growth=5, refit=refit)[-1].network
    gates = network.weights.hidden[:, 0, :-1] * rows[0][:300].std(axis=0)
    np.testing.assert_allclose(np.linalg.norm(gates, axis=1), 1, rtol=1e-5)
    assert network.k == 10


def test_the_best_candidate_is_kept(grown):
    errors = [grown(max_neurons=1, candidates=count)[0].train_mse for count in (1, 2, 4, 16)]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < errors[0]


def test_stopping_rules(grown):
    full = grown(max_neurons=30, steps=200)
    assert len(grown(max_neurons=30, steps=200, target_mse=full[4].train_mse)) == 5
    patient = grown(max_neurons=30, steps=200, patience=2)
    assert np.argmin([stage.val_mse for stage in patient]) == len(patient) - 3
    assert grown(max_parameters=full[2].parameters)[-1].neurons == 3
    assert grown(max_parameters=full[2].parameters - 1)[-1].neurons == 2
    assert widest(Settings(max_parameters=2, skip=True), 30) == 0


@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_divergence_is_reported(grown, engine):
    with pytest.raises(Diverged, match="learning_rate"):
        grown(learning_rate=1e30, engine=engine)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_parameters": 3}, "one neuron takes 8"),
        ({"patience": 1}, "needs validation"),
        ({"device": "abacus"}, "cannot be used"),
        ({"device": "cuda", "engine": "fused"}, "runs on the CPU"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        next(grow(Problem([[0], [1]], [0, 1]), Settings(**settings), 0))
