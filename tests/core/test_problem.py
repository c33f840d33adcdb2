import numpy as np
import pytest

from sp_core import Problem
from sp_core.rows.selection import Selection

every_refit = pytest.mark.parametrize("refit", ["none", "output", "all"])
either_scaling = pytest.mark.parametrize("whiten", [False, True])


@either_scaling
@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-9, 0), (1e100, 0), (1e-100, 0)])
def test_offsets_and_scales_survive_float32(grown, rows, whiten, scale, offset):
    x, y = rows
    plain = grown(Problem(x, y), whiten=whiten)[-1]
    moved = grown(Problem(x * scale + offset, y * scale + offset), whiten=whiten)[-1]
    assert moved.train_mse / scale**2 == pytest.approx(plain.train_mse, rel=1e-3)
    predicted = (moved.network.predict(x * scale + offset) - offset) / scale
    np.testing.assert_allclose(predicted, plain.network.predict(x), atol=1e-3)


@every_refit
@either_scaling
def test_constant_and_repeated_columns_are_harmless(grown, rows, refit, whiten):
    x, y = rows
    wide = np.c_[x, x[:, 0], np.resize([0.3, 0.1 + 0.2], len(x))]
    stage = grown(Problem(wide, y), refit=refit, whiten=whiten)[-1]
    assert stage.train_mse < 0.5 * y.var()
    changed = np.c_[wide[:, :-1], np.full(len(x), 1e6)]
    np.testing.assert_allclose(
        stage.network.predict(changed), stage.network.predict(wide), atol=1e-9
    )


@every_refit
@either_scaling
@pytest.mark.parametrize("count", [1, 50])
def test_a_constant_target_is_predicted_exactly(grown, rows, refit, whiten, count):
    stage = grown(Problem(rows[0][:count], np.full(count, 0.1)), refit=refit, whiten=whiten)[-1]
    assert stage.train_mse == 0
    assert set(stage.network.predict(rows[0])) == {0.1}


@every_refit
def test_constant_inputs_give_the_mean(grown, refit):
    stage = grown(Problem(np.ones((4, 2)), [1, 2, 3, 6]), refit=refit, whiten=True)[-1]
    assert stage.network.predict([[5, 7]]) == pytest.approx(3, abs=1e-3)


def test_whitening_decorrelates_nearly_collinear_lags():
    walk = np.random.default_rng(0).normal(size=9000).cumsum()
    lags = np.lib.stride_tricks.sliding_window_view(walk, 5)
    tiles = Problem(lags, lags[:, 0]).scaled(whiten=True).train.tiles[:, :-1].astype(float)
    np.testing.assert_allclose(np.einsum("tar,tbr", tiles, tiles) / len(lags), np.eye(5), atol=1e-5)


@either_scaling
def test_a_selection_equals_its_copy_and_is_read_in_blocks(whiten):
    rng = np.random.default_rng(0)
    table, chosen, lengths = rng.normal(size=(30_000, 2)), rng.permutation(30_000)[:20_000], []

    def convert(part):
        lengths.append(len(part))
        return np.c_[part, part[:, 0] > 0]

    y = table[chosen].sum(axis=1)
    lazy = Problem(Selection(table, chosen, convert), y).scaled(whiten).train
    assert max(lengths) < 10_000
    assert np.array_equal(lazy.tiles, Problem(convert(table[chosen]), y).scaled(whiten).train.tiles)


@every_refit
def test_a_weight_counts_as_repeats(grown, rows, refit):
    x, y = rows
    weight = np.arange(len(y)) % 3
    stage = grown(Problem(x, y, sample_weight=weight), refit=refit, refit_steps=1, max_neurons=1)[
        -1
    ]
    repeated = Problem(x.repeat(weight, axis=0), y.repeat(weight))
    same = grown(repeated, refit=refit, refit_steps=1, max_neurons=1)[-1]
    assert stage.train_mse == pytest.approx(same.train_mse, rel=1e-2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [1, 2]}, "rows, inputs"),
        ({"y": [1, 2, 3]}, "rows, inputs"),
        ({"x": [[1], [np.nan]]}, "x must hold finite"),
        ({"y": [1, np.inf]}, "y must hold finite"),
        ({"sample_weight": [1, -1]}, "not negative"),
        ({"sample_weight": [0, 0]}, "not all zero"),
        ({"validation": ([[1, 2]], [1])}, "must have 1 inputs"),
    ],
)
def test_bad_rows_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Problem(**{"x": [[1], [2]], "y": [1, 2]} | arguments)
