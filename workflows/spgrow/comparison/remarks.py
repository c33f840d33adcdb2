"""What goes beneath the sentence: its evidence, and notes on what to bear in mind."""

from collections.abc import Iterator, Sequence

from spgrow.comparison.evidence import Comparison, Finding
from spgrow.comparison.inference import SUITE
from spgrow.comparison.pool import TUNED, Pool
from spgrow.comparison.sentence import noun
from spgrow.comparison.wording import at, count, interval, listed, number, ratio

_MOST_NAMED = 3
_BRIEF_SECONDS = 0.1


def evidence(pool: Pool, finding: Finding) -> list[str]:
    if (stated := finding.headline) is None:
        return []
    lines = [*_record(stated), *_baseline(pool, finding, stated)]
    if finding.beats_naive and finding.comparisons:
        lines += [*_other_costs(finding, stated), *_other_models(finding, stated)]
        lines += _what_would_help(pool, stated)
    return lines


def other_winners(overall: Finding, suites: Sequence[Finding]) -> list[str]:
    return [
        f"{suite.winner} wins on the suite {suite.name}."
        for suite in suites
        if suite.winner not in (None, overall.winner)
    ]


def notes(every: Sequence[Pool], overall: Finding) -> list[str]:
    return [*_left_out(every), *_failures(overall), *_terms(every[0], overall)]


def _figure(each: Comparison) -> str:
    spread = "" if each.low is None else f" ({interval(each.low, each.high)})"
    return f"{ratio(each.ratio)}{spread}"


def _record(each: Comparison) -> Iterator[str]:
    if each.datasets == 1:
        return
    yield (
        f"Against {each.against}, {each.model} wins on {each.wins:,} of {each.datasets:,} datasets,"
        f" ties on {each.ties:,} and loses on {each.losses:,}."
    )
    mean = f"The geometric mean of the ratios is {ratio(each.geometric_mean)}"
    if each.drivers:
        mean += f", and {ratio(each.without_drivers)} without {listed(each.drivers)}"
    yield f"{mean}."


def _baseline(pool: Pool, finding: Finding, stated: Comparison) -> Iterator[str]:
    if (each := finding.against_baseline) and each != stated:
        yield f"Against the {each.against} baseline, {each.model}'s ratio is {_figure(each)}."
    if (lost := finding.datasets_lost_to_baselines) and finding.datasets > 1:
        yield (
            f"On {lost:,} of {finding.datasets:,} datasets,"
            f" no {noun(pool)} is ahead of the best baseline there."
        )


def _other_costs(finding: Finding, stated: Comparison) -> Iterator[str]:
    """Only where another budget tells another story: the table has them all."""
    for each in finding.comparisons:
        if each.model == stated.model and each.better != stated.better:
            result = f"{each.better} is better" if each.better else "neither is clearly better"
            yield f"{at(each.cost).capitalize()}, {result}: the ratio is {_figure(each)}."


def _other_models(finding: Finding, stated: Comparison) -> Iterator[str]:
    deciding = finding.deciding
    if also := [each.model for each in deciding if each.better == each.model != stated.model]:
        yield f"{finding.reference} also loses to {listed(also)}."
    if (each := finding.runner_up) and each.better != each.model:
        yield f"{each.model} is not clearly ahead of {each.against}: the ratio is {_figure(each)}."


def _what_would_help(pool: Pool, each: Comparison) -> Iterator[str]:
    replicates = f"{pool.replicate}s"
    if each.low is None:
        yield f"An interval needs more {replicates}."
    elif each.better or each.equal_within or each.datasets >= SUITE:
        return
    elif each.wins and each.losses:
        yield f"The datasets disagree: look at each, or run a suite of {SUITE} or more."
    else:
        yield f"More {replicates}, or a suite of {SUITE} datasets or more, may narrow the interval."


def _left_out(every: Sequence[Pool]) -> Iterator[str]:
    if len(every) > 1:
        first = every[0]
        yield (
            "Studies of different tasks, goals or budgets are not pooled. The verdict rests on"
            f" {listed(each.name for each in first.studies)} ({first.measure}, {at(first.budget)});"
            " the others are among the suites."
        )
    if repeats := [f"{name} repeats {kept}" for p in every for name, kept in p.repeats.items()]:
        if len(repeats) > _MOST_NAMED:
            repeats[_MOST_NAMED:] = [f"{len(repeats) - _MOST_NAMED:,} more repeat others"]
        yield f"A dataset counts once: {listed(repeats)}."
    if skipped := sum(len(study.skipped) for pool in every for study in pool.studies):
        yield f"Skipped before training: {count(skipped, 'dataset')}, listed in the report."


def _failures(finding: Finding) -> Iterator[str]:
    for each in finding.standings:
        if each.failed_searches:
            searches = count(each.failed_searches, "search", "searches")
            yield f"{each.model} failed in {searches}, which its comparisons leave out."
        if each.failed_trials:
            yield f"{each.model}: {each.failed_trials:,} of {count(each.trials, 'trial')} failed."


def _terms(pool: Pool, finding: Finding) -> Iterator[str]:
    """How far the models were compared on equal terms, and what the figures cannot show."""
    deciding, reference = finding.deciding, finding.reference
    capped = [each.model for each in finding.standings if (each.capped or 0) > 0.5]
    if capped and pool.goal != "fit":  # a fit always gains from the last of its budget
        yield (
            f"Most winners of {listed(capped)} end at the largest size allowed:"
            " a larger budget may change the verdict."
        )
    if tuned := [each.model for each in deciding if each.cost == TUNED]:
        yield f"Compared with {reference} as tuned, not at an equal size: {listed(tuned)}."
    sized = [each.model for each in deciding if each.cost != TUNED]
    timed = [model for model in sized if "seconds" in pool.shared_costs(model, reference)]
    untimed = timed and not any(each.cost == "seconds" for each in finding.comparisons)
    seconds = [each.costs.get("seconds", 0) for each in finding.standings if not each.baseline]
    if untimed and min(seconds) < _BRIEF_SECONDS:  # else an older store has no trials' times
        yield "Training times are too short to compare."
    if len(pool.labels) > 2 and deciding:
        yield (
            f"The intervals against {reference} hold together at 95%:"
            f" each has {number(100 * deciding[0].confidence)}%."
        )
    if len({each.datasets for each in finding.standings if not each.baseline} - {0}) > 1:
        yield "The models' means cover different datasets. Their ratios use common ones."
    if pool.goal == "fit":
        yield f"Training error says how well a {noun(pool)} fits, not how well it predicts."
