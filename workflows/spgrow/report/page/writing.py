"""The page as one file that needs no other. Its policy lets only its own scripts run."""

import base64
import gzip
import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup, escape

from spgrow.comparison import wording
from spgrow.comparison.evidence import Verdict
from spgrow.comparison.reach import SLACK
from spgrow.report.figures import ratios
from spgrow.report.figures.curves import curves
from spgrow.report.figures.figure import Figure
from spgrow.report.figures.front import front
from spgrow.report.figures.legend import Legend
from spgrow.report.figures.predictions import predictions
from spgrow.report.page import details, pairs
from spgrow.report.page.libraries import vega_script
from spgrow.report.subject import Subject
from spgrow.report.tables.findings import confidence
from spgrow.report.tables.scores import ScoreSheet
from spgrow.report.tables.sheet import Cell, Phrase, Sheet, is_best

_SCRIPTS = ("tables.js", "charts.js", "pairs.js", "datasets.js", "main.js")
_LONG = 22  # letters; longer text may wrap
_FIRST_ROWS = 100  # of a table; the browser lays out the rest when they are asked for


def page(
    subjects: Sequence[Subject],
    verdict: Verdict,
    legend: Legend,
    figures: Mapping[str, Figure],
    sheets: Mapping[str, Sheet],
    scores: Sequence[Sequence[ScoreSheet]],
    beside: Mapping[str, Collection[str]],
) -> str:
    """`scores` is by subject. `beside` has, by dataset, the paths of its own files."""
    # The explorer draws these for any dataset.
    shown = {n: f for n, f in figures.items() if not n.startswith(("datasets/", "predictions"))}
    explored = {
        "figures": {name: _drawing(figure) for name, figure in shown.items()},
        "pools": [_explorable(subject, legend) for subject in subjects],
        "headline": {"model": verdict.model, "against": verdict.against},
        "mostIntervals": ratios.MOST_INTERVALS,
        "files": {wording.printable(name): list(paths) for name, paths in beside.items()},
    }
    own = "\n".join(_asset(name) for name in _SCRIPTS)
    scripts = [vega_script(), own]
    return (
        _environment()
        .get_template("report.html")
        .render(
            verdict=verdict,
            overall=verdict.overall,
            pool=subjects[0].pool,
            subjects=subjects,
            studies=[study for subject in subjects for study in subject.pool.studies],
            figures=figures,
            sheets=sheets,
            scores=scores,
            slack=SLACK,
            long=_LONG,
            first_rows=_FIRST_ROWS,
            explored=_packed(json.dumps(explored, separators=(",", ":"), allow_nan=False)),
            details=_packed("".join(map(details.details, subjects))),
            scripts=scripts,
            hashes=[_base64(hashlib.sha256(script.encode()).digest()) for script in scripts],
        )
    )


def _explorable(subject: Subject, legend: Legend) -> dict[str, Any]:
    """A pool's choices, and the figures that the page fills with the rows of the chosen ones."""
    pool = subject.pool
    keys = legend.keys(pool.labels)
    templates = {
        "curves": curves(pool, legend, [*pool.models, *pool.baselines]),
        "predictions": predictions(pool, legend, pool.models, {"points": ""}),
        "front": front(pool, legend),
        "intervals": ratios.intervals(pool, keys, pool.reference, abreast=False),
        "distribution": ratios.distribution(pool, keys, pool.reference),
    }
    return {
        "suffix": subject.suffix,
        "figures": {name: _drawing(figure) for name, figure in templates.items()},
        "datasets": details.listing(subject),
        "suites": pairs.suites(subject),
        "ratios": pairs.ratios(pool),
    }


def _drawing(figure: Figure) -> dict[str, Any]:
    keys = [asdict(key) for key in figure.keys]
    return {"spec": figure.spec(), "keys": keys, "caption": figure.caption}


def _packed(text: str) -> str:
    """Compressed, and in letters that mean nothing to HTML."""
    return _base64(gzip.compress(text.encode(), compresslevel=4, mtime=0))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _rows(sheet: Sheet, start: int, stop: int | None) -> Markup:
    """Written here because a template would take seconds over a suite's 100,000 cells."""

    def cell(value: Cell, shown: str) -> str:
        if isinstance(value, str):
            return f'<td class="{"t long" if len(shown) > _LONG else "t"}">{escape(shown)}'
        if isinstance(value, Phrase):
            return f'<td data-value="{value.value}">{escape(shown)}'
        shown = shown.replace("± ", "±&nbsp;")  # a narrow column may break before the sign
        return f"<td><b>{shown}</b>" if is_best(value) else f"<td>{shown}"

    rows = zip(sheet.rows[start:stop], sheet.texts[start:stop], strict=True)
    return Markup("".join(f"<tr>{''.join(map(cell, row, texts))}</tr>" for row, texts in rows))


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        count=wording.count,
        number=wording.number,
        at=wording.at,
        confidence=confidence,
        test_words=pairs.test_words,
        rows=_rows,
    )
    return environment
