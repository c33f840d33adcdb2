"""The tables that restate the verdict's own figures."""

from collections.abc import Iterable, Sequence

from spgrow.comparison import wording
from spgrow.comparison.evidence import Bounds, Comparison, Finding, Verdict
from spgrow.comparison.pool import ERROR_WORDS, Pool
from spgrow.report.tables.scores import metric_words
from spgrow.report.tables.sheet import Cell, Phrase, Ratio, Sheet

_GAP = ("ratio", "low", "high", "wins", "ties", "losses", "p", "better")


def finding_sheets(pool: Pool, verdict: Verdict) -> list[Sheet]:
    overall = verdict.overall
    return [
        _models(pool, overall),
        _comparisons(pool, overall.comparisons),
        _baselines(pool, overall.baselines),
        _suites(verdict.suites),
        _suite_errors(verdict.suites),
        _reach(overall),
        _budgets(overall),
        Sheet(
            "paper",
            "Ratios are ReLU's median need over SP's. The outcome rests on the 95% interval.",
            ["series", "the paper's claim", "our result", "outcome"],
            [[each.dataset, each.claim, each.result, each.outcome] for each in verdict.paper],
        ),
    ]


def confidence(comparison: Comparison) -> str:
    return f"{100 * comparison.confidence:.3g}%"


def _models(pool: Pool, finding: Finding) -> Sheet:
    standings, loss = finding.standings, finding.loss_name
    metrics = list(dict.fromkeys(name for each in standings for name in each.metrics))
    costs = list(dict.fromkeys(name for each in standings for name in each.costs))
    errors = [f"{ERROR_WORDS[error]} {loss} / naive" for error in pool.errors]
    return Sheet(
        "models",
        "Errors are geometric means over datasets, on which the naive baseline scores 1. Sizes and"
        " CPU seconds are medians, of the networks that were scored.",
        ["model", *errors, *map(metric_words, metrics), "mean rank", *costs, "datasets"],
        [
            [
                each.model,
                *(getattr(each, error) for error in pool.errors),
                *map(each.metrics.get, metrics),
                each.mean_rank,
                *map(each.costs.get, costs),
                each.datasets,
            ]
            for each in standings
        ],
    )


def _gap(each: Comparison) -> list[Cell]:
    ratios = [
        None if value is None else Ratio(value) for value in (each.ratio, each.low, each.high)
    ]
    return [*ratios, each.wins, each.ties, each.losses, each.p, wording.outcome(each)]


def _explained(pool: Pool, comparisons: Sequence[Comparison]) -> str:
    level = f" {confidence(comparisons[0])}" if comparisons else ""
    return (
        f"The first model's {pool.measure} over the second's, as is typical of the datasets, with"
        f" its{level} interval: below 1 favours the first. A dataset within 1% is a tie."
    )


def _comparisons(pool: Pool, comparisons: Sequence[Comparison]) -> Sheet:
    return Sheet(
        "comparisons",
        _explained(pool, comparisons),
        ["model", "against", "budget", *_GAP, "geometric mean"],
        [
            [each.model, each.against, budget(each.cost), *_gap(each), Ratio(each.geometric_mean)]
            for each in comparisons
        ],
        keys=3,
    )


def budget(cost: str) -> str:
    """Such as "equal parameters"."""
    return wording.at(cost).removeprefix("at ")


def _baselines(pool: Pool, comparisons: Sequence[Comparison]) -> Sheet:
    rows = [[each.model, each.against, *_gap(each)] for each in comparisons]
    columns = ["model", "against", *_GAP]
    return Sheet("baselines", _explained(pool, comparisons), columns, rows, keys=2)


def _suites(suites: Iterable[Finding]) -> Sheet:
    return Sheet(
        "suites",
        "Each model against the reference in each suite, at the budget that decides.",
        ["suite", "model", "against", "datasets", *_GAP],
        [
            [suite.name, each.model, each.against, each.datasets, *_gap(each)]
            for suite in suites
            for each in suite.deciding
        ],
        keys=2,
    )


def _suite_errors(suites: Sequence[Finding]) -> Sheet:
    errors = [{each.model: getattr(each, s.error) for each in s.standings} for s in suites]
    models = dict.fromkeys(model for suite in errors for model in suite)
    return Sheet(
        "suite-errors",
        "The error that each suite is judged by, over the naive one: a geometric mean of datasets.",
        ["model", *(suite.name for suite in suites)],
        [[model, *(suite.get(model) for suite in errors)] for model in models],
    )


def _bounded(bounds: Bounds | None) -> Phrase | None:
    if bounds is None:
        return None
    return Phrase(wording.bounded(bounds), bounds.at_least or bounds.at_most)


def _reach(finding: Finding) -> Sheet:
    reference = finding.reference
    return Sheet(
        "reach",
        "The size at which each model first reaches an error. The ratio is the need of"
        f" {reference} over the model's: above 1 favours the model. A run that never gets there"
        " counts as needing more than it was given, which may leave only a bound.",
        [
            *("dataset", "model", "error", "size in", "level / naive", "needs"),
            *(f"{reference} needs", "ratio", "95% interval", "never", f"{reference} never"),
        ],
        [
            [
                each.dataset or "all",
                *(each.model, ERROR_WORDS[each.error], each.cost, each.level),
                *map(_bounded, (each.needs, each.against_needs, each.ratio, each.interval)),
                Phrase(f"{each.never:,} of {each.runs:,}", each.never),
                Phrase(f"{each.against_never:,} of {each.against_runs:,}", each.against_never),
            ]
            for each in finding.reach
        ],
        keys=4,
    )


def _budgets(finding: Finding) -> Sheet:
    return Sheet(
        "budgets",
        "What each model's searches were given, how much of it failed, and the share of its"
        " winners that end at the largest size allowed.",
        ["model", "trials", "pruned", "failed", "failed searches", "seconds", "share at the cap"],
        [
            [
                *(each.model, each.trials, each.pruned_trials, each.failed_trials),
                *(each.failed_searches, each.search_seconds, each.capped),
            ]
            for each in finding.standings
            if not each.baseline
        ],
    )
