import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from spgrow.data.loading import files, load
from spgrow.data.rules import Rules
from spgrow.data.source import Source
from spgrow.data.splits import folds, splits
from spgrow.data.suites import entries
from spgrow.errors import InputError

needs_downloads = pytest.mark.skipif(
    not all(
        Path(os.environ.get("SPGROW_DATA_DIR", "unset"), folder).is_dir()
        for folder in ("uci", "pmlb", "uci-datasets")
    ),
    reason="SPGROW_DATA_DIR does not hold the downloaded files",
)


def suite(name, **keys):
    return {d.name: d for d in load([Source(suite=name, **keys)], Path()).datasets}


@pytest.mark.parametrize(
    ("name", "count"),
    [("starter", 8), ("synthetic", 6), ("fx", 28), ("m3-monthly", 1428), ("tourism-monthly", 366)],
)
def test_every_dataset_has_credit_a_hash_and_room_for_the_default_study(name, count):
    datasets = suite(name).values()
    assert len(datasets) == count
    repeats = 6 if name == "m3-monthly" else 0  # the competition has these under two numbers
    assert len({dataset.hash for dataset in datasets}) == count - repeats
    for dataset in datasets:
        assert all([dataset.origin, dataset.credit, dataset.suite == name])
        found = splits(dataset, 5, 0)
        assert (len(found), len(folds(dataset.take(found[0].train), 3, 0))) == (5, 3)


def test_listing_the_suites_imports_nothing_slow():
    code = (
        "import sys, spgrow.data.source; assert 'numpy' not in sys.modules\n"
        "from spgrow.data.suites import SUITES; [one.entries() for one in SUITES.values()]\n"
        "assert not {'polars', 'sklearn', 'statsmodels', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_packaged_datasets_are_those_that_stored_studies_ran_with():
    datasets = load([Source(suite="starter")], Path(), rules=Rules.off()).datasets
    assert {dataset.name: dataset.hash[:12] for dataset in datasets} == {
        "usd-eur": "411453d02c31",
        "sunspots": "beb0971585bc",
        "diabetes": "3d0d521dfa43",
        "friedman": "ef61e74faa1f",
        "mackey-glass": "f55d26f20df9",
        "el-nino": "4ae2f4a76262",
        "co2": "3e2f29bf9993",
        "schools": "05b4e2e83145",
    }


def test_usd_is_the_series_of_the_paper():
    usd = suite("paper", names=["usd-eur"])["usd-eur"]
    assert (usd.rows, usd.target_ratio, usd.x[0, 0]) == (504, 0.698, 1 / 1.0898)


def linear_error(dataset):
    x = np.c_[dataset.x, np.ones(dataset.rows)]
    return np.linalg.lstsq(x, dataset.y)[1][0] / dataset.rows


def test_synthetic_answers():
    problems = suite("synthetic")
    assert linear_error(problems.pop("linear")) == pytest.approx(0.01, rel=0.15)
    noise = problems.pop("noise")
    assert linear_error(noise) == pytest.approx(noise.y.var(), rel=0.05)
    assert all(linear_error(dataset) > 0.1 * dataset.y.var() for dataset in problems.values())


@needs_downloads
def test_the_bond_series():
    bonds = suite("paper")["bond-yield"]
    assert (bonds.rows, bonds.target_ratio) == (301, 0.514)
    assert np.mean((bonds.y - bonds.x[:, -1]) ** 2) == pytest.approx(1.2472, abs=5e-5)


@needs_downloads
def test_the_uci_tables():
    uci = suite("uci")
    assert [(*d.x.shape, len(splits(d, 99, 0))) for d in uci.values()] == [
        *[(308, 6, 20), (768, 8, 20), (1030, 8, 20), (1599, 11, 20), (8192, 8, 20)],
        *[(9568, 4, 20), (11934, 16, 20), (45730, 9, 5)],
    ]
    assert uci["naval-propulsion-plant"].y[0] == 0.95


ARCHIVED = {"regression": 23, "regression-dev": 12, "classification": 27, "classification-dev": 14}


def test_no_table_is_in_two_of_the_archived_suites():
    listed = {name: entries(name) for name in ARCHIVED}
    assert {name: len(found) for name, found in listed.items()} == ARCHIVED
    everything = [entry for found in listed.values() for entry in found]
    assert len({e.name for e in everything}) == len({e.download.sha256 for e in everything}) == 76


@needs_downloads
@pytest.mark.parametrize("name", ARCHIVED)
def test_the_archived_tables(name):
    datasets = suite(name, max_rows=2000)
    assert len(datasets) == ARCHIVED[name]
    for dataset in datasets.values():
        assert dataset.task == name.removesuffix("-dev")
        train = dataset.take(splits(dataset, 1, 0)[0].train)
        assert len(folds(train, 3, 0)) == 3


@needs_downloads
def test_codes_are_categories_and_identifiers_are_no_inputs():
    penguins = suite("classification-dev", names=["penguins"])["penguins"]
    assert (penguins.x.shape, penguins.schema.classes) == ((344, 7), ("0", "1", "2"))
    assert [c.name for c in penguins.schema.columns if c.categories] == ["island"]
    assert np.isnan(penguins.x[3, 1])
    musk = suite("classification", names=["clean1"])["clean1"]
    assert (musk.features, len(set(musk.groups))) == (166, 92)


def test_parts_of_a_suite():
    assert list(suite("starter", names=["co2", "sunspots"])) == ["co2", "sunspots"]
    assert list(suite("starter", count=3)) == list(suite("starter"))[:3]
    with pytest.raises(InputError, match="Did you mean 'sunspots'"):
        suite("starter", names=["sunspot"])
    with pytest.raises(InputError, match="Did you mean 'starter'"):
        suite("startr")


def test_a_source_caps_its_own_splits_and_folds(houses, from_frame):
    caps = {"splits": 2, "folds": 1}
    for free, capped in [
        (suite("starter")["co2"], suite("starter", **caps)["co2"]),
        (from_frame(houses, target="price"), from_frame(houses, target="price", **caps)),
    ]:
        found = splits(capped, 5, 0)
        assert (len(found), len(splits(capped, 1, 0))) == (2, 1)
        assert len(folds(capped.take(found[0].train), 3, 0)) == 1
        assert capped.hash != free.hash


def test_series_too_short_for_the_lags_are_skipped():
    loaded = load([Source(suite="starter", lags=400)], Path())
    assert [(s.name, s.reason[:19]) for s in loaded.skipped] == [
        ("sunspots", "too short: it has 0")
    ]
    with pytest.raises(InputError, match=r"No dataset can be used\. sunspots: too short"):
        suite("starter", names=["sunspots"], lags=400)


def test_datasets_listed_twice_count_once_and_namesakes_are_told_apart():
    sources = [Source(suite=name, count=1) for name in ("starter", "fx", "starter")]
    assert [d.name for d in load(sources, Path()).datasets] == ["usd-eur", "fx/usd-eur"]


@pytest.fixture
def folder(houses, tmp_path):
    root = tmp_path / "my [data]"
    for name, rows in {"a/x.csv": 40, "b/x.csv": 30, "b/tiny.csv": 5, "b/~$x.csv": 0}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        houses.head(rows).write_csv(root / name)
    return root


def test_a_glob_is_a_suite(folder):
    sources = [Source(file="**/*.csv", target="price", name="towns")]
    loaded = load(sources, folder)
    assert [(d.name, d.suite) for d in loaded.datasets] == [("a/x", "towns"), ("b/x", "towns")]
    assert [skipped.name for skipped in loaded.skipped] == ["b/tiny"]
    assert files(sources, folder) == [folder / n for n in ("a/x.csv", "b/tiny.csv", "b/x.csv")]
    with pytest.raises(InputError, match="No file matches"):
        load([Source(file="*.tsv", target="price")], folder)


def test_a_toml_file_is_a_suite(folder):
    toml = folder / "a" / "lab.toml"
    toml.write_text('[[data]]\nfile = "x.csv"\ntarget = "price"\n[[data]]\nsuite = "starter"')
    sources = [Source(suite="a/lab.toml", count=2, lags=2)]
    found = [(d.name, d.suite, d.features) for d in load(sources, folder).datasets]
    assert found == [("x", "lab", 4), ("usd-eur", "lab", 2)]
    assert files(sources, folder) == [toml, folder / "a" / "x.csv"]
    for content, message in [
        ('suit = "fx"', "Did you mean 'suite'"),
        ('suite = "lab.toml"', "another"),
    ]:
        toml.write_text(f"[[data]]\n{content}")
        with pytest.raises(InputError, match=message):
            load(sources, folder)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "exactly one of"),
        ({"file": "a.csv"}, "target is missing"),
        ({"suite": "fx", "drop": ["a"]}, "drop does not apply to a suite"),
        ({"file": "a.csv", "target": "y", "id": "shop"}, "id applies to a series"),
        ({"file": "a.csv", "target": "y", "lags": 2, "group": "g"}, "group does not apply"),
        ({"file": "a.csv", "target": "y", "encoding": "zip"}, "not a text encoding"),
        ({"file": "a.csv", "target": "y", "separator": "::"}, "one ASCII character"),
    ],
)
def test_keys_that_do_not_go_together(keys, message):
    with pytest.raises(ValueError, match=message):
        Source(**keys)
