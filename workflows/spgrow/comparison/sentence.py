"""A finding in one sentence."""

from spgrow.comparison.evidence import Comparison, Finding
from spgrow.comparison.inference import SUITE
from spgrow.comparison.pool import Pool
from spgrow.comparison.scaling import NAIVE
from spgrow.comparison.wording import at, count, interval, ratio, says_nothing

_NARROW = 2  # percent


def sentence(pool: Pool, finding: Finding) -> str:
    """The contest with the reference, then how the best model stands to the best baseline."""
    stated = finding.headline
    if stated is None:
        failed = sum(each.failed_searches for each in finding.standings)
        if failed:
            return f"No verdict: {count(failed, 'search', 'searches')} failed and none succeeded."
        return "No verdict: no search has finished."
    if not finding.beats_naive:
        return _nothing_learnt(pool, finding, stated)
    if not finding.comparisons:
        missing = "no second model" if len(pool.models) == 1 else "no split that two models share"
        return (
            f"There is {missing}: {stated.model} {_stands_to(stated)}, "
            f"with {_multiple(stated)} its {pool.measure}{_interval(stated)}."
        )
    contest = _contest(pool, stated, every_rival=len(finding.deciding) > 1)
    if (baseline := finding.against_baseline) is None:
        return f"{contest}."
    return f"{contest}; {baseline.model} {_stands_to(baseline)}."


def noun(pool: Pool) -> str:
    """What the models of the pool can all be called."""
    return "network" if all(pool.neurons.values()) else "model"


def _contest(pool: Pool, each: Comparison, every_rival: bool) -> str:
    model, against = each.model, each.against
    terms = at(each.cost) + _scope(each)
    multiple, spread = _multiple(each), _interval(each)
    beats = "narrowly beats" if each.equal_within and each.equal_within <= _NARROW else "beats"
    if each.better == model:
        return f"{model} {beats} {against} {terms}, with {multiple} its {pool.measure}{spread}"
    if each.better and every_rival:
        figure = f"the closest, {model}, has {multiple} its {pool.measure}{spread} {at(each.cost)}"
        return f"{against} beats every other {noun(pool)}{_scope(each)}: {figure}"
    if each.better:
        figure = f"{model} has {multiple} its {pool.measure}{spread}"
        return f"{against} {beats} {model} {terms}: {figure}"
    figure = f"{model} has {multiple} the {pool.measure} of {against}{spread}"
    if each.equal_within:
        return f"{model} and {against} are equal within {each.equal_within}% {terms}: {figure}"
    return f"Inconclusive {terms}: {figure}"


def _nothing_learnt(pool: Pool, finding: Finding, best: Comparison) -> str:
    # A gain of a few percent may be real, and only short of evidence.
    beats = "clearly beats" if best.ratio < 0.95 else "beats"
    models = pool.models
    if len(models) == 1:
        outcome = ""
    elif len(models) == 2:
        outcome = f", so neither {models[0]} nor {models[1]} wins"
    else:
        outcome = f", so neither {finding.reference} nor any other wins"
    figure = f"{best.model} has {_multiple(best)} its {pool.measure}{_interval(best)}"
    text = f"No {noun(pool)} {beats} the {NAIVE} baseline{outcome}: {figure}"
    baseline = finding.against_baseline
    if baseline and baseline.against != NAIVE and baseline.better == baseline.against:
        text += f", and {_stands_to(baseline)}"
    return f"{text}."


def _stands_to(each: Comparison) -> str:
    """What the model does to the best baseline."""
    if each.better == each.model:
        verb = "beats"
    elif each.better:
        verb = "loses to"
    elif each.equal_within:
        verb = f"is within {each.equal_within}% of"
    elif each.ratio < 1:
        verb = "is not clearly ahead of"
    else:
        verb = "does not beat"
    return f"{verb} the best baseline, {each.against}"


def _scope(each: Comparison) -> str:
    """Fewer datasets than a suite are no sample: the claim is about them alone."""
    if each.datasets == 1:
        return ""
    if each.datasets < SUITE:
        return f" on these {each.datasets} datasets"
    return f" across {each.datasets:,} datasets"


def _multiple(each: Comparison) -> str:
    typically = "typically " if each.datasets > 1 else ""
    return f"{typically}{ratio(each.ratio)} times"


def _interval(each: Comparison) -> str:
    if each.low is None or each.high is None:
        return ""
    if says_nothing(each.low, each.high) and each.datasets < SUITE:
        return " (too few results to bound it)"
    return f" (95% interval {interval(each.low, each.high)})"
