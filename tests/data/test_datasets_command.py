import json

import polars as pl
import pytest
from typer.testing import CliRunner

from spgrow.cli.datasets import app
from spgrow.errors import InputError


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_suites_are_listed():
    counts = {suite["suite"]: suite["datasets"] for suite in json.loads(run("--json"))}
    assert (counts["starter"], counts["uci"], counts["m3-monthly"]) == (8, 8, 1428)
    assert "tourism-monthly" in run()


def test_a_suite_is_listed_without_downloading(tmp_path, monkeypatch):
    monkeypatch.setenv("SPGROW_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("SPGROW_DATA_DIR", raising=False)
    usd, bonds = json.loads(run("paper", "--json"))
    assert (usd["rows"], len(usd["hash"]), bonds["hash"]) == (504, 64, None)
    for part in (usd["hash"][:16], "European Central Bank", "not yet downloaded", "bond2.dat"):
        assert part in run("paper")


def test_show(houses, tmp_path):
    path = tmp_path / "houses.csv"
    houses.with_columns(pl.lit(1).alias("[bold]x")).write_csv(path, separator=";")
    options = ["--target", "price", "--drop", "rooms", "--drop", "area", "--decimal", "."]
    shown = json.loads(run("show", path, *options, "--json"))
    assert (shown["rows"], shown["features"]) == (40, 2)
    assert shown["target_mean"] == pytest.approx(houses["price"].mean())
    assert [
        (use["role"], use["type"], use["missing"], use["reason"]) for use in shown["columns"]
    ] == [
        ("dropped", None, None, "under drop"),
        ("dropped", None, None, "under drop"),
        ("feature", "category", 0, None),
        ("feature", "number", 1, None),
        ("target", "number", 0, None),
        ("dropped", "number", 0, "constant"),
    ]
    assert run("show", path, *options).count("[bold]x") == 2
    assert json.loads(run("show", path, "--target=price", "--drop=rooms,area", "--json")) == shown


def test_show_a_series(tmp_path):
    path = tmp_path / "s.csv"
    path.write_text(
        "when,y\n" + "".join(f"{i % 12 + 1}/1/{2000 + i // 12},{i}\n" for i in range(36))
    )
    shown = run("show", path, "--target", "y", "--time", "when", "--horizon", 4, "--month-first")
    assert "36 rows, 13 features" in shown
    assert "20 windows: 13 lags, horizon 4, season 12" in shown
    with pytest.raises(InputError, match="lags: Input should be greater"):
        run("show", path, "--target", "y", "--lags", 0)
