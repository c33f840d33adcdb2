import pickle

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sp_core import NEURONS, Network, Problem, Settings
from sp_core.growth import grow_together
from sp_core.rows.inputs import LIMIT, InputMap, count_columns
from sp_core.rows.selection import Selection
from sp_core.settings.fields import INPUTS, Refused

mapped = pytest.mark.parametrize("inputs", ["robust", "bins"])
cells = st.one_of(st.sampled_from([0.0, 1.0]), st.floats(-1e100, 1e100))
tables = arrays(float, st.tuples(st.integers(1, 30), st.integers(1, 3)), elements=cells)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(tables, st.sampled_from(INPUTS))
def test_any_table_gives_finite_rising_columns_of_the_promised_number(x, kind):
    input_map = InputMap.fit(kind, x)
    z = input_map(np.sort(x, axis=0))
    assert z.shape == (len(x), count_columns(kind, x))
    assert np.isfinite(z).all()
    assert (np.diff(z, axis=0) >= -1e-12).all()


def test_robust_columns_are_scaled_by_quartiles_and_hold_outliers_in():
    input_map = InputMap.fit("robust", np.arange(101.0)[:, None])
    z = input_map(np.array([[50], [100], [1e300], [-np.inf]]))[:, 0]
    np.testing.assert_allclose(z, [0, 1 / np.sqrt(1 + LIMIT**-2), LIMIT, -LIMIT])


def test_each_bin_rises_over_its_own_quarter_and_holds_outliers_in():
    input_map = InputMap.fit("bins", np.arange(101.0)[:, None])
    z = input_map(np.array([[0], [25], [50], [75], [100]]))
    np.testing.assert_array_equal(np.diff(z, axis=0) > 0, np.eye(4, dtype=bool))
    far = input_map(np.array([[-1e300], [np.inf]]))
    np.testing.assert_allclose([far[0, 0], far[1, -1]], [-LIMIT, LIMIT])


def test_a_flag_and_a_constant_stay_one_column_each():
    x = np.c_[np.arange(40) % 2, np.ones(40)]
    assert InputMap.fit("bins", x).source.tolist() == [0, 1]


@pytest.mark.parametrize("kind", INPUTS)
def test_a_large_table_is_read_in_blocks(kind):
    table, lengths = np.random.default_rng(0).normal(size=(30_000, 2)), []

    def convert(part):
        lengths.append(len(part))
        return part

    lazy = InputMap.fit(kind, Selection(table, np.arange(30_000), convert))
    assert max(lengths) < 10_000
    np.testing.assert_array_equal(lazy(table[:9]), InputMap.fit(kind, table)(table[:9]))


@mapped
def test_validation_rows_do_not_shape_the_network(grown, rows, inputs):
    x, y = rows
    odd = Problem(x[:300], y[:300], validation=(x[300:] * 50, y[300:]))
    networks = grown(odd, inputs=inputs)[-1].network, grown(inputs=inputs)[-1].network
    assert networks[0].to_bytes() == networks[1].to_bytes()


@mapped
@pytest.mark.parametrize("whiten", [False, True])
def test_every_form_of_the_network_has_the_error_that_was_reported(
    grown, rows, in_onnx, inputs, whiten
):
    stage = grown(inputs=inputs, whiten=whiten, skip=True)[-1]
    network, x, y = stage.network, rows[0][300:], rows[1][300:]
    assert np.mean((network.predict(x) - y) ** 2) == pytest.approx(stage.val_mse, rel=1e-4)
    x = np.tile(np.r_[x, 100 * x], (60, 1))
    for found in (
        Network.from_bytes(network.to_bytes()).predict(x),
        pickle.loads(pickle.dumps(network)).predict(x),
        network.predict(x, compiled=True),
        in_onnx(network, x),
    ):
        np.testing.assert_allclose(found, network.predict(x), rtol=1e-6, atol=1e-6)


def test_bins_count_in_the_parameters(grown, problem):
    one = NEURONS["sp"].parameters(problem.columns("bins"), 1)
    assert problem.columns("bins") > problem.columns("robust") == 3
    (stage,) = grown(inputs="bins", max_parameters=one)
    assert stage.parameters == stage.network.parameters == one
    assert stage.network.inputs == 3
    with pytest.raises(Refused, match=f"one neuron takes {one}"):
        grown(inputs="bins", max_parameters=one - 1)


def test_folds_may_differ_in_their_bins(rows):
    x, y = rows
    problems = [Problem(x, y), Problem(np.sign(x), y)]
    (stages,) = grow_together(problems, Settings(inputs="bins", max_neurons=1, steps=5), [0, 0])
    assert stages[0].parameters > stages[1].parameters


def test_a_damaged_map_is_refused(grown):
    tensors = safetensors.numpy.load(grown(inputs="bins")[-1].network.to_bytes())
    tensors["inputs.source"] = tensors["inputs.source"] * 7
    with pytest.raises(ValueError, match="damaged"):
        Network.from_bytes(safetensors.numpy.save(tensors))
