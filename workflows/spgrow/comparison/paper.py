"""The claims of the paper that introduced the SP neuron, each beside what a study found."""

import math

import polars as pl

from spgrow.comparison.evidence import Claim, Reach
from spgrow.comparison.pairs import Pair
from spgrow.comparison.pool import ERROR_WORDS, Pool
from spgrow.comparison.reach import reach
from spgrow.comparison.wording import bounded, number, times

EXCHANGE_RATE, BONDS = "usd-eur", "bond-yield"

# The paper's naive and target MSE. The public series do not give its units, so levels are shares.
_ERRORS = {EXCHANGE_RATE: (0.0716, 0.05), BONDS: (2.9157, 1.5)}
_THREEFOLD_FROM = 0.065


def pair(pool: Pool) -> Pair | None:
    sp, relu = pool.model_of("sp"), pool.model_of("relu")
    return (sp, relu) if sp and relu and pool.shared_costs(sp, relu) else None


def series(pool: Pool) -> dict[str, str]:
    """The pool's name for each of the paper's series on which both neurons have results."""
    if (models := pair(pool)) is None:
        return {}
    candidates = pool.sources.filter(pl.col("own_dataset").is_in(list(_ERRORS))).join(
        pool.datasets.filter(suite="paper"), on="dataset", how="semi"
    )
    return {
        own: name
        for own, name in candidates.select("own_dataset", "dataset").iter_rows()
        if reach(pool.only([name]), models, pool.error)
    }


def levels(dataset: str) -> list[float]:
    """The shares of the naive MSE that the paper speaks of, the target last."""
    naive, target = _ERRORS[dataset]
    errors = [_THREEFOLD_FROM, target] if dataset == EXCHANGE_RATE else [target]
    return [round(error / naive, 3) for error in errors]


def claims(pool: Pool) -> list[Claim]:
    found = []
    for own, name in series(pool).items():
        found += [
            Claim(dataset=name, claim=claim, result=result, outcome=outcome)
            for claim, result, outcome in _claims(own, pool.only([name]))
        ]
    return found


def _claims(dataset: str, pool: Pool) -> list[tuple[str, str, str]]:
    models = pair(pool)
    assert models is not None
    naive = pool.scores.filter(model="naive").select(pl.mean(pool.column(pool.error))).item()
    stated = _ERRORS[dataset][0]
    same = math.isclose(naive, stated, rel_tol=0.01)
    rows = [
        (
            f"The naive forecast has an MSE of {stated}.",
            f"Its {ERROR_WORDS[pool.error]} MSE is {number(naive)}."
            + (
                ""
                if same
                else " The paper gives no units, so its levels are taken as shares of it."
            ),
            "supported" if same else "not reproduced",
        )
    ]
    measured = [reach(pool, models, pool.error, level) for level in levels(dataset)]
    for level, (neurons, parameters) in zip(levels(dataset), measured, strict=True):
        where = f"At {level} of the naive MSE"
        if dataset == EXCHANGE_RATE:
            claim, outcome = f"{where}, ReLU needs 3 times the neurons or more.", _judge(neurons, 3)
        else:
            claim, outcome = f"{where}, SP needs fewer neurons.", _judge(neurons, 1)
        rows.append((claim, _result(neurons, parameters), outcome))
    if dataset == EXCHANGE_RATE:
        early, late = (neurons for neurons, _ in measured)
        result = f"The ratio of neurons goes from {bounded(early.ratio)} to {bounded(late.ratio)}."
        rows.append(("The gap widens as the error falls.", result, _widens(early, late)))
    return rows


def _result(neurons: Reach, parameters: Reach) -> str:
    error = ERROR_WORDS[neurons.error]
    if neurons.never == neurons.runs and neurons.against_never == neurons.against_runs:
        return f"No run of either network gets there in {error} error."
    text = (
        f"In {error} error, ReLU needs {bounded(neurons.against_needs)} neurons and SP"
        f" {bounded(neurons.needs)}: {times(neurons)} and {times(parameters)}."
    )
    if neurons.never or neurons.against_never:
        text += (
            f" Runs that never get there: ReLU {neurons.against_never} of {neurons.against_runs},"
            f" SP {neurons.never} of {neurons.runs}."
        )
    return text


def _ends(neurons: Reach) -> tuple[float, float]:
    if neurons.interval is None:
        return 0.0, math.inf
    return neurons.interval.at_least, neurons.interval.at_most or math.inf


def _judge(neurons: Reach, factor: float) -> str:
    low, high = _ends(neurons)
    if low > 1 and low >= factor:
        return "supported"
    if high < factor:
        return "contradicted, though SP needs fewer" if low > 1 else "contradicted"
    return "compatible: SP needs fewer" if low > 1 else "undecided"


def _widens(early: Reach, late: Reach) -> str:
    (early_low, early_high), (late_low, late_high) = _ends(early), _ends(late)
    if late_low > early_high:
        return "supported"
    return "contradicted" if late_high < early_low else "undecided"
