import csv
import io
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from rich.console import Console

from spgrow.comparison.evidence import Verdict
from spgrow.comparison.figures.curves import bands
from spgrow.comparison.importance import importances
from spgrow.comparison.pool import pools
from spgrow.comparison.report import publish
from spgrow.comparison.terminal import show
from spgrow.comparison.verdict import weigh
from spgrow.names import file_name

pytestmark = pytest.mark.filterwarnings("error")

HOSTILE = ["<script>alert(1)</script>", "=1+1", "../a/b (50%)", "[/red] it's $\\курс_€$ 円"]
LABEL = "_<img src=x>[b]$x$"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def hostile(simulate, tmp_path_factory):
    def truth(dataset, model, neurons):
        error = (0.5 / 12 ** HOSTILE.index(dataset) if model == "sp" else 0.8) * (1 + 1 / neurons)
        return error / 2, error

    study = simulate(
        HOSTILE,
        ["relu", "sp", LABEL],
        name="</title><script>alert(2)</script>",
        truth=truth,
        trials=12,
        variants={LABEL: {"neuron": "tanh"}},
        failed=lambda key: key == (HOSTILE[0], 0, LABEL),
        skipped={"<b>short</b>": "<i>too</i> short"},
    )
    folder = tmp_path_factory.mktemp("report")
    return study, publish([study], folder), folder


def test_every_figure_and_table_comes_in_three_formats(hostile):
    _, verdict, folder = hostile
    figures = ["curves", "ratios", "ranks", "search", "predictions"]
    figures += [f"datasets/{file_name(name)}" for name in HOSTILE]
    tables = ["models", "comparisons", "baselines", "reach", "budgets", "datasets", "errors"]
    tables += ["failures", "data", "skipped"]
    assert {p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()} == {
        "report.html",
        "verdict.json",
        *(f"figures/{name}.{suffix}" for name in figures for suffix in ("png", "svg", "pdf")),
        *(f"tables/{name}.{suffix}" for name in tables for suffix in ("csv", "md", "tex")),
    }
    assert Verdict.model_validate_json((folder / "verdict.json").read_bytes()) == verdict


def test_names_stay_text_in_figures_and_tables(hostile):
    *_, folder = hostile
    drawn = set(ElementTree.parse(folder / "figures/ratios.svg").getroot().itertext())
    assert {*HOSTILE, LABEL} <= drawn
    with (folder / "tables/datasets.csv").open(encoding="utf-8-sig") as file:
        assert [row["dataset"] for row in csv.DictReader(file)] == [
            HOSTILE[0],
            "'=1+1",
            *HOSTILE[2:],
        ]
    assert r"../a/b (50\%)" in (folder / "tables/datasets.tex").read_text(encoding="utf-8")


def test_names_stay_text_in_a_terminal_of_80_columns(hostile):
    _, verdict, _ = hostile
    out = io.StringIO()
    show(verdict.model_copy(update={"notes": ["\x1b[2J:smile:"]}), Console(file=out, width=200))
    shown = out.getvalue()
    assert all(name in shown for name in [*HOSTILE, LABEL, ":smile:", "naive", "linear"])
    assert "\x1b" not in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert " ".join(shown.split()).startswith(verdict.sentence)
    assert "over that of relu, at equal neurons" in shown


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")
def test_a_browser_opens_the_report_alone_with_no_error_and_no_request(hostile, tmp_path):
    _, verdict, folder = hostile
    address = shutil.copyfile(folder / "report.html", tmp_path / "report.html").as_uri()
    complaints, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        for event in ("console", "pageerror"):
            page.on(event, complaints.append)
        page.on("dialog", lambda dialog: (complaints.append(dialog), dialog.dismiss()))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert page.inner_text("#verdict") == verdict.sentence
        assert page.inner_text("h1") == verdict.studies[0]
        assert page.locator("script").count() == 1
        widths = page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)")
        assert len(widths) == 9
        assert all(widths)

        table = page.locator("#datasets-table")
        names = table.locator("td:first-child")
        assert names.all_inner_texts() == HOSTILE
        table.get_by_role("button", name="sp / relu").click()
        assert names.all_inner_texts() == HOSTILE[::-1]
        table.get_by_role("button", name="sp / relu").click()
        assert names.all_inner_texts() == HOSTILE
        page.locator("#errors-table input").fill("=1+")
        shown = page.locator("#errors-table td:first-child:visible").all_inner_texts()
        assert shown == ["=1+1"] * 5
        browser.close()
    assert not complaints
    assert [url for url in requests if not url.startswith("data:")] == [address]


def test_importances_find_the_setting_that_matters(hostile):
    study, *_ = hostile
    found = importances(pools([study])[0])
    assert set(found["sp"]) == {"k", "learning_rate", "schedule"}
    assert all(max(shares, key=shares.get) == "learning_rate" for shares in found.values())


def test_the_curves_pass_through_the_stored_errors(simulate):
    study = simulate(["a", "b"], truth=lambda dataset, model, n: (0.5 / n, 0.9 / n), noise=0)
    curve = bands(pools([study])[0]).filter(dataset="b", model="sp")
    neurons = curve["neurons"].to_numpy()
    assert set(neurons) == set(range(1, 9))
    np.testing.assert_allclose(curve["train_mid"], 0.5 / neurons)
    np.testing.assert_allclose(curve["test_high"], 0.9 / neurons)
    np.testing.assert_allclose(curve["parameters"], 12 * neurons + 1)


@pytest.mark.parametrize(
    ("keys", "sentence"),
    [
        ({"unfinished": lambda key: True}, "no search has finished"),
        ({"failed": lambda key: True}, "10 searches failed"),
        ({"failed": lambda key: key.model == "relu"}, "relu failed in 5 searches"),
        ({"naive": 0.0, "splits": 1, "seeds": 1, "trials": 1, "max_neurons": 1}, "No network"),
    ],
)
def test_a_study_with_next_to_nothing_still_gets_a_report(simulate, tmp_path, keys, sentence):
    study = simulate(**keys)
    verdict = publish([study], tmp_path)
    show(verdict, Console(file=io.StringIO()))
    assert verdict.winner is None
    assert sentence in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "figures/curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_rerun_repairs_every_file_with_the_same_bytes(simulate, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    study = simulate(trials=1)
    assert publish([study], tmp_path) == weigh(pools([study]))
    whole = contents()
    (tmp_path / "report.html").unlink()
    (tmp_path / "figures/curves.png").write_bytes(b"")
    publish([study], tmp_path)
    assert contents() == whole


def test_the_main_figure_averages_only_datasets_that_have_the_same_models(simulate, tmp_path):
    studies = [simulate(["a"], trials=1), simulate(["b", "c"], ["relu", "glu"], trials=1)]
    publish(studies, tmp_path)
    drawn = set(ElementTree.parse(tmp_path / "figures/curves.svg").getroot().itertext())
    assert {"Geometric mean over 2 datasets", "relu", "glu"} <= drawn
    assert "sp" not in drawn


def test_the_papers_study_gets_its_claims_and_plots(simulate, tmp_path):
    study = simulate(["usd-eur"], suite="paper", goal="fit", seeds=5, trials=1, target_ratio=0.698)
    publish([study], tmp_path)
    assert "The gap widens" in (tmp_path / "report.html").read_text(encoding="utf-8")
    drawn = {path.stem for path in tmp_path.glob("figures/paper-*.pdf")}
    assert drawn == {"paper-neuron", "paper-series", "paper-training"}
