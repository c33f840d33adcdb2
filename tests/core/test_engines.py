import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from sp_core import NEURONS, Neuron, Problem, Settings, grow, ops
from sp_core.engines import Descent, Start, autograd
from sp_core.engines.autograd import TorchEngine
from sp_core.engines.fused import FusedEngine
from sp_core.growth import grow_together
from sp_core.growth.curvature import Curvature, jacobian
from sp_core.growth.lbfgs import History
from sp_core.networks.weights import Architecture, Weights


def setup(name, rows, inputs, neurons, skip=False, unit_gate=False):
    rng = np.random.default_rng(rows)
    x, y, weight = rng.normal(size=(rows, inputs)), rng.normal(size=rows), rng.uniform(1, 2, rows)
    table = Problem(x, y, sample_weight=weight).scaled(whiten=False).train
    architecture = Architecture(NEURONS[name], 2.0, skip, unit_gate)
    free = architecture.free(neurons, inputs + 1)
    weights = free.like(free.flat() * rng.normal(size=len(free.flat())) / 3)
    architecture.constrain(weights)
    return FusedEngine(architecture, "cpu"), TorchEngine(architecture, "cpu"), weights, table


def loss(engine, weights, table):
    at = engine.loss(weights.times(3), table, table.tiled(table.y))
    at(weights.flat() * np.nan)  # must leave nothing behind
    return at(weights.flat())


@given(
    st.sampled_from(list(NEURONS)),
    st.sampled_from([2, 31, 32, 33, 129, 255, 256, 257, 700, 1500, 4200]),
    st.integers(1, 40),
    st.just(1) | st.integers(2, 7),
    st.booleans(),
)
def test_engines_agree_at_any_shape(name, rows, inputs, neurons, skip):
    *engines, weights, table = setup(name, rows, inputs, neurons, skip)
    fused, reference = (
        [
            *loss(engine, weights, table),
            engine.predict(weights, table),
            *engine.activations(weights, table.tiles),
        ]
        for engine in engines
    )
    for found, wanted in zip(fused, reference, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"neuron": "prelu", "skip": True, "schedule": "block"},
        {"gate": "unit", "k_growth": 4, "weight_decay": 3},
        {"candidates": 3, "refit": "output", "whiten": True},
    ],
)
def test_engines_grow_the_same_network(grown, settings):
    fused, reference = (grown(engine=name, steps=25, **settings) for name in ("fused", "torch"))
    np.testing.assert_allclose(
        fused[-1].network.weights.flat(), reference[-1].network.weights.flat(), atol=2e-3
    )


@pytest.mark.parametrize(("inputs", "neurons"), [(3, 1), (3, 2), (35, 1), (35, 2)])
def test_engines_take_the_same_steps_over_many_tiles(inputs, neurons):
    *engines, weights, table = setup("sp", 4200, inputs, neurons)
    descent = Descent(np.full(6, 2, np.float32), 0.01, 4.0)
    start = Start(weights, table, table.tiled(table.y))
    fused, reference = (engine.train([start], descent) for engine in engines)
    assert fused[0][0] == pytest.approx(reference[0][0], rel=1e-5)
    np.testing.assert_allclose(fused[0][1].flat(), reference[0][1].flat(), atol=1e-5)


@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_folds_grown_together_equal_those_grown_alone(rows, engine):
    x, y = rows
    folds = [Problem(x[:n, :c], y[:n]) for n, c in ((400, 3), (250, 3), (300, 2), (90, 3))]
    settings = Settings(k=2, steps=15, candidates=2, members=2, weight_decay=2, engine=engine)
    settings = replace(settings, schedule=(1, 3, 6), max_neurons=6)
    *_, together = grow_together(folds, settings, range(4))
    for seed, (fold, stage) in enumerate(zip(folds, together, strict=True)):
        *_, alone = grow(fold, settings, seed)
        found, wanted = (each.network.weights.flat() for each in (stage, alone))
        np.testing.assert_allclose(found, wanted, atol=0 if engine == "fused" else 1e-3)


@pytest.mark.parametrize("neurons", [1, 3])
def test_starts_that_share_a_call_end_as_they_would_alone_even_if_one_diverges(neurons):
    engine, _, weights, table = setup("sp", 4200, 3, neurons)
    descent = Descent(np.full(6, 2, np.float32), 0.01, 1.0)
    scales = [1, 2, 1e30, *range(3, 11)]
    starts = [Start(weights.times(n), table, table.tiled(table.y / n)) for n in scales]
    together = engine.train(starts, descent)
    assert [np.isnan(least) for least, _ in together] == [n == 1e30 for n in scales]
    for start, (least, best) in zip(starts, together, strict=True):
        [(alone, own)] = engine.train([start], descent)
        np.testing.assert_allclose(np.r_[least, best.flat()], np.r_[alone, own.flat()], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sin", np.linspace(-300, 300, 5000)),
        ("cos", np.linspace(-300, 300, 5000)),
        ("log", np.r_[np.geomspace(1e-30, 1e30, 3000), np.linspace(0.5, 2, 1999), 0, -1]),
    ],
)
def test_compiled_functions_are_good_to_single_precision(name, values):
    neuron = Neuron(name, lambda s: getattr(ops, name)(s), lambda s: s)
    engine = FusedEngine(Architecture(neuron, 1.0, skip=False, unit_gate=False), "cpu")
    x = np.resize(np.r_[values, np.inf, np.nan], (20, 1, 256)).astype(np.float32)
    identity = Weights(np.array([[[1.0, 0.0]]]), np.zeros(2), np.ones(1))
    found, _ = engine.activations(identity, np.concatenate([x, np.ones_like(x)], axis=1))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, getattr(np, name)(x.astype(float)), rtol=3e-7, atol=3e-7)


def test_torch_sums_its_blocks_of_rows(monkeypatch):
    monkeypatch.setattr(autograd, "_CELLS", 1)
    *engines, weights, table = setup("sp", 700, 3, 2)
    fused, reference = (np.r_[loss(e, weights, table)] for e in engines)
    np.testing.assert_allclose(fused, reference, atol=1e-5)


def test_a_torch_step_reads_nothing_back_whatever_the_folds_and_candidates():
    _, engine, weights, _ = setup("sp", 50, 3, 2, unit_gate=True)

    def operations(steps, candidates, folds=2):
        seen, tables = [], [setup("sp", 50 + fold, 3, 2)[-1] for fold in range(folds)]
        starts = [Start(weights, t, t.tiled(t.y)) for t in tables for _ in range(candidates)]

        class Spy(TorchDispatchMode):
            def __torch_dispatch__(self, function, types, args=(), kwargs=None):
                # Adam reads its step counter, which lives on the host whatever the device.
                seen.append((function.__name__, getattr(args[0], "ndim", 0) if args else 0))
                return function(*args, **kwargs or {})

        descent = Descent(np.full(steps + 1, 2, np.float32), 0.01, 0.0)
        with Spy():
            engine.train(starts, descent)
        return seen

    def moves(seen):
        names = ("_to_copy", "_local_scalar_dense", "lift_fresh")
        return [name for name, ndim in seen if ndim and name.startswith(names)]

    operations(1, 2)
    assert moves(operations(2, 2)) == moves(operations(9, 2))
    assert len(operations(2, 2)) == len(operations(2, 9))
    a_step = len(operations(3, 2)) - len(operations(2, 2))
    assert a_step == len(operations(3, 9, folds=5)) - len(operations(2, 9, folds=5))


@pytest.mark.parametrize("rows", [20, 300])
def test_curvature_solves_the_damped_system_in_either_form(rows):
    engine, _, weights, table = setup("glu", rows, 5, 4, skip=True)
    matrix = jacobian(engine, weights, table, turn=0)
    _, gradient = loss(engine, weights, table)
    errors = (engine.predict(weights, table) - table.y) * np.sqrt(
        2 * table.weight.ravel()[:rows] / rows
    )
    np.testing.assert_allclose(matrix @ errors, gradient, atol=1e-5)
    curvature, gram = Curvature(matrix), matrix.astype(float) @ matrix.T
    assert curvature.damp(0.01)
    damped = gram + 0.01 * np.eye(len(gram))
    np.testing.assert_allclose(damped @ curvature.solve(gradient), gradient, atol=1e-4)
    spent = np.trace(np.linalg.solve(damped, gram))
    assert curvature.effective_parameters() == pytest.approx(spent, rel=1e-3)


def test_lbfgs_matches_the_update_of_a_whole_matrix():
    rng = np.random.default_rng(0)
    root, guess = rng.normal(size=(30, 9)), rng.uniform(1, 2, 9)
    thetas = rng.normal(size=(5, 9))[[0, 1, 2, 2, 3, 4]]  # a repeated point teaches nothing
    gradients = thetas @ root.T @ root
    history = History(lambda gradient: guess * gradient, 5, 9)
    *_, step = map(history.step, thetas, gradients)
    moves, turns = (np.diff(each, axis=0)[[0, 1, 3, 4]] for each in (thetas, gradients))
    inverse = np.diag(guess) * (moves[-1] @ turns[-1]) / (turns[-1] ** 2 @ guess)
    for move, turn in zip(moves, turns, strict=True):
        left = np.eye(9) - np.outer(move, turn) / (move @ turn)
        inverse = left @ inverse @ left.T + np.outer(move, move) / (move @ turn)
    np.testing.assert_allclose(step, inverse @ gradients[-1])


def test_processes_that_share_a_cache_get_the_same_bits_fresh_or_cached(tmp_path, rows, grown):
    np.savez(tmp_path / "rows.npz", *rows)
    script = """
import sys, numpy as np
from sp_core import Problem, Settings, grow
from sp_core.engines import kernels
x, y = np.load("rows.npz").values()
for name in sys.argv[1:]:
    settings = Settings(name, k=2, steps=40, max_neurons=4, refit="all", refit_steps=3)
    print(name, list(grow(Problem(x[:300], y[:300]), settings, 0))[-1].train_mse.hex())
print("compiled", len(kernels.descend.stats.cache_misses))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def start(*names):
        command = [sys.executable, "-c", script, *names]
        return subprocess.Popen(
            command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
        )

    def finish(process):
        return dict(line.split() for line in process.communicate()[0].splitlines())

    here = {name: grown(neuron=name, refit="all")[-1].train_mse.hex() for name in ("sp", "relu")}
    racing = [finish(process) for process in [start("sp", "relu"), start("relu", "sp")]]
    assert "1" in [result.pop("compiled") for result in racing]
    assert racing == [here, here]
    assert finish(start("sp", "relu")) == here | {"compiled": "0"}
