"""A figure, and the parts of Vega-Lite that all figures share.

Specifications are plain data, so that no study waits for a charting library's import or its
validation. Their rows are named, not inline, so the page can draw the same figure for any dataset
or pair of models. Users' names appear only in rows, titles and a scale's domain, never in an
expression.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

Spec = dict[str, Any]

GREY = "#868e96"  # shows on white and on near black
INK = "currentColor"  # black in a file; the page's text colour, light or dark, on the page
# The fill's opacity, since a mark's own has it drawn apart and blended, which is slow in a PNG.
BAND: Spec = {"type": "area", "opacity": 1, "fillOpacity": 0.16}

_FONT = "Liberation Sans, Arial, Helvetica, sans-serif"  # the first comes with vl-convert
_CONFIG: Spec = {
    "font": _FONT,
    "aria": False,  # a label on every mark would double the files; captions and tables stand in
    "view": {"stroke": None},
    "title": {"color": INK, "fontSize": 13, "offset": 8},
    "axis": {
        "labelColor": INK,
        "labelFontSize": 11,
        "labelLimit": 0,
        "labelOpacity": 0.75,
        "titleColor": INK,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 7,
        "domainColor": GREY,
        "tickColor": GREY,
        "tickSize": 4,
        "gridColor": GREY,
        "gridOpacity": 0.18,
    },
    "legend": {
        "orient": "top",
        "direction": "horizontal",
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": 0,
        "titleFontWeight": "normal",
        "columnPadding": 16,
        "symbolType": "stroke",
        "symbolSize": 320,
        "symbolStrokeWidth": 2.2,
        "symbolOpacity": 1,
    },
    "text": {"color": INK, "fontSize": 11},
    "concat": {"spacing": 26},
}
_DECADES = range(-13, 14)


@dataclass(frozen=True)
class Key:
    """An entry of the legend. `dash` is the lengths of a stroke and a gap, in turn."""

    name: str
    colour: str
    dash: tuple[int, ...] = (1, 0)


@dataclass(frozen=True)
class Figure:
    """`name` is the path of its files under figures/, without a suffix.

    `featured` are the models that get a band or points where all would hide each other. On the
    page, a click on the legend features another.
    """

    name: str
    caption: str
    panels: Sequence[Spec]
    keys: Sequence[Key] = ()
    rows: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    title: str = ""
    featured: Sequence[str] = ()
    columns: int = 3

    def spec(self) -> Spec:
        """All of it, with its rows."""
        width = sum(panel["width"] + 60 for panel in self.panels[: self.columns])
        longest = max((len(key.name) for key in self.keys), default=0)
        legend = _CONFIG["legend"] | {"columns": max(1, int(width / (40 + 6.5 * longest)))}
        spec = {
            "params": [
                {"name": "featured", "value": list(self.featured)},
                {"name": "focus", "value": ""},
                {"name": "interactive", "value": False},
            ],
            "datasets": {name: records(rows) for name, rows in self.rows.items()},
            "concat": list(self.panels),
            "columns": self.columns,
            "config": _CONFIG | {"legend": legend},
            "padding": 12,
        }
        if self.title:
            spec["title"] = {"text": self.title, "anchor": "start", "fontSize": 15}
        return spec


def records(rows: pl.DataFrame) -> list[dict[str, Any]]:
    return rounded(rows).to_dicts()


def rounded(rows: pl.DataFrame, digits: int = 5) -> pl.DataFrame:
    """With no more digits than are read off a figure, and null for what JSON cannot hold."""
    floats = [pl.col(name) for name, kind in rows.schema.items() if kind.is_float()]
    return rows.with_columns(pl.when(f.is_finite()).then(f.round_sig_figs(digits)) for f in floats)


def panel(
    name: str, title: str, layers: Sequence[Spec], width: int = 250, height: Any = 210
) -> Spec:
    """`name` is an identifier, which Vega-Lite puts before the names of the panel's scales."""
    titled = {"title": title} if title else {}
    return {"name": name, **titled, "width": width, "height": height, "layer": list(layers)}


def layer(rows: str, mark: Spec, *transforms: Spec, **encoding: Any) -> Spec:
    drawn = {"data": {"name": rows}, "mark": mark, "encoding": encoding}
    return drawn | {"transform": list(transforms)} if transforms else drawn


def coloured(keys: Sequence[Key], *, dashed: bool = False) -> Spec:
    """The channels that tell the rows' `model` apart."""
    names = [key.name for key in keys]

    def by_model(values: Sequence[Any]) -> Spec:
        return {"field": "model", "title": None, "scale": {"domain": names, "range": values}}

    channels = {"color": by_model([key.colour for key in keys])}
    if dashed:
        channels["strokeDash"] = by_model([list(key.dash) for key in keys])
    return channels


def faded(opacity: float = 1.0) -> Spec:
    """The opacity of a model's marks, which is less while another has the focus."""
    other = {"test": "focus && datum.model != focus", "value": opacity * 0.15}
    return {"condition": other, "value": opacity}


def only_featured() -> Spec:
    return {"filter": "focus ? datum.model == focus : indexof(featured, datum.model) >= 0"}


def only_on_the_page() -> Spec:
    """For the unseen marks that a pointer finds."""
    return {"filter": "interactive"}


def tooltip(**titles: str) -> list[Spec]:
    """The model, then the numbers in these fields."""
    numbers = [{"field": f, "title": title, "format": ",.4~r"} for f, title in titles.items()]
    return [{"field": "model"}, *({**each, "type": "quantitative"} for each in numbers)]


def linear(name: str, title: str, **scale: Any) -> Spec:
    return {
        "field": name,
        "type": "quantitative",
        "scale": {"zero": False, **scale},
        "axis": {"title": title, "tickCount": 5},
    }


def logarithmic(name: str, title: str, scale: str, *, whole: bool = False) -> Spec:
    """A log axis with a few plain ticks. `scale` is the panel's name, then "_x" or "_y"."""
    return {
        "field": name,
        "type": "quantitative",
        "scale": {"type": "log", "nice": False, "padding": 8},
        "axis": {
            "title": title,
            "values": {"expr": _ticks(scale, whole)},
            "tickCount": 8,
            "format": "~g",
            "labelExpr": "format(datum.value, inrange(datum.value, [1e-3, 1e5]) ? ',~r' : '.3~e')",
            "labelOverlap": True,
            "labelFlush": False,
        },
    }


def _ticks(scale: str, whole: bool) -> str:
    """Even steps over less than a factor of 6; then 1, 2, 5; then 1, 3; then powers of ten."""
    low, high = f"domain('{scale}')[0]", f"domain('{scale}')[1]"
    rough = f"max(({high} - {low}) / 7.5, {1 if whole else f'{low} / 1e5'})"
    power = f"pow(10, floor(log({rough}) / LN10))"
    step = f"({power} * ({rough} > 5 * {power} ? 10 : {rough} > 2 * {power} ? 5 :"
    step += f" {rough} > {power} ? 2 : 1))"
    even = f"sequence(ceil({low} / {step}) * {step}, {high} + {step} / 1e3, {step})"

    def decades(*digits: int) -> str:
        return f"[{','.join(f'{digit}e{power}' for power in _DECADES for digit in digits)}]"

    span = f"{high} / {low}"
    wide = f"{span} < 150 ? {decades(1, 2, 5)} : {span} < 3000 ? {decades(1, 3)} : {decades(1)}"
    return f"{span} < 6 ? {even} : {wide}"
