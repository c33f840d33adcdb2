"""The evidence in plain words."""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist

from spgrow.comparison.evidence import COST_WORDS, Bounds, Comparison, Cost, Finding, Reach
from spgrow.comparison.inference import ALPHA, TIE, datasets_needed
from spgrow.comparison.pool import ERROR_WORDS, Pool


def number(value: float | None) -> str:
    """Three significant digits; whole numbers in full."""
    if value is None:
        return "-"
    if 100 <= abs(value) < 1e9 or (value % 1 == 0 and abs(value) < 100):
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".")


def printable(text: str) -> str:
    """`text` on one line, without control characters: a terminal would obey them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listed(words: Iterable[str], last: str = "and") -> str:
    *rest, final = words
    return f"{', '.join(rest)} {last} {final}" if rest else final


def bounded(value: Bounds | None) -> str:
    if value is None:
        return "-"
    if value.at_most is None:
        return f"{number(value.at_least)} or more" if value.at_least else "unknown"
    if not value.at_least:
        return f"{number(value.at_most)} or less"
    if value.at_least == value.at_most:
        return number(value.at_least)
    return f"{number(value.at_least)} to {number(value.at_most)}"


def interval(low: float | None, high: float | None) -> str:
    return "-" if low is None or high is None else f"{number(low)} to {number(high)}"


def times(reach: Reach) -> str:
    """Such as '3.10 times the neurons (95% interval 2.50 to 4)'."""
    ratio, limits = bounded(reach.ratio), reach.interval and bounded(reach.interval)
    spread = f" (95% interval {limits})" if limits and limits != ratio else ""
    if ratio == "unknown":
        return f"an unknown multiple of the {reach.cost}"
    for after, before in ((" or more", "at least"), (" or less", "at most")):
        if ratio.endswith(after):
            ratio = f"{before} {ratio.removesuffix(after)}"
    if ratio == "1":
        return f"the same number of {reach.cost}{spread}"
    return f"{ratio} times the {reach.cost}{spread}"


def sentence(finding: Finding) -> str:
    """One sentence. Baselines that the networks do not beat come first."""
    if finding.leader is None:
        failed = sum(each.failed_searches for each in finding.standings)
        cause = f"{count(failed, 'search', 'searches')} failed and none succeeded"
        return f"No verdict: {cause if failed else 'no search has finished'}."
    error = f" in {ERROR_WORDS[finding.error]} error"
    lost, clauses = finding.datasets_lost_to_baselines, []
    somewhere = f"no network beats the best baseline on {lost:,} of {finding.datasets:,} datasets"
    if finding.unbeaten_baselines:
        clauses.append(f"No network beats the {listed(finding.unbeaten_baselines, 'or')} baseline")
    elif 2 * lost > finding.datasets:
        clauses.append(somewhere.capitalize())
    leads = bool(clauses)
    if leads:
        clauses[0] += error
    contest = _contest(finding, "" if leads else error)
    between = "it is " * contest.startswith("inconclusive") * (finding.winner is None)
    clauses.append(f"among the networks {between}{contest}" if leads else contest)
    if lost and not leads:
        clauses.append(somewhere)
    clauses += [
        f"{each.model} failed in {count(each.failed_searches, 'search', 'searches')}, left out"
        for each in finding.standings
        if each.failed_searches
    ]
    text = "; ".join(clauses) + "."
    # A label keeps its own letter case at the start of the sentence.
    return text if finding.winner and not leads else text[0].upper() + text[1:]


def headline(overall: Finding, suites: Sequence[Finding], finished: bool) -> str:
    """The overall sentence, with what a reader of that alone would otherwise miss."""
    clauses = [overall.sentence.removesuffix(".")]
    clauses += [
        f"{suite.winner} wins on the suite {suite.name}"
        for suite in suites
        if suite.goal == overall.goal and suite.winner not in (None, overall.winner)
    ]
    if not finished:
        clauses.append("the study is unfinished, so this may change")
    return "; ".join(clauses) + "."


def rivals(finding: Finding, cost: Cost) -> list[Comparison]:
    """The leader against each other model, the closest first."""
    if (leader := finding.leader) is None:
        return []
    own = [c for c in finding.comparisons if c.cost == cost and leader in (c.model, c.against)]
    return sorted((each.seen_from(leader) for each in own), key=lambda each: -each.ratio)


def notes(every: Sequence[Pool], overall: Finding) -> list[str]:
    found = []
    for pool in every:
        asked = sum(study.datasets.height for study in pool.studies)
        if repeats := asked - pool.datasets.height:
            found.append(
                f"Left out: {count(repeats, 'repeat')} of a dataset in a later study. A repeat "
                "adds only models that the first study lacks, and only on the same splits and cap."
            )
    if skipped := sum(len(study.skipped) for pool in every for study in pool.studies):
        found.append(f"Skipped before training: {count(skipped, 'dataset')}, listed in the report.")
    found += [
        f"{each.model}: {each.failed_trials:,} of {count(each.trials, 'trial')} failed."
        for each in overall.standings
        if each.failed_trials
    ]
    ahead = [c for c in overall.baselines if c.model == overall.leader and math.log(c.ratio) < -TIE]
    if unsure := [each.against for each in ahead if each.better != overall.leader]:
        baselines = f"the {listed(unsure, 'or')} baseline"
        found.append(f"The lead of {overall.leader} over {baselines} is not significant.")
    if len({each.datasets for each in overall.standings if not each.baseline} - {0}) > 1:
        found.append("The models' means cover different datasets. Their ratios use common ones.")
    if not overall.equal_caps:
        found.append("The models differ in max_neurons: for 'equal neurons' read 'their own caps'.")
    if overall.goal == "fit":
        found.append("Training error says how well a network fits, not how well it predicts.")
    return found


def _contest(finding: Finding, error: str) -> str:
    """`error` is such as " in training error", or empty where the sentence has said it."""
    others, leader = rivals(finding, "neurons"), finding.leader
    if not others:
        ratios = [f"{number(c.ratio)} times the {c.against} MSE" for c in finding.baselines]
        alone = sum(not each.baseline and each.datasets > 0 for each in finding.standings) == 1
        if alone:
            return f"there is no second model to compare{error}: {leader} has {listed(ratios)}"
        return f"inconclusive{error}: no two models have results on the same split"
    if finding.winner:
        closest = others[0]
        whom = closest.against if len(others) == 1 else f"all {len(others)} other models"
        ratio = _ratio(closest) + ", the closest" * (len(others) > 1)
        figures = f"with {ratio} ({_support(closest)})"
        return f"{leader} beats {whom}{error}{_scope(closest)}, {figures},{_costs(finding)}"
    undecided = [each for each in others if each.better != leader]
    if not undecided:
        return f"inconclusive{error}: {leader} has no split in common with some models"
    closest = undecided[0]
    text = f"inconclusive{error}{_scope(closest)}: {leader} has {_ratio(closest)}"
    text += f" ({support})" if (support := _support(closest)) else ""
    if beaten := [each.against for each in others if each.better == leader]:
        text += f", though it beats {listed(beaten)}"
    for cost in ("parameters", "seconds"):
        text += "".join(
            f", and at equal {COST_WORDS[cost]} {each.better} is better"
            for each in rivals(finding, cost)
            if each.against == closest.against and each.better
        )
    return f"{text}; {_advice(finding, closest)}"


def _scope(each: Comparison) -> str:
    if each.datasets == 1:
        return ""
    if each.test == "wilcoxon" or each.better is None:
        return f" across {each.datasets:,} datasets"
    return " on both datasets" if each.datasets == 2 else f" on each of {each.datasets} datasets"


def _ratio(each: Comparison) -> str:
    return f"{number(each.ratio)} times the MSE of {each.against}"


def _support(each: Comparison) -> str:
    parts = []
    if each.low is not None and each.high is not None:
        parts.append(f"95% interval {interval(each.low, each.high)}")
    if each.datasets > 1:
        record = count(each.wins, "win"), count(each.ties, "tie")
        parts.append(", ".join([*record, count(each.losses, "loss", "losses")]))
    if parts and each.better is None:  # the interval alone may look decisive
        parts.append(f"p = {each.p_holm:.2g}")
    return "; ".join(parts)


def _costs(finding: Finding) -> str:
    """Whether the win at equal neurons holds at the other two costs."""
    groups: dict[str, list[str]] = {"also": [], "not clearly": [], "loses": []}
    for cost in ("parameters", "seconds"):
        outcomes = {each.better for each in rivals(finding, cost)}
        key = "also" if outcomes == {finding.winner} else "not clearly"
        groups["loses" if outcomes - {finding.winner, None} else key].append(COST_WORDS[cost])
    equal = ["neurons"] * finding.equal_caps + groups.pop("also")
    held = ["at their own caps on neurons"] * (not finding.equal_caps)
    held += [f"at equal {listed(equal)}"] if equal else []
    failed = [f"{key} at equal {listed(costs, 'or')}" for key, costs in groups.items() if costs]
    return f" {listed(held)}" + (f", but {listed(failed)}" if failed else "")


def _advice(finding: Finding, each: Comparison) -> str:
    """What would settle an undecided comparison."""
    replicates = "seeds and trials" if finding.goal == "fit" else "splits"
    if each.low is None or each.high is None:
        return f"a test needs more {'seeds' if finding.goal == 'fit' else 'splits'}"
    narrow = max(-math.log(each.low), math.log(each.high)) < 2 * TIE
    if narrow or each.p_holm <= ALPHA:  # significant, so it is the size of the gap that falls short
        return "they are equal in practice"
    pairs = sum(c.cost == "neurons" for c in finding.comparisons)
    if each.test == "wilcoxon":
        # The test's z grows with the square root of the number of datasets. Aim at 80% power.
        z = NormalDist().inv_cdf
        wanted, found = z(1 - ALPHA / 2 / pairs) + z(0.8), z(1 - max(each.p, 1e-12) / 2)
        if wanted / 4 < found < wanted:
            enough = float(f"{each.datasets * (wanted / found) ** 2:.2g}")
            return f"about {enough:,.0f} datasets might settle it"
        return "the gap varies too much between datasets, so look at each, or add many more"
    needed = datasets_needed(pairs)
    suite = f"a suite of at least {needed} datasets"
    if each.wins and each.losses:
        return f"the datasets disagree, so look at each, or run {suite}"
    return f"more {replicates} would help, or {suite}"
