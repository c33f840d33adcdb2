"""A study that an earlier release stored opens whole, and can be gone on with."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import spgrow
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
