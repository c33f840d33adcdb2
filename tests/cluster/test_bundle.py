"""What `spgrow submit` ships gives the same study on a machine that has none of the files."""

import shutil
import zipfile

import numpy as np
import polars as pl
import pytest

from spgrow import spec
from spgrow.data.loading import load
from spgrow.errors import InputError
from spgrow.execution.submission import bundle

NEURON = 'from sp_core.neurons import NEURONS\nmine = NEURONS["sp"]\n'


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    names = ["work/é [1]/near", "work/up", "tables/a", "tables/more/b", "tables/unused", "suites/c"]
    for seed, name in enumerate(names):
        (path := home / f"{name}.csv").parent.mkdir(parents=True, exist_ok=True)
        x = np.random.default_rng(seed).normal(size=40)
        pl.DataFrame({"x": x, "y": x * x}).write_csv(path)
    (home / "work/é [1]/linked.csv").symlink_to(home / "tables/a.csv")
    (home / "random.py").write_text(NEURON)
    members = [
        f'[[data]]\nfile = "{file}"\ntarget = "y"' for file in ("c.csv", home / "work/up.csv")
    ]
    (home / "suites/own.toml").write_text("\n".join(members))
    return home


def study_of(home, data):
    path = home / "work/é [1]/sales.toml"
    path.write_text(f'models = ["relu", "{home}/random.py:mine"]  # mine\n[[data]]\n{data}\n')
    return spec.read(path)


def shipped(study, folder, uri=None):
    base, packed = bundle.contents(study)
    bundle.write(packed, uri, folder / "study.zip")
    shutil.unpack_archive(folder / "study.zip", folder / "head")
    return bundle.read(folder / "head", base)


def datasets(study):
    return [(d.name, d.suite, d.hash) for d in load(study.data, study.base).datasets]


@pytest.mark.parametrize(
    "data",
    [
        'file = "near.csv"\ntarget = "y"',
        'file = "linked.csv"\ntarget = "y"',
        'file = "../up.csv"\ntarget = "y"',
        'file = "../../suites/../tables/a.csv"\ntarget = "y"',
        'file = "~/tables/**/[ab].csv"\ntarget = "y"',
        'file = "{home}/tables/more/b.csv"\ntarget = "y"',
        'suite = "{home}/suites/own.toml"',
        'suite = "starter"\nnames = ["friedman"]',
    ],
)
def test_the_shipped_study_is_the_same_study(home, tmp_path, data):
    study = study_of(home, data.format(home=home))
    expected = datasets(study)
    arrived, uri = shipped(study, tmp_path)
    shutil.rmtree(home)
    assert datasets(arrived) == expected
    assert arrived.model_dump(exclude={"data"}) == study.model_dump(exclude={"data"})
    assert uri is None
    assert not list((tmp_path / "head").rglob("unused.csv"))


def test_the_tracking_uri_is_a_file_that_only_its_owner_reads(home, tmp_path):
    uri = "postgresql://me:p%40ss $(word)@db/mlflow"
    assert shipped(study_of(home, 'file = "near.csv"\ntarget = "y"'), tmp_path, uri)[1] == uri
    with zipfile.ZipFile(tmp_path / "study.zip") as archive:
        assert {member.external_attr >> 16 & 0o777 for member in archive.infolist()} == {0o600}


def test_the_digest_follows_the_data(home):
    study = study_of(home, 'file = "../up.csv"\ntarget = "y"')
    first, again = (bundle.digest(bundle.contents(study)[1]) for _ in range(2))
    (home / "work/up.csv").write_text("x,y\n1,2\n")
    assert first == again != bundle.digest(bundle.contents(study)[1])


@pytest.mark.parametrize("limit", [10, 500])
def test_too_much_data_is_refused(home, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(bundle, "LARGEST", limit)
    with pytest.raises(InputError, match="ships at most"):
        shipped(study_of(home, 'file = "near.csv"\ntarget = "y"'), tmp_path)


def test_a_missing_file_is_named(home):
    with pytest.raises(InputError, match=r"gone\.csv"):
        bundle.contents(study_of(home, 'file = "gone.csv"\ntarget = "y"'))
