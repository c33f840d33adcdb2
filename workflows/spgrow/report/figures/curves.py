"""Error against size, with bands across splits and seeds."""

from collections.abc import Iterable, Sequence

from spgrow.comparison.pool import ERROR_WORDS, Error, Pool
from spgrow.report.figures.bands import CEILING, sized
from spgrow.report.figures.figure import (
    BAND,
    Figure,
    Key,
    Spec,
    coloured,
    faded,
    layer,
    logarithmic,
    only_featured,
    only_on_the_page,
    panel,
    tooltip,
)
from spgrow.report.figures.legend import Legend

BANDS = "Lines are means over splits and seeds, and bands span their middle half."


def curves(pool: Pool, legend: Legend, models: Iterable[str], *, training: bool = True) -> Figure:
    """Draws the rows `curves` and `levels`. Without `training`, only the error that decides."""
    keys = legend.keys(models)
    errors = pool.errors if training else [pool.error]
    views: list[tuple[Error, str | None]] = [(error, None) for error in errors]
    if sized(pool):
        views = [*((error, "neurons") for error in errors), (pool.error, "parameters")]
    return Figure(
        "curves",
        f"{BANDS} An error above {CEILING} is drawn at {CEILING}.",
        [_panel(pool, keys, error, size) for error, size in views],
        keys,
        featured=legend.featured,
    )


def size_title(pool: Pool, size: str) -> str:
    deep = any(pool.learners[model].name == "deep" for model in pool.models)
    return "neurons in a layer" if deep and size == "neurons" else size


def over_naive(pool: Pool, error: Error) -> str:
    loss = pool.task.loss_name
    return f"{ERROR_WORDS[error]} {loss} / naive {loss}"


def _panel(pool: Pool, keys: Sequence[Key], error: Error, size: str | None) -> Spec:
    name, title = f"{error}_{size}", f"{ERROR_WORDS[error].capitalize()} error"
    styled, colour = coloured(keys, dashed=True), coloured(keys)

    def y(field: str) -> Spec:
        return logarithmic(field, over_naive(pool, error), f"{name}_y")

    levels = layer(
        "levels",
        {"type": "rule", "strokeWidth": 1.4},
        y=y(error),
        opacity=faded(),
        tooltip=tooltip(**{error: "over naive"}),
        **styled,
    )
    if size is None:
        return panel(name, title, [levels])
    x = logarithmic(size, size_title(pool, size), f"{name}_x", whole=True)
    mid, measured = y(f"{error}_mid"), {"filter": "datum.measured"}
    widest = {"joinaggregate": [{"op": "max", "field": size, "as": "end"}], "groupby": ["model"]}
    numbers = {"neurons": "neurons", "parameters": "parameters", f"{error}_mid": "over naive"}
    layers = [
        layer(
            "curves",
            BAND,
            measured,
            only_featured(),
            x=x,
            y=y(f"{error}_low"),
            y2={"field": f"{error}_high"},
            **colour,
        ),
        levels,
        layer(
            "curves", {"type": "line", "strokeWidth": 0.7}, x=x, y=mid, opacity=faded(), **colour
        ),
        layer(
            "curves",
            {"type": "line", "strokeWidth": 2, "strokeJoin": "round"},
            measured,
            x=x,
            y=mid,
            opacity=faded(),
            **colour,
        ),
        layer(
            "curves",
            {"type": "circle", "size": 26},
            widest,
            {"filter": f"datum.{size} == datum.end"},
            x=x,
            y=mid,
            opacity=faded(),
            **colour,
        ),
        layer(
            "curves",
            {"type": "circle", "size": 130, "opacity": 0},
            only_on_the_page(),
            measured,
            x=x,
            y=mid,
            tooltip=tooltip(**numbers),
        ),
    ]
    return panel(name, f"{title} by {size}", layers)
