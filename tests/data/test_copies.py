"""Copies of a row stay on one side of every split, unless chance explains them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spgrow.data.copies import block_notes, copied_share, grouped
from spgrow.data.splits import folds, splits
from spgrow.data.suites.entry import table


def noise(rows, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, 4))


def of(cells):
    return table(cells[:, :-1], cells[:, -1])


def rows_of(dataset, indices):
    return {(*dataset.x[i], dataset.y[i]) for i in indices}


@given(st.lists(st.integers(1, 4), min_size=12, max_size=40), st.integers(0, 999))
def test_no_held_out_row_has_a_copy_in_training(counts, seed):
    cells = np.random.default_rng(seed).permutation(noise(len(counts), seed).repeat(counts, axis=0))
    dataset = grouped(of(cells))
    for split in splits(dataset, 6, seed):
        assert copied_share(dataset, split) == 0
        train = dataset.take(split.train)
        for whole, part in [(dataset, split), *((train, fold) for fold in folds(train, 3, seed))]:
            assert not rows_of(whole, part.train) & rows_of(whole, part.test)


def test_a_file_with_each_row_twice(from_frame):
    cells = np.tile(noise(100), (2, 1))
    dataset = from_frame(dict(zip("abcy", cells.T, strict=True)), target="y")
    np.testing.assert_array_equal(dataset.groups, np.arange(200) % 100)
    assert "rows that are copies of others: 100" in dataset.notes[-1]


def test_missing_cells_and_signed_zeros_are_equal():
    cells = np.vstack([noise(20), [[np.nan, 0.0, 1.5, 2.5], [-np.nan, -0.0, 1.5, 2.5]]])
    assert list(grouped(of(cells)).groups[-3:]) == [19, 20, 20]


def test_the_same_values_in_other_columns_are_no_copy():
    cells = noise(20)
    assert grouped(of(np.vstack([cells, cells[:, [1, 0, 2, 3]]]))).groups is None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["flags", "exact", "design", "ratings"])
def test_rows_that_agree_by_chance_are_left_alone(kind, seed):
    random = np.random.default_rng(seed)
    x = random.integers(0, 2, (400, 3)).astype(float)
    if kind == "design":  # eight settings of ten columns that all go together
        x = random.standard_normal((8, 10))[random.integers(0, 8, 400)]
    if kind == "ratings":
        x = random.integers(0, 4, (400, 3)).astype(float)
    y = x[:, 0] + (0 if kind == "exact" else random.integers(0, 2, 400))
    dataset = table(x, y.round())
    assert len(rows_of(dataset, range(400))) < 200
    assert grouped(dataset).groups is None
    assert copied_share(dataset, splits(dataset, 1, 0)[0]) == 0


def test_copies_are_found_among_few_patterns_by_their_target():
    random = np.random.default_rng(0)
    cells = np.c_[random.integers(0, 2, (300, 3)), random.standard_normal(300)]
    groups = grouped(of(np.vstack([cells, cells[:40]]))).groups
    np.testing.assert_array_equal(groups, np.arange(340) % 300)


def test_a_coarse_table_that_is_there_twice_is_no_chance():
    cells = np.random.default_rng(0).integers(0, 5, (300, 4)).astype(float)
    groups = grouped(of(np.tile(cells, (2, 1)))).groups
    np.testing.assert_array_equal(groups[:300], groups[300:])


def test_copies_join_the_groups_that_they_are_in():
    cells = noise(40)
    cells[39] = cells[0]
    groups = grouped(replace(of(cells), groups=np.arange(40) // 4 * 7)).groups
    np.testing.assert_array_equal(groups, np.arange(40) // 4 % 9)


def test_groups_are_not_joined_until_too_few_are_left():
    cells = noise(30)
    cells[[10, 20]] = cells[0]
    dataset = grouped(replace(of(cells), groups=np.arange(30) // 10))
    np.testing.assert_array_equal(dataset.groups, np.arange(30) // 10)
    assert "too few groups" in dataset.notes[0]


def test_published_splits_stay_and_their_folds_keep_copies_together():
    plain = replace(of(np.vstack([noise(100), noise(100)[:50]])), standard_splits=3)
    dataset = grouped(plain)
    for before, split in zip(splits(plain, 3, 0), splits(dataset, 3, 0), strict=True):
        np.testing.assert_array_equal(before.test, split.test)
        trained = rows_of(dataset, split.train)
        share = np.mean([rows_of(dataset, [i]) <= trained for i in split.test])
        assert copied_share(dataset, split) == share > 0
        train = dataset.take(split.train)
        for fold in folds(train, 3, 0):
            assert not rows_of(train, fold.train) & rows_of(train, fold.test)


def test_a_series_may_repeat_itself(from_frame):
    dataset = from_frame({"y": np.tile(noise(30)[:, 0], 2)}, target="y", lags=2)
    assert dataset.groups is None
    assert copied_share(dataset, splits(dataset, 1, 0)[0]) == 0


def test_a_feature_that_runs_in_blocks_is_pointed_out(from_frame):
    columns = dict(zip("abcy", noise(120).T, strict=True))
    columns |= {"ward": np.arange(120) // 40, "subject": np.repeat([9, 4, 7, *range(20, 29)], 10)}
    (note,) = from_frame(columns, target="y").notes
    assert "'subject' runs in 12 blocks" in note
    assert 'group = "subject"' in note
    assert not from_frame(columns, target="y", group="subject").notes


@pytest.mark.parametrize(
    "values", [np.arange(120) // 5 % 12, np.arange(120) // 40, np.arange(120) // 10 / 7]
)
def test_a_cycle_a_sorted_factor_and_a_measure_are_no_subject(values):
    assert not block_notes(of(np.c_[values, noise(120)]))


def nearest_rows_over_naive(dataset):
    """The test MSE of the mean target of the nearest training rows, over that of the mean."""
    errors = []
    for split in splits(dataset, 5, 0):
        train, test = dataset.take(split.train), dataset.take(split.test)
        distance = np.abs(test.x[:, None] - train.x).sum(axis=2)
        is_nearest = distance == distance.min(axis=1, keepdims=True)
        guesses = is_nearest @ train.y / is_nearest.sum(axis=1), train.y.mean()
        errors.append([np.mean((test.y - guess) ** 2) for guess in guesses])
    nearest, naive = np.sum(errors, axis=0)
    return nearest / naive


def test_remembering_rows_gains_nothing_on_copied_noise():
    doubled = of(np.tile(noise(200), (2, 1)))
    assert nearest_rows_over_naive(doubled) < 0.7
    assert nearest_rows_over_naive(grouped(doubled)) > 1


def test_a_few_patterns_are_still_learnt():
    random = np.random.default_rng(0)
    x = random.integers(0, 2, (600, 3)).astype(float)
    y = x.sum(axis=1) % 2 + random.integers(0, 2, 600)  # the inputs explain half of its variance
    assert nearest_rows_over_naive(grouped(table(x, y))) == pytest.approx(0.5, abs=0.06)
