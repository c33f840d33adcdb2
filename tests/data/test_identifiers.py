import numpy as np
import polars as pl
import pytest

from spgrow.data.splits import splits

PATIENT = np.repeat(np.arange(20), 6)


@pytest.fixture
def visits():
    """The target is one draw for each patient, whose age gives it away."""
    random = np.random.default_rng(0)
    age, y = random.uniform(20, 80, 20)[PATIENT], random.normal(size=20)[PATIENT]
    return pl.DataFrame({"age": age, "y": y + random.normal(0, 0.01, 120)})


@pytest.mark.parametrize("name", ["patient_id", "PatientID", "subject no."])
@pytest.mark.parametrize("keys", [{}, {"features": ["age"]}])
def test_an_identifier_that_repeats_is_the_group(name, keys, visits, from_frame):
    frame = visits.with_columns(pl.Series(name, PATIENT + 100), visit_id=np.arange(120) % 30)
    dataset = from_frame(frame, target="y", **keys)
    assert dataset.features == 1
    assert any(f"{name!r} is an identifier that repeats" in note for note in dataset.notes)
    for split in splits(dataset, 5, 0):
        assert not set(PATIENT[split.train]) & set(PATIENT[split.test])


@pytest.mark.parametrize("keys", [{"group": "none"}, {"categorical": ["patient_id"]}])
def test_grouping_can_be_declined(keys, visits, from_frame):
    assert from_frame(visits.with_columns(patient_id=PATIENT), target="y", **keys).groups is None


@pytest.mark.parametrize("ids", [np.arange(120), PATIENT % 3, np.minimum(PATIENT, 6)])
def test_identifiers_that_cannot_be_split_by(ids, visits, from_frame):
    assert from_frame(visits.with_columns(site_id=ids), target="y").groups is None


def test_identifiers_that_are_not_text(visits, from_frame):
    frame = visits.with_columns(uuid=pl.Series([bytes([p]) for p in PATIENT]), tag_id=[1, 2])
    assert len(set(from_frame(frame, target="y").groups)) == 20


def test_rows_without_an_identifier_stand_alone(visits, from_frame):
    ids = pl.Series([f"p{patient}" for patient in PATIENT]).scatter(range(6), None)
    assert len(set(from_frame(visits.with_columns(id=ids), target="y").groups)) == 19 + 6


def test_copies_and_blocks_are_found_on_loading(visits, from_frame):
    twice = from_frame(pl.concat([visits, visits]), target="y")
    np.testing.assert_array_equal(twice.groups[:120], twice.groups[120:])
    assert len(set(twice.groups)) == 120
    assert 'set group = "bed"' in from_frame(visits.with_columns(bed=PATIENT), target="y").notes[0]
