"""Which figures a report has, and what each caption says."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from spgrow.comparison import paper
from spgrow.comparison.evidence import Finding
from spgrow.comparison.figures import paper as paper_figures
from spgrow.comparison.figures.canvas import label, panels, render, style
from spgrow.comparison.figures.curves import bands, curves
from spgrow.comparison.figures.predictions import predictions
from spgrow.comparison.figures.search import search
from spgrow.comparison.importance import FEWEST_TRIALS
from spgrow.comparison.pool import ERROR_WORDS, Pool
from spgrow.comparison.standings import by_dataset
from spgrow.comparison.wording import count
from spgrow.names import file_name

MOST_DATASETS = 8
_FOR_PRINT = ("curves", "ranks", "paper")
_BANDS = "Lines are medians over splits and seeds, and bands span their middle half."


@dataclass(frozen=True)
class Picture:
    """`files` is by suffix. `name` is the path under figures/, without one."""

    name: str
    caption: str
    files: dict[str, bytes]


def pictures(every: Sequence[Pool], finding: Finding) -> dict[str, Picture]:
    with style():
        return {
            name: Picture(name, caption, render(figure, for_print=name.startswith(_FOR_PRINT)))
            for name, caption, figure in _figures(every, finding)
            if figure is not None
        }


def _figures(every: Sequence[Pool], finding: Finding) -> Iterator[tuple[str, str, Figure | None]]:
    pool = every[0]
    yield (
        "search",
        "Each trial's error over the best of its search: medians and quartiles. The sampler tries"
        " good settings together, so these are associations. Importances are Optuna's, averaged"
        f" over a sample of the searches that have {FEWEST_TRIALS} complete trials or more.",
        search(pool),
    )
    if finding.leader is None:
        figure, (panel,) = panels(1, {}, title="No search has a result")
        panel.set(xlabel="neurons", ylabel="MSE / naive MSE")
        yield "curves", "", figure
        return
    banded, scored = bands(pool), _scored(pool, finding.leader)
    if len(scored) > 1:
        title = f"Geometric mean over {count(len(scored), 'dataset')}"
        caption = f"{_BANDS} Both are then averaged over the datasets."
    else:
        title, caption = label(scored[0], 60), _BANDS
    if not banded["measured"].all():
        caption += " A thin line is not measured: it leads from the naive error to the first stage."
    yield "curves", caption, curves(pool, banded, scored, title, 3)
    sample = [
        scored[at]
        for at in np.unique(np.linspace(0, len(scored) - 1, MOST_DATASETS).round()).astype(int)
    ]
    for name in sample:
        yield f"datasets/{file_name(name)}", name, curves(pool, banded, [name], label(name, 50), 2)
    rival = [each.model for each in finding.deciding[:1]]
    rows = "Training rows" if pool.goal == "fit" else "Held-out rows of the last split"
    yield (
        "predictions",
        f"{rows}, first seed, up to 200 of them. Perfect predictions lie on the line.",
        predictions(pool, sample, [*rival, finding.reference]),
    )
    yield from _paper(every)


def _paper(every: Sequence[Pool]) -> Iterator[tuple[str, str, Figure | None]]:
    shown: dict[str, str] = {}
    for pool in every:
        if names := paper.series(pool):
            shown |= names
            figure = paper_figures.needed(pool, bands(pool.only(names.values())), names)
            caption = f"Neurons against the {ERROR_WORDS[pool.error]} error reached. {_BANDS}"
            yield f"paper-{ERROR_WORDS[pool.error]}", caption, figure
    if shown:
        yield "paper-series", "The values that are forecast.", paper_figures.series(shown)
        yield (
            "paper-neuron",
            "SP = sigmoid(k Sh) S+ + sigmoid(-k Sh) S-, of its three weighted sums Sh, S+ and S-.",
            paper_figures.neuron(),
        )


def _scored(pool: Pool, leader: str) -> list[str]:
    """The datasets that share the most models, from where the leader gains most to least.

    A mean over datasets that some models lack would compare them on different data.
    """
    errors = by_dataset(pool)
    errors = errors.filter(errors["model"].is_in(pool.models))
    error = pl.col(pool.error).log()
    table = errors.group_by("dataset", maintain_order=True).agg(
        models=pl.col("model").sort().str.join("\n"),
        count=pl.len(),
        gain=error.filter(pl.col("model") == leader).mean() - error.mean(),
    )
    fullest = table.sort("count", pl.len().over("models"), "models")["models"][-1]
    return table.filter(models=fullest).sort("gain", maintain_order=True)["dataset"].to_list()
