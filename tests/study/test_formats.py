"""A study that an earlier release stored opens whole, and can be gone on with."""

import shutil
import tomllib
from pathlib import Path

import polars as pl
import pytest

import spgrow
from spgrow import spec
from spgrow.results.changes import with_stored_defaults
from spgrow.results.files import write_files

FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "stored")


def test_format_1_opens_whole(folder):
    results = spgrow.load(folder)
    tables = ("trials", "curves", "scores", "winner_curves", "predictions")
    assert [getattr(results, table).height for table in tables] == [12, 13, 12, 16, 200]
    assert results.scores["test_mse"].sum() == pytest.approx(3.316641081537627, rel=1e-12)
    assert results.curves["val_mse"].sum() == pytest.approx(2.39337273635338, rel=1e-12)
    assert results.trials.select("state", "schedule", "learning_rate").row(5) == (
        "failed",
        "2",
        1e30,
    )
    assert results.optuna_study("friedman", 0, "sp").best_value == 0.033366930709452756

    write_files(results)
    model = spgrow.Model.load(folder / "models/friedman/sp.safetensors")
    middle = pl.DataFrame({f"x{number}": [0.5] for number in range(1, 6)})
    assert model.predict(middle)["prediction"].item() == pytest.approx(4.217327277, rel=1e-6)


def test_format_1_is_not_taken_for_another_study(folder):
    again = spgrow.run(folder / "study.toml", out=folder.parent, track="none", quiet=True)
    assert again.scores["test_mse"].sum() == pytest.approx(3.316641081537627, rel=1e-12)


def test_a_stored_study_keeps_only_the_defaults_that_its_file_never_set(folder):
    stored, text = spgrow.load(folder).study, (folder / "study.toml").read_text()

    def decay(text):
        study = spec.from_keys(tomllib.loads(text), folder, text)
        return with_stored_defaults(stored, study).spaces["sp"]["weight_decay"]

    today = spec.read(folder / "study.toml").spaces["sp"]["weight_decay"]
    assert decay(text) == stored.spaces["sp"]["weight_decay"] != today
    assert decay(f"{text}weight_decay = 2") == decay(f"{text}[model.sp]\nweight_decay = 2") == 2
    assert decay(f"{text}[model.tanh]") == today
    assert decay(f'{text}refit = "none"') == 0
    stored = stored.model_copy(update={"text": f"{text}weight_decay = 7"})
    assert decay(text) == today
