"""The files that a report leaves."""

import csv
import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from spgrow.comparison.evidence import Verdict
from spgrow.names import file_name
from spgrow.report import contents
from spgrow.report.publishing import judge


def texts(path):
    return set(ElementTree.parse(path).getroot().itertext())


def listing(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def undrawn(monkeypatch):
    """Spares the drawing, for tests of which files there are."""
    monkeypatch.setattr(contents, "render", lambda _: dict.fromkeys(contents.SUFFIXES, b""))


def test_every_figure_and_table_comes_in_three_formats(published):
    report = published("hostile")
    figures = ["curves", "comparisons", "ratios", "ranks", "search", "predictions"]
    figures += [f"datasets/{file_name(name)}" for name in report.results.datasets["dataset"]]
    tables = ["models", "comparisons", "baselines", "reach", "budgets", "datasets", "errors"]
    tables += ["scores", "scores-rmse", "failures", "data", "skipped"]
    assert {name for name in listing(report.folder) if name.startswith(("figures", "tables"))} == {
        *(f"figures/{name}.{suffix}" for name in figures for suffix in ("png", "svg", "pdf")),
        *(f"tables/{name}.{suffix}" for name in tables for suffix in ("csv", "md", "tex")),
    }
    stored = Verdict.model_validate_json((report.folder / "verdict.json").read_bytes())
    assert stored == report.verdict


def test_names_stay_text_in_figures_and_tables(published):
    folder = published("hostile").folder
    drawn = texts(folder / "figures/ratios.svg")
    assert {"=1+1", "../a/b (50%)", "_<img src=x>[b]$x$'\""} <= drawn
    assert [row["dataset"] for row in rows(folder / "tables/datasets.csv")][:3] == [
        "<script>alert(1)</script>",
        "'=1+1",
        "../a/b (50%)",
    ]
    assert r"../a/b (50\%)" in (folder / "tables/datasets.tex").read_text(encoding="utf-8")


def test_a_report_on_classes_never_speaks_of_mse(published):
    files = listing(published("classes").folder)
    written = b"".join(v for name, v in files.items() if name.endswith((".svg", ".md", ".tex")))
    assert b"log loss" in written
    assert b"MSE" not in written
    assert {"tables/scores-accuracy.csv", "tables/scores-auc.csv"} <= set(files)


@pytest.mark.skipif(not shutil.which("pdffonts"), reason="needs Poppler's pdffonts")
def test_every_pdf_embeds_its_fonts_and_none_is_type_3(published):
    for path in published("hostile").folder.rglob("*.pdf"):
        listed = subprocess.run(["pdffonts", path], capture_output=True, text=True, check=True)
        fonts = listed.stdout.splitlines()[2:]
        assert fonts
        assert all("TrueType" in font and font.split()[-5] == "yes" for font in fonts)


def test_the_verdict_is_written_before_anything_is_drawn(made_up, tmp_path):
    judged = judge([made_up()], tmp_path)
    assert list(listing(tmp_path)) == ["verdict.json"]
    assert json.loads(listing(tmp_path)["verdict.json"])["sentence"] == judged.verdict.sentence


def test_a_rerun_repairs_every_file_with_the_same_bytes(publish, made_up, tmp_path):
    def repeatable():
        """A PDF lists its parts in any order."""
        return {name: name.endswith(".pdf") or each for name, each in listing(tmp_path).items()}

    study = made_up(trials=1)
    publish([study], tmp_path)
    whole = repeatable()
    (tmp_path / "report.html").unlink()
    (tmp_path / "figures/curves.png").write_bytes(b"")
    publish([study], tmp_path)
    assert repeatable() == whole


@pytest.mark.usefixtures("undrawn")
def test_a_rerun_removes_what_the_earlier_report_left_but_no_file_of_the_users(
    publish, made_up, tmp_path
):
    theirs = [f"figures/mine.{suffix}" for suffix in ("png", "svg", "pdf")]
    theirs += ["figures/datasets/a-final.png", "tables/scores-mine.csv"]
    again, fresh = tmp_path / "again", tmp_path / "fresh"
    earlier = made_up(
        {"a": "one", "b": "two"}, models=["relu", "sp", "glu"], skipped={"c": "too short"}
    )
    publish([earlier, made_up(["d"], task="classification")], again)
    assert {"figures/datasets/a.png", "figures/ranks.pdf", "tables/suites.tex"} < {*listing(again)}
    for name in theirs:
        (again / name).touch()
    later = made_up(["z"], models=["sp"], trials=1)
    publish([later], again)
    publish([later], fresh)
    assert set(listing(again)) == {*listing(fresh), *theirs}


@pytest.mark.parametrize(
    "keys",
    [
        {"unfinished": lambda key: True},
        {"failed": lambda key: True},
        {"failed": lambda key: key.model == "relu"},
        {"splits": 1, "seeds": 1, "max_neurons": 1},
        {"models": ["tree"], "model": {"tree": {"estimator": "sklearn.tree.ExtraTreeRegressor"}}},
    ],
    ids=["unstarted", "all failed", "one failed", "one of each", "no network"],
)
def test_a_study_with_next_to_nothing_still_gets_a_report(publish, made_up, tmp_path, visit, keys):
    verdict = publish([made_up(**keys, trials=1)], tmp_path)
    assert (tmp_path / "figures/curves.png").read_bytes().startswith(b"\x89PNG")
    page = visit(tmp_path / "report.html")
    page.wait_for_selector("body[aria-busy=false]")
    assert page.inner_text("#verdict") == verdict.sentence
    assert page.locator("#curves-figure .panels svg").count()


def test_the_papers_study_gets_its_claims_and_plots(publish, made_up, tmp_path):
    publish([made_up({"usd-eur": "paper"}, goal="fit", seeds=5, trials=1)], tmp_path)
    assert "The gap widens" in (tmp_path / "report.html").read_text(encoding="utf-8")
    drawn = {path.stem for path in tmp_path.glob("figures/paper-*.pdf")}
    assert drawn == {"paper-neuron", "paper-series", "paper-training"}
    assert {"relu", "sp", "the paper's levels"} <= texts(tmp_path / "figures/paper-training.svg")
