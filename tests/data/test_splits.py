"""Nothing that is held out, and nothing later than a forecast's origin, reaches training."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from spgrow.data.encoding import Encoder
from spgrow.data.reading import read_datasets
from spgrow.data.source import Source
from spgrow.data.splits import folds, splits, too_short
from spgrow.data.suites.entry import table
from spgrow.errors import InputError

counts, seeds = st.integers(1, 12), st.integers(0, 2**32 - 1)


def read(frame, **keys):
    return read_datasets(frame, "t", Source(frame="t", target="y", **keys)).datasets["t"]


def random_rows(rows, seed):
    random = np.random.default_rng(seed)
    return {
        "a": np.where(random.random(rows) < 0.2, np.nan, random.standard_normal(rows)),
        "b": random.standard_normal(rows),
        "kind": random.choice(["p", "q", "r"], rows),
        "y": random.standard_normal(rows),
    }


def changed(frame, rows, seed):
    """With wild values and a new category in these rows."""
    other = random_rows(len(frame["y"]), seed // 2 + 1)
    frame = {name: values.copy() for name, values in frame.items()}
    for name in ("a", "b", "y"):
        frame[name][rows] = 1e6 * other[name][rows]
    frame["kind"][rows] = "a"
    return frame


def all_that_tuning_sees(train, seed):
    seen = [Encoder.fit(train).inputs(train), train.y]
    for fold in folds(train, 3, seed):
        encoder = Encoder.fit(train.take(fold.train))
        for part in map(train.take, (fold.train, fold.test)):
            seen += [encoder.inputs(part), encoder.base(part), part.y]
    return [array.tolist() for array in seen]


@given(st.integers(12, 80), counts, seeds)
def test_a_tables_test_rows_change_nothing_in_training(rows, count, seed):
    frame = random_rows(rows, seed)
    dataset = read(frame)
    split = splits(dataset, count, seed)[-1]
    altered = read(changed(frame, split.test, seed))
    np.testing.assert_array_equal(splits(altered, count, seed)[-1].test, split.test)
    before, after = (all_that_tuning_sees(d.take(split.train), seed) for d in (dataset, altered))
    assert before == after


@given(st.integers(40, 120), st.integers(1, 6), st.integers(1, 6), counts, seeds)
def test_the_future_changes_nothing_in_training(rows, lags, horizon, count, seed):
    frame = random_rows(rows, seed)
    dataset = read(frame, lags=lags, horizon=horizon)
    split = splits(dataset, count, seed)[seed % len(splits(dataset, count, seed))]
    first_origin = split.test[0] + lags - 1
    future = np.arange(first_origin + 1, rows)
    altered = read(changed(frame, future, seed), lags=lags, horizon=horizon)
    before, after = (all_that_tuning_sees(d.take(split.train), seed) for d in (dataset, altered))
    assert before == after
    first = (
        Encoder.fit(d.take(split.train)).inputs(d.take(split.test[:1])) for d in (dataset, altered)
    )
    np.testing.assert_array_equal(*first)


@given(st.integers(12, 150), st.integers(1, 12), st.integers(1, 12), counts, counts, st.data())
def test_series_are_split_in_time_with_a_gap(rows, lags, horizon, count, fold_count, data):
    times = np.arange(rows, dtype=float)  # each value is its own time
    times[data.draw(st.lists(st.integers(0, rows - 1), max_size=3))] = np.nan
    dataset = read({"y": times}, lags=lags, horizon=horizon, season=4)
    assume(not too_short(dataset))
    np.testing.assert_array_equal(dataset.y - dataset.x[:, 0], lags + horizon - 1)
    assert (dataset.seasonal <= dataset.x[:, -1]).all()

    outer = splits(dataset, count, 0)
    tested = np.concatenate([split.test for split in outer])
    np.testing.assert_array_equal(tested, np.arange(tested[0], dataset.rows))
    for split in outer:
        train = dataset.take(split.train)
        inner = folds(train, fold_count, 0)
        assert 1 <= len(inner) <= fold_count
        for whole, part in [(dataset, split), *((train, fold) for fold in inner)]:
            assert len(part.train) >= 6
            assert len(part.test) >= 2
            assert whole.y[part.train].max() <= whole.x[part.test, -1].min()


@given(st.lists(st.integers(0, 9), min_size=12, max_size=60), counts, counts, seeds)
def test_groups_stay_together(groups, count, fold_count, seed):
    assume(len(set(groups)) >= 3)
    dataset = read(random_rows(len(groups), seed) | {"g": groups}, group="g")
    groups = np.array(groups)
    for split in splits(dataset, count, seed):
        inner = folds(dataset.take(split.train), fold_count, seed)
        for labels, part in [(groups, split), *((groups[split.train], fold) for fold in inner)]:
            assert min(len(part.train), len(part.test)) > 0
            assert sorted([*part.train, *part.test]) == list(range(len(labels)))
            assert not set(labels[part.train]) & set(labels[part.test])


def test_five_splits_test_every_row_once_and_more_splits_extend_them():
    dataset = read(random_rows(53, 0))
    five, eight = ([list(split.test) for split in splits(dataset, n, 0)] for n in (5, 8))
    assert sorted(np.concatenate(five)) == list(range(53))
    assert eight[:5] == five
    assert eight[5] not in five
    assert list(splits(dataset, 1, 1)[0].test) != five[0]


def test_standard_splits_follow_the_published_recipe():
    dataset = replace(read(random_rows(308, 0)), standard_splits=20)
    found, random = splits(dataset, 25, seed=7), np.random.RandomState(1)
    assert len(found) == 20
    for split in found:
        order = random.choice(range(308), 308, replace=False)
        assert (list(split.train), list(split.test)) == (list(order[:277]), list(order[277:]))


def test_taken_rows_carry_nothing_of_the_others():
    dataset = read(random_rows(30, 0), lags=1, season=2)
    shipped = pickle.dumps(dataset.take(np.arange(10)))
    assert dataset.y[9].tobytes() in shipped
    assert not any(value.tobytes() in shipped for value in dataset.y[10:])


def test_too_few_groups():
    with pytest.raises(InputError, match="too few groups: it has 2"):
        splits(read(random_rows(20, 0) | {"g": [1, 2] * 10}, group="g"), 5, 0)


def classified(labels, groups=None):
    labels = np.array(labels)
    dataset = table(np.arange(len(labels), dtype=float)[:, None], labels.astype(float))
    schema = replace(dataset.schema, classes=tuple("abcdefgh"[: labels.max() + 1]))
    return replace(dataset, schema=schema, groups=groups)


@given(st.lists(st.integers(5, 60), min_size=2, max_size=6), seeds)
def test_each_part_has_its_share_of_every_class(sizes, seed):
    dataset = classified(np.repeat(range(len(sizes)), sizes))
    for parts in (splits(dataset, 5, seed), folds(dataset, 3, seed)):
        assert sorted(np.concatenate([part.test for part in parts])) == list(range(dataset.rows))
        for part in parts:
            counts = np.bincount(dataset.y[part.test].astype(int), minlength=len(sizes))
            assert np.abs(counts - np.array(sizes) / len(parts)).max() < 1


@given(seeds)
def test_groups_of_a_rare_class_are_spread_over_the_parts(seed):
    groups = np.arange(300) // 6
    labels = (groups < 5) & (np.arange(300) % 2 == 0)
    for split in splits(classified(labels.astype(int), groups), 10, seed):
        assert (len(split.test), labels[split.test].sum()) == (60, 3)
        assert not set(groups[split.train]) & set(groups[split.test])


@given(st.lists(st.integers(1, 3), min_size=1, max_size=4), st.integers(1, 4), seeds)
def test_every_class_is_trained_on_however_rare(rare, fold_count, seed):
    sizes = [20, 15, *rare]
    dataset = classified(np.repeat(range(len(sizes)), sizes))
    for split in splits(dataset, 5, seed):
        train = dataset.take(split.train)
        for fold in folds(train, fold_count, seed):
            assert set(train.y[fold.train]) == set(dataset.y)
            assert min(len(fold.test), len(split.test)) > 0


def test_classes_too_rare_to_tell_apart():
    with pytest.raises(InputError, match=r"too few rows of each class.*'b' has 2"):
        splits(classified([0] * 30 + [1] * 2), 5, 0)
    groups = np.arange(40) // 5
    with pytest.raises(InputError, match=r"too few groups of each class.*'b' has 1"):
        splits(classified((groups == 0).astype(int), groups), 5, 0)


def test_a_split_is_made_only_when_it_is_asked_for():
    dataset = read(random_rows(53, 0))
    many = splits(dataset, 10**12, 0)
    assert len(many) == 10**12
    assert len(many[-1].train) + len(many[-1].test) == 53
    assert [list(s.test) for s in many[3:8]] == [list(s.test) for s in splits(dataset, 8, 0)][3:]


def test_splits_and_folds_are_those_that_stored_studies_ran_with():
    dataset = read(random_rows(23, 0))
    assert list(splits(dataset, 7, 3)[6].test) == [7, 10, 11, 14, 16]
    assert list(folds(dataset, 3, 3)[1].test) == [1, 2, 3, 4, 5, 13, 20, 22]
