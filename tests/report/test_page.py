"""report.html in a browser, with its numbers checked against the Parquet files."""

import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

from spgrow.comparison.wording import number
from spgrow.report import contents

KINDS = pytest.mark.parametrize("kind", ["grown", "deep", "classes"])

# Vega keeps with each mark the row that it was drawn from.
ROWS = "marks => marks.map(mark => mark.__data__.datum)"
CELLS = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
TEXT_SIZES = """all => all.map(text => {
    const {a, b} = text.getScreenCTM();
    return parseFloat(text.getAttribute("font-size")) * Math.hypot(a, b);
})"""
# As MLflow shows an HTML artifact: from a blob, in a sandbox, with links sent to a new window.
FRAME = """html => {
    const page = html.replace("<head>", '<head><base target="_blank">');
    const frame = Object.assign(document.createElement("iframe"), {width: 1000, height: 600});
    frame.sandbox = "allow-scripts";
    frame.src = URL.createObjectURL(new Blob([page], {type: "text/html"}));
    document.body.append(frame);
}"""


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


@pytest.fixture
def report_on(published, visit):
    def opened(kind, **options):
        report = published(kind)
        return report, settled(visit(report.folder / "report.html", **options))

    return opened


def choose(page, **labels):
    for box, label in labels.items():
        page.select_option(f"#{box.replace('_', '-')}", label=label)
    settled(page)


def card(page, name):
    return page.inner_text(f"[data-shows={name}]")


def table(page, name):
    head, *rows = page.locator(f"#{name} tr").evaluate_all(CELLS)
    return [dict(zip(head, row, strict=True)) for row in rows]


def marks(page, figure):
    return page.locator(f"#{figure} .mark-symbol path").evaluate_all(ROWS)


def value(text):
    return float(text.split()[0].replace(",", ""))


def ratios(scores, loss, model, against):
    """By dataset, from the table alone."""
    means = scores.pivot("model", index="dataset", values=loss, aggregate_function="mean")
    return dict(means.select("dataset", pl.col(model) / pl.col(against)).rows())


def check_pairs(page, report):
    loss, verdict = report.results.task.column("test"), report.verdict
    assert value(card(page, "ratio")) == pytest.approx(verdict.ratio, rel=5e-3)
    by_budget = report.parquet("budget_scores").partition_by("budget", as_dict=True)
    for model, against, budget, scores in [
        ("sp", "relu", "equal parameters", report.parquet("scores")),
        ("relu", "sp", "equal neurons", by_budget["neurons",]),
        ("sp", "relu", "equal training time", by_budget["seconds",]),
        ("relu", "boosting", "as tuned", report.parquet("scores")),
    ]:
        choose(page, pair_model=model, pair_against=against, pair_budget=budget)
        expected = ratios(scores, loss, model, against)
        gaps = np.log(list(expected.values()))
        walsh = ((gaps + gaps[:, None]) / 2)[np.triu_indices(len(gaps))]
        assert value(card(page, "ratio")) == pytest.approx(np.exp(np.median(walsh)), rel=5e-3)
        wins, losses = (gaps < -np.log(1.01)).sum(), (gaps > np.log(1.01)).sum()
        assert card(page, "record") == f"{wins} / {len(gaps) - wins - losses} / {losses}"
        low, high = map(float, card(page, "interval").split(" to "))
        assert low < value(card(page, "ratio")) < high
        assert (card(page, "outcome") in (model, against)) == (not low <= 1 <= high)
        if len(expected) > 1:
            drawn = {row["dataset"]: row["ratio"] for row in marks(page, "pair-figure")}
            assert drawn == pytest.approx(expected, rel=1e-3)


def check_dataset(page, report):
    task, dataset = report.results.task, report.results.datasets["dataset"][-1]
    loss = task.column("test")
    scores, trials, curves, winner_curves = (
        report.parquet(name).filter(dataset=dataset)
        for name in ("scores", "trials", "curves", "winner_curves")
    )
    choose(page, dataset=dataset, split="1")

    means = dict(scores.group_by("model").agg(pl.mean(loss)).rows())
    shown = {r["model"]: r[f"held-out {task.loss_name}"] for r in table(page, "dataset-errors")}
    assert shown == {model: number(round(mean, 12)) for model, mean in means.items()}

    drawn = {(r["model"], r["neurons"]): r["test_mid"] for r in marks(page, "dataset-curves")}
    stored = winner_curves.drop_nulls("neurons").group_by("model", "neurons").agg(pl.mean(loss))
    expected = {(model, width): mean / means["naive"] for model, width, mean in stored.rows()}
    assert drawn == pytest.approx(expected, rel=1e-3)

    winners = table(page, "dataset-winners")
    assert len(winners) == trials.n_unique(["split", "model"])
    for row in winners:
        best = trials.filter(split=int(row["split"]), model=row["model"]).sort("value")[0]
        assert row["trial"] == str(best["trial"].item())
        for setting in ("k", "learning_rate", "min_samples_leaf"):
            if setting in row:
                assert row[setting] == number(best[setting].item())

    checkpoints = curves.filter(split=1, model="sp").select("parameters", task.column("val"))
    dots = page.locator("#dataset-front .mark-symbol").last.locator("path").evaluate_all(ROWS)
    front = {dot["parameters"]: dot["value"] for dot in dots if dot["model"] == "sp"}
    for size in checkpoints["parameters"].unique():
        lowest = checkpoints.filter(pl.col("parameters") <= size)[:, 1].min()
        assert min(v for p, v in front.items() if p <= size) == pytest.approx(lowest, rel=1e-3)

    predicted = report.results.predictions.filter(dataset=dataset, model="sp")
    if task.metrics:
        along = "lines => lines.flatMap(line => line.__data__.mark.items.map(item => item.datum))"
        rows = page.locator("#dataset-predictions .mark-line path").evaluate_all(along)
    else:
        rows = marks(page, "dataset-predictions")
    column = "probability" if task.metrics else "prediction"
    drawn = sorted(row[column] for row in rows if row["model"] == "sp")
    assert drawn == pytest.approx(sorted(predicted[column]), rel=1e-4)


def check_scores(page, report):
    task, scores = report.results.task, report.parquet("scores")
    sheets = [("scores", task.column("test"), min)]
    sheets += [(f"scores-{metric}", f"test_{metric}", max) for metric in task.metrics]
    for name, column, best in sheets:
        splits = scores.group_by("dataset", "model", "split").agg(pl.mean(column))
        bold = page.locator(f"#{name}-table td b").all_text_contents()
        for row, in_bold in zip(table(page, f"{name}-table"), bold, strict=True):
            own = splits.filter(dataset=row.pop("dataset"))
            for model in report.results.study.models:
                values = own.filter(model=model)[column]
                mean, error = row[model].split(" ±\xa0")
                last_digit = 10.0 ** -len(mean.partition(".")[2])
                assert value(mean) == pytest.approx(values.mean(), abs=last_digit)
                assert value(error) == pytest.approx(values.std() / 3**0.5, abs=last_digit)
            assert in_bold == row[best(row, key=lambda m: own.filter(model=m)[column].mean())]


@KINDS
def test_any_pair_any_dataset_and_the_table_for_a_paper_agree_with_the_tables(report_on, kind):
    report, page = report_on(kind)
    check_pairs(page, report)
    check_dataset(page, report)
    check_scores(page, report)
    assert ("MSE" in page.inner_text("main")) == (kind != "classes")


def test_a_suite_leads_to_a_dataset_and_on_to_its_files(report_on):
    report, page = report_on("grown")
    choose(page, pair_suite="wide")
    [stated] = next(suite for suite in report.verdict.suites if suite.name == "wide").deciding
    assert card(page, "interval") == f"{number(stated.low)} to {number(stated.high)}"
    assert {row["dataset"] for row in marks(page, "pair-figure")} == {f"wide {n}" for n in range(6)}

    dot = page.locator("#pair-figure .mark-symbol path").last
    dataset = dot.evaluate("mark => mark.__data__.datum.dataset")
    dot.click()
    assert settled(page).input_value("#dataset") == dataset
    page.locator("#scores-table td", has_text="tall 3").click()
    assert settled(page).input_value("#dataset") == "tall 3"
    assert 0 <= page.locator("#datasets").bounding_box()["y"] < 100

    links = page.locator("main a[href]").evaluate_all("all => all.map(a => a.getAttribute('href'))")
    assert {"figures/curves.pdf", "tables/scores.tex", "verdict.json"} < set(links)
    assert any(link.endswith("/sp.safetensors") for link in links)
    assert all((report.folder / link).is_file() for link in links)
    with page.expect_download() as download:
        page.click("#dataset-curves .save")
    assert ">boosting</text>" in download.value.path().read_text()


def test_names_stay_text_and_the_page_stands_alone(published, visit, tmp_path):
    report = published("hostile")
    page = settled(visit(shutil.copyfile(report.folder / "report.html", tmp_path / "report.html")))
    assert page.inner_text("h1") == report.verdict.studies[0]
    page.locator("#pair-figure .mark-symbol path").first.hover()
    page.wait_for_selector("#vg-tooltip-element.visible")
    assert page.locator("#dataset option").first.text_content() == "<script>alert(1)</script>"
    assert "_<img src=x>[b]$x$" in page.inner_text("#curves-figure .legend")
    assert page.locator("script").count() == 4
    assert page.locator("img, main i").count() == 0
    policy = page.get_attribute("meta[http-equiv]", "content")
    assert policy.startswith("default-src 'none'")
    assert re.search(r"script-src( 'sha256-[^']+'){2}$", policy)


def test_nine_models_can_be_told_apart_sorted_and_filtered(report_on):
    _, page = report_on("nine")
    first = page.locator("#curves-figure .panels > div").first
    strokes = "all => all.map(path => path.getAttribute('stroke'))"
    assert len(set(first.locator(".mark-line path").evaluate_all(strokes))) == 9
    assert first.locator(".mark-area path").count() == 2
    page.locator("#curves-figure .legend button", has_text="mish").click()
    page.wait_for_function("() => document.querySelector('#curves-figure [opacity=\"0.15\"]')")
    assert [row["model"] for row in first.locator(".mark-area path").evaluate_all(ROWS)] == ["mish"]

    labels = page.locator("#pair-figure .role-axis-label text", has_text="…").all_text_contents()
    assert len(set(labels)) == 2

    page.fill("#comparisons-table input", "tanh relu")
    assert {row["model"] for row in table(page, "comparisons-table")} == {"tanh"}
    page.fill("#comparisons-table input", "tanhrelu")
    assert not table(page, "comparisons-table")

    needs = page.locator("#reach-table tbody td:nth-child(7)")
    for at, (text, size) in enumerate([("1,359 or more", 1359), ("51", 51)]):
        stated = "(cell, [text, size]) => { cell.textContent = text; cell.dataset.value = size }"
        needs.nth(at).evaluate(stated, [text, size])
    page.locator("#reach-table").get_by_role("button", name="relu needs").click()
    sizes = list(map(value, needs.all_text_contents()))
    assert sizes == sorted(sizes)
    assert sizes[-1] == 1359


def test_on_a_dark_phone_text_is_readable_and_rows_keep_their_names(report_on):
    _, page = report_on("nine", viewport={"width": 390, "height": 800}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert min(page.locator(".panels text").evaluate_all(TEXT_SIZES)) >= 10

    def brightness(selector, style):
        colour = page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{style}")
        return int(re.findall(r"\d+", colour)[0])

    page.locator("#scores-table .scroll").evaluate("box => box.scrollLeft = 5000")
    assert 0 <= page.locator("#scores-table td").first.bounding_box()["x"] < 30
    assert brightness("body", "backgroundColor") < 50 < 200 < brightness("h1", "color")
    assert brightness(".panels text", "color") > 200
    assert page.get_attribute(".panels text", "fill") == "currentColor"
    page.click("#theme")
    assert brightness("body", "backgroundColor") == 255


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler's pdftotext")
def test_print_keeps_the_last_column_of_every_table(report_on, tmp_path):
    _, page = report_on("nine")
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    page.pdf(path=tmp_path / "printed.pdf", format="A4")
    command = ["pdftotext", "-raw", tmp_path / "printed.pdf", "-"]
    printed = "".join(subprocess.check_output(command, text=True).split())
    for ends in page.locator(".sheet tbody tr:last-child").evaluate_all(CELLS):
        assert "".join("".join(ends[-2:]).split()) in printed
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    assert max(page.locator(".sheet table").evaluate_all("t => t.map(e => e.offsetWidth)")) <= 688


def test_inside_mlflows_frame_it_draws_and_its_sections_are_reached(published, visit, tmp_path):
    (tmp_path / "outer.html").write_text("<body>")
    page = visit(tmp_path / "outer.html")
    page.evaluate(FRAME, (published("deep").folder / "report.html").read_text(encoding="utf-8"))
    frame = settled(page.wait_for_selector("iframe").content_frame())
    assert frame.locator("#curves-figure .panels svg").count() == 3
    frame.click("nav a:text('Searches')")
    assert (
        0 <= frame.evaluate("document.getElementById('searches').getBoundingClientRect().y") < 100
    )
    assert frame.locator("main a[href]").count() == 0


def test_an_interval_that_the_axis_cuts_ends_in_an_arrow(
    publish, made_up, visit, tmp_path, monkeypatch
):
    monkeypatch.setattr(contents, "render", lambda _: dict.fromkeys(contents.SUFFIXES, b""))
    publish([made_up([*"abcdefgh"], splits=2, trials=1)], tmp_path)
    page = settled(visit(tmp_path / "report.html"))
    bars = page.locator("#pair-figure .mark-rule.role-mark").last.locator("line").evaluate_all(ROWS)
    cut = sum((bar["low"] < bar["from"]) + (bar["high"] > bar["to"]) for bar in bars)
    assert cut > 0
    assert len(marks(page, "pair-figure")) == len(bars) + cut


def test_several_studies_unfinished_or_of_other_tasks_are_all_there(
    publish, made_up, visit, tmp_path
):
    studies = [
        made_up(["a", "b"], trials=1, unfinished=lambda key: key.dataset == "b"),
        made_up(["c"], models=["relu", "glu"], trials=1),
        made_up(["a"], task="classification", trials=1),
    ]
    publish(studies, tmp_path)
    page = settled(visit(tmp_path / "report.html"))
    assert "unfinished" in page.inner_text(".facts")
    page.select_option("#dataset", index=1)
    assert "no result yet" in settled(page).inner_text("#about")
    page.locator("summary", has_text="Log loss").first.click()
    page.locator("#scores-2-table td").first.click()
    assert "held-out log loss" in table(settled(page), "dataset-errors")[0]
    page.select_option("#pair-suite", index=1)
    assert card(page, "measure") == "ratio of held-out log loss"


def test_a_suite_of_1428_datasets_stays_small_and_whole(
    publish, made_up, visit, tmp_path, monkeypatch
):
    monkeypatch.setattr(contents, "render", lambda _: dict.fromkeys(contents.SUFFIXES, b""))
    results = made_up([f"N{at}" for at in range(1428)], splits=1, seeds=1, trials=1)
    publish([results], tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 15e6
    page = settled(visit(tmp_path / "report.html"))
    assert len(table(page, "scores-table")) == 100
    page.fill("#scores-table input", "N1427")
    page.locator("#scores-table td").first.click()
    stored = results.scores.filter(dataset="N1427", model="relu")["test_mse"].item()
    assert table(settled(page), "dataset-errors")[0]["held-out MSE"] == number(stored)
    page.fill("#scores-table input", "")
    page.click("#scores-table .more")
    assert page.locator("#scores-table tbody tr").count() == 1428
