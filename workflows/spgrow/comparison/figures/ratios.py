"""How the models compare across datasets."""

from itertools import combinations

import numpy as np
from matplotlib.figure import Figure

from spgrow.comparison.evidence import Finding
from spgrow.comparison.figures.canvas import GREY, colours, keys, label, logarithmic, panels
from spgrow.comparison.pairs import gaps
from spgrow.comparison.pool import ERROR_WORDS, Pool
from spgrow.comparison.wording import number

_MOST_MARKS = 40


def ratios(pool: Pool) -> Figure | None:
    """Each dataset's error ratio: with its interval where they are few, else as a distribution."""
    others = [model for model in pool.models if model != pool.reference]
    found = {model: gaps(pool, (model, pool.reference), "neurons") for model in others}
    found = {model: each for model, each in found.items() if each[0]}
    order: dict[str, None] = {}
    for names, each in found.values():
        order |= {names[at]: None for at in np.argsort(each.mean)}
    if len(order) < 2:
        return None
    colour, few = colours(pool), len(order) * len(found) <= _MOST_MARKS
    figure, (panel,) = panels(
        1,
        keys(colour, [*found, pool.reference]),
        size=(5.2, max(1.0, len(order) * (0.14 + 0.1 * len(found))) if few else 2.8),
        left=0.4 + 0.075 * max(len(label(name)) for name in order) if few else 0.75,
    )
    rows = {name: row for row, name in enumerate(order)}
    for at, (model, (names, each)) in enumerate(found.items()):
        if few:
            y = np.array([rows[name] for name in names]) + (at + 0.5) / len(found) * 0.7 - 0.35
            panel.hlines(y, *np.exp(np.clip(each.intervals(), -60, 60)), color=colour[model])
            panel.plot(np.exp(each.mean), y, "o", color=colour[model], markersize=4.5)
        else:
            panel.ecdf(np.exp(each.mean), color=colour[model], linewidth=1.8)
    if few:
        panel.set_yticks(range(len(order)), [label(name) for name in order])
        panel.set_ylim(len(order) - 0.5, -0.5)
    else:
        panel.set_ylabel("share of datasets at or below")
    panel.axvline(1, color=colour[pool.reference], linewidth=1.2)
    reference = label(pool.reference)
    panel.set_xlabel(f"{ERROR_WORDS[pool.error]} MSE / MSE of {reference} (left of 1: better)")
    means = np.concatenate([each.mean for _, each in found.values()])
    low, high = np.quantile(means, [0, 1] if few else [0.005, 0.995])
    pad = max(0.25 * (max(high, 0) - min(low, 0)), 0.1) if few else 0.05
    logarithmic(panel, "x", (np.exp(min(low, 0) - pad), np.exp(max(high, 0) + pad)))
    return figure


def ranks(pool: Pool, finding: Finding) -> Figure | None:
    """The critical-difference diagram."""
    if finding.critical_difference is None:
        return None
    rank = {s.model: s.mean_rank for s in finding.standings if s.mean_rank is not None}
    models = sorted(rank, key=rank.__getitem__)
    groups, colour = cliques(models, finding), colours(pool)
    count, half = len(models), (len(models) + 1) // 2
    depth = 0.6 * len(groups) + half + 0.5
    figure, (panel,) = panels(1, {}, size=(7.5, 0.22 * (depth + 2.5)), left=0.25)
    panel.set_position((0.25, 0.04, 0.5, 0.92))
    panel.set(xlim=(1, count), ylim=(depth, -3))
    panel.set_axis_off()

    def line(x: list[float], y: list[float], color: str = "black", width: float = 1) -> None:
        panel.plot(x, y, color=color, linewidth=width, clip_on=False, solid_capstyle="round")

    line([1, count], [0, 0])
    for tick in range(1, count + 1):
        line([tick, tick], [0, -0.25])
        panel.text(tick, -0.4, str(tick), ha="center", va="bottom")
    line([1, 1 + finding.critical_difference], [-1.8, -1.8], GREY, 2)
    ruler = f"critical difference (Nemenyi): {number(finding.critical_difference)}"
    panel.text(1, -2.1, ruler, va="bottom", color=GREY)
    for at, model in enumerate(models):
        left = at < half
        x, y = 1 if left else count, 0.6 * len(groups) + 1 + (at if left else count - 1 - at)
        line([rank[model], rank[model], x], [0, y, y], colour[model], 1.4)
        text = f"  {label(model, 20)} ({rank[model]:.2f})  "
        panel.text(x, y, text, ha="right" if left else "left", va="center")
    for at, group in enumerate(groups):
        line([rank[group[0]], rank[group[-1]]], [0.6 * (at + 1)] * 2, width=3.5)
    return figure


def cliques(models: list[str], finding: Finding) -> list[list[str]]:
    """The longest runs of `models` within which the verdict's own test separates no pair."""
    apart = [{c.model, c.against} for c in finding.comparisons if c.cost == "neurons" and c.better]
    groups, reached = [], 0
    for start in range(len(models)):
        end = max(
            end
            for end in range(start + 1, len(models) + 1)
            if not any(set(pair) in apart for pair in combinations(models[start:end], 2))
        )
        if end > max(reached, start + 1):
            groups.append(models[start:end])
            reached = end
    return groups
