"""The look that the figures share, and their files.

Margins are set in inches and there are no minor ticks: Matplotlib's layout engines and its
log-axis labels would take longer than all the drawing.
"""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator
from matplotlib.typing import LineStyleType

from spgrow.comparison.pool import Pool
from spgrow.comparison.wording import printable

BLUE, ORANGE, GREY = "#1f77b4", "#ff7f0e", "#555555"
_OTHERS = [*(f"C{at}" for at in (2, 3, 4, 5, 6, 9, 8)), "navy", "darkslategrey", "gold"]
_DPI = 130
_FORMATS: dict[str, dict[str, Any]] = {  # without dates, so that a rerun writes the same bytes
    "png": {"pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


@contextmanager
def style() -> Iterator[None]:
    """Our own settings, whatever the user's matplotlibrc says."""
    ours: dict[Any, Any] = {
        "text.parse_math": False,  # a name with two dollar signs is not a formula
        "font.size": 9,
        "font.family": ["DejaVu Sans", "sans-serif"],
        "axes.titlesize": 10,
        "axes.titley": 1.0,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#ececec",
        "legend.frameon": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "spgrow",
    }
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(ours)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def colours(pool: Pool) -> dict[str, str]:
    fixed = {pool.model_of("relu"): ORANGE, pool.model_of("sp"): BLUE}
    others = cycle(_OTHERS)
    return {model: fixed.get(model) or next(others) for model in pool.neurons}


def label(name: str, most: int = 32) -> str:
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def key(colour: str, line: LineStyleType = "-") -> Artist:
    return Line2D([], [], color=colour, linestyle=line, linewidth=2 if line == "-" else 1.2)


def keys(colour: Mapping[str, str], models: Sequence[str]) -> dict[str, Artist]:
    return {model: key(colour[model]) for model in models}


def panels(
    count: int,
    legend: Mapping[str, Artist],
    *,
    columns: int = 4,
    size: tuple[float, float] = (2.7, 2.5),
    left: float = 0.75,
    title: str = "",
) -> tuple[Figure, list[Axes]]:
    """A grid of `count` panels of `size` inches each, under a title and a legend."""
    columns = min(columns, count)
    rows, (wide, high) = math.ceil(count / columns), size
    width = max(left + columns * (wide + 0.75) - 0.5, 5.0)
    entries = sorted((0.6 + 0.07 * len(label(name)) for name in legend), reverse=True)  # inches
    abreast = max(1, int((np.cumsum(entries) < width).sum()))
    above = 0.32 * bool(title)
    top = above + 0.2 * math.ceil(len(legend) / abreast) + 0.45
    height = top + rows * (high + 0.85) - 0.3
    figure = Figure(figsize=(width, height))
    margin = (width - (left + columns * (wide + 0.75) - 0.5)) / 2 + left
    axes = [
        figure.add_axes(
            (
                (margin + at % columns * (wide + 0.75)) / width,
                (height - top - high - at // columns * (high + 0.85)) / height,
                wide / width,
                high / height,
            )
        )
        for at in range(count)
    ]
    if title:
        figure.text(0.5, 1 - 0.12 / height, title, ha="center", va="top", size=12)
    if legend:
        figure.legend(
            list(legend.values()),
            [label(name) for name in legend],
            loc="upper center",
            bbox_to_anchor=(0.5, 1 - above / height),
            ncols=abreast,
        )
    return figure, axes


def logarithmic(axes: Axes, which: str, limits: tuple[float, float] | None = None) -> None:
    """Make the x or y axis logarithmic, with a few plain labels. Call it after plotting."""
    axis: Axis = getattr(axes, f"{which}axis")
    axes.set(**{f"{which}scale": "log"})
    if limits:
        axes.set(**{f"{which}lim": limits})
    low, high = sorted(axis.get_view_interval())
    powers = 10.0 ** np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    choices = [np.outer(powers, steps).ravel() for steps in ([1, 2, 5], [1, 3], [1])]
    choices = [ticks[(ticks >= low) & (ticks <= high)] for ticks in choices]
    ticks = next((ticks for ticks in choices if len(ticks) <= 6), choices[-1])
    if len(ticks) < 3 or high / low < 4:
        ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5]).tick_values(low, high))
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    ticks = ticks[:: math.ceil(len(ticks) / 7) or 1]
    axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axis.set_minor_locator(NullLocator())


def render(figure: Figure, *, for_print: bool) -> dict[str, bytes]:
    """The files, by suffix. Publishers want TrueType fonts in a PDF, which double its cost."""
    files = {}
    with mpl.rc_context({"pdf.fonttype": 42 if for_print else 3}):
        for suffix, options in _FORMATS.items():
            out = io.BytesIO()
            figure.savefig(out, format=suffix, dpi=_DPI, **options)
            files[suffix] = out.getvalue()
    return files
