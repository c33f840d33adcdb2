"""`spgrow ui` in a real browser: from the printed link to each number, on an `--out` that moved."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import polars as pl
import psutil
import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect, sync_playwright

import spgrow
from spgrow.colours import colours
from spgrow.tracking import front, pages
from spgrow.tracking.delivery import Delivery
from spgrow.tracking.destination import local_uri
from spgrow.tracking.environment import QUIET

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
PATIENCE = 120_000


@pytest.fixture(scope="module")
def home(out, studies, tmp_path_factory):
    """Also with a study that still runs, with too many datasets for one page, or a view each."""
    home = shutil.copytree(out, tmp_path_factory.mktemp("moved") / "runs")
    running = shutil.copytree(studies["grown"], home / "running")
    (running / "verdict.json").unlink()
    with closing(sqlite3.connect(running / "store.db")) as db, db:
        db.execute("UPDATE meta SET json = json_set(json, '$.name', 'running') WHERE key = 'study'")
        db.execute("""UPDATE meta SET json = '"another"' WHERE key = 'id'""")
        db.execute("DELETE FROM winners WHERE dataset = 'a_b'")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "_MOST_VIEWS", 1)
        patch.setattr(front, "_PAGE_BYTES", 1)
        Delivery(running, local_uri(home)).catch_up()
    return shutil.move(home, home.with_name("elsewhere"))


@pytest.fixture(scope="module")
def ui(home):
    """The command's process, and the link that it prints for each study."""
    command = [sys.executable, "-m", "spgrow", "ui", "--out", home]
    env = {name: value for name, value in os.environ.items() if name not in QUIET}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with psutil.Popen(command, env=env, cwd=home.parent, **pipes) as process:
        try:
            process.stdout.readline()
            yield process, dict(process.stdout.readline().strip().split(": ") for _ in range(4))
        finally:
            if process.poll() is None:
                process.kill()


@pytest.fixture(scope="module")
def browser(ui):
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback]
        )
        context = chromium.new_context(viewport={"width": 1900, "height": 1100})
        context.set_default_timeout(PATIENCE)
        asked = []
        context.on("request", lambda request: asked.append(urlsplit(request.url)))
        yield context
        chromium.close()
    assert {url.hostname for url in asked if url.scheme.startswith("http")} <= {"127.0.0.1"}


@contextmanager
def opened(browser, ui, study):
    with browser.new_page() as page:
        page.goto(ui[1][study])
        yield page


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


def follow(page, name):
    """In this tab, even where MLflow would open another, which takes seconds to load."""
    link(page, name).evaluate("link => link.removeAttribute('target')")
    link(page, name).click()


def table(folder, name, **where):
    return pl.read_parquet(folder / f"{name}.parquet").filter(**where)


def cells(page, *texts):
    row = page.get_by_role("row")
    for text in texts:
        row = row.filter(has_text=text)
    return row.first


def assert_curves(page, folder, dataset, models):
    """The first chart has each model's mean test loss, in its colour."""
    results = spgrow.load(folder)
    test = results.task.column("test")
    chart = page.get_by_test_id("experiment-view-compare-runs-card").first
    expect(chart).to_contain_text(f"by_neurons/{test}")
    # MLflow draws each curve as it is, and smoothed by nothing.
    expect(chart.locator(".scatterlayer .trace")).to_have_count(2 * len(models))
    traces = chart.locator(".js-plotly-plot").evaluate(
        "plot => plot.data.map(t => [t.marker.color, Array.from(t.x), Array.from(t.y)])"
    )
    drawn = {colour[:7]: dict(zip(x, y, strict=True)) for colour, x, y in traces}
    for model in models:
        rows = table(folder, "winner_curves", dataset=dataset, model=model)
        shared = rows.filter(pl.len().over("neurons") == rows.n_unique(["split", "seed"]))
        means = dict(shared.group_by("neurons").agg(pl.mean(test)).iter_rows())
        assert drawn[colours(results.study.models)[model]] == pytest.approx(means)


@pytest.mark.parametrize(
    ("study", "dataset"), [("grown", "a_b"), ("deep", "a_b"), ("classes", "labels")]
)
def test_from_the_link_to_the_curves_the_winner_and_the_search(browser, ui, home, study, dataset):
    folder, task = home / study, spgrow.load(home / study).task
    scores = table(folder, "scores", dataset=dataset, model="sp")
    score = f"{scores[task.column('test')].mean():.4g}"
    trials = table(folder, "trials", dataset=dataset, model="sp").sort("value")
    won = trials.filter(split=1, trial=scores.filter(split=1)["trial"][0]).row(0, named=True)

    with opened(browser, ui, study) as page:
        if study == "grown":  # the others have one dataset, and open on it
            expect(cells(page, dataset)).to_contain_text(score)
            follow(page, dataset)
        assert_curves(page, folder, dataset, ["relu", "sp"])

        follow(page, f"sp on {dataset}")
        expect(page.get_by_text(f"Its score is {score}")).to_be_visible()
        expect(cells(page, "settings_of_split")).to_contain_text("1")
        follow(page, "Winner of split 1")
        expect(page.get_by_role("heading", name=f"split 1, trial {won['trial']}")).to_be_visible()
        expect(cells(page, "learning_rate")).to_contain_text(str(won["learning_rate"]))
        expect(page.get_by_text("winner", exact=True)).to_be_visible()

        page.go_back()
        follow(page, "Search")
        best = f"best_{task.column('val')}"
        for column in (best, "k", "learning_rate", *["schedule"] * (study == "grown")):
            expect(page.get_by_role("columnheader", name=column, exact=True).first).to_be_visible()
        expect(page.get_by_text(f"{trials.height} matching runs")).to_be_visible()
        for place, trial in enumerate(trials.iter_rows(named=True)):
            row = page.locator(f'.ag-center-cols-container [row-index="{place}"]')
            expect(row).to_contain_text(str(trial["k"]))
            shown = row.locator(f'[col-id*="{best}"]').inner_text()
            assert float(shown) == pytest.approx(trial["value"], abs=1e-3)


def test_the_list_of_datasets_leads_to_the_report_and_keeps_names_as_text(browser, ui, home):
    results = spgrow.load(home / "grown")
    odd = results.datasets["dataset"][2]
    with opened(browser, ui, "grown") as page:
        expect(page.get_by_text(results.verdict["sentence"])).to_be_visible()
        expect(cells(page, odd)).to_contain_text("failed")
        follow(page, odd)
        assert_curves(page, home / "grown", odd, ["relu", "sp"])
        follow(page, "Summaries")
        expect(page.get_by_text("9 matching runs")).to_be_visible()
        follow(page, f"broken on {odd}")
        expect(page.get_by_text(re.compile("It has no score"))).to_be_visible()
        page.go_back()
        follow(page, "Datasets")
        expect(cells(page, odd)).to_contain_text("failed")
        follow(page, "Report")
        expect(page.frame_locator("iframe").locator("body")).to_contain_text("relu")


def test_a_running_study_of_many_datasets_leads_to_curves_and_trials(browser, ui, home):
    trials = table(home / "grown", "trials", dataset="a-b", model="sp").sort("value")
    with opened(browser, ui, "running") as page:
        expect(cells(page, "a_b")).to_contain_text("to come")
        follow(page, "a_b")
        follow(page, "sp on a_b")
        follow(page, "Search")
        expect(page.get_by_text("4 matching runs")).to_be_visible()  # and not those of "a-b"
        follow(page, "Datasets")
        follow(page, "a-b to a-b")
        follow(page, "a-b")
        assert_curves(page, home / "grown", "a-b", ["relu", "sp"])
        follow(page, "sp on a-b")
        follow(page, "Best trials")
        best = trials.row(0, named=True)
        numbers = (f"{best[name]:.4g}" for name in ("value", "k", "learning_rate"))
        expect(cells(page, *numbers, best["schedule"])).to_contain_text("winner")
        page.go_back()
        follow(page, "Search")
        expect(page.get_by_text(f"{trials.height} matching runs")).to_be_visible()
    assert not home.with_name("runs").exists()


def test_nothing_is_served_without_the_token(ui, monkeypatch):
    url = urlsplit(ui[1]["grown"])
    token = url.query.removeprefix("token=")

    def status(path, method="GET", **headers):
        with closing(HTTPConnection(url.netloc)) as connection:
            connection.request(method, path, headers=headers)
            return connection.getresponse().status

    experiment = "/api/2.0/mlflow/experiments/get?experiment_id=1"
    assert status("/") == status("/?token=%C3%A9") == status(experiment) == 403
    assert status("/api/2.0/mlflow/experiments/delete", "POST") == 403
    assert status(experiment, Cookie=f"spgrow-{url.port}=wrong") == 403
    assert status(experiment, Cookie=f"spgrow-{url.port}={token}") == 200
    assert status("/ajax-api/3.0/mlflow/assistant/config", Authorization=f"Bearer {token}") == 404
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", token)
    assert MlflowClient(f"http://{url.netloc}").get_experiment("1").name == "grown"


def test_closing_the_terminal_ends_the_server(ui, home):
    process, port = ui[0], urlsplit(ui[1]["grown"]).port
    assert not process.children()
    process.send_signal(signal.SIGHUP)
    assert process.communicate(timeout=60)[0] == ""
    with pytest.raises(ConnectionRefusedError):
        HTTPConnection("127.0.0.1", port).connect()
    assert [path.name for path in home.parent.iterdir()] == [home.name]
