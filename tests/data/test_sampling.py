import numpy as np
from hypothesis import given
from hypothesis import strategies as st


def numbered(rows):
    return {"a": np.arange(rows) + 0.5, "y": np.sin(np.arange(rows))}


def test_a_table_is_sampled_and_a_larger_cap_holds_a_smaller(from_frame):
    small, again, large, whole = (
        from_frame(numbered(500), target="y", max_rows=cap) for cap in (50, 50, 200, 500)
    )
    assert (small.rows, large.rows, small.hash) == (50, 200, again.hash)
    assert set(small.y) < set(large.y)
    assert 200 < small.x.mean() < 300
    np.testing.assert_array_equal(small.y, np.sin(small.x[:, 0] - 0.5))
    assert whole.hash == from_frame(numbered(500), target="y").hash


def test_a_series_keeps_its_latest_rows(from_frame):
    dataset = from_frame(numbered(500), target="y", lags=3, max_rows=40)
    np.testing.assert_array_equal(dataset.y, np.sin(np.arange(460, 500)))


@given(st.lists(st.integers(3, 300), min_size=2, max_size=4), st.integers(20, 100))
def test_classes_keep_their_shares_and_none_is_lost(from_frame, sizes, cap):
    sizes = np.array([*sizes, 100])
    labels = np.repeat(list("abcde")[: len(sizes)], sizes)
    dataset = from_frame(numbered(len(labels)) | {"y": labels}, target="y", max_rows=cap)
    counts = np.bincount(dataset.y.astype(int))
    assert counts.sum() == cap
    assert counts.min() >= 3
    shares = sizes / sizes.sum() * cap
    assert np.abs(counts - shares).max() <= 2 + np.maximum(3 - shares, 0).sum()
