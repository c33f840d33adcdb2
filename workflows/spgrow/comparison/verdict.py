"""The verdict: which model wins, on what evidence, and at what cost."""

import math
from collections.abc import Sequence
from itertools import combinations

from spgrow.comparison import paper, wording
from spgrow.comparison.evidence import Comparison, Finding, Verdict
from spgrow.comparison.inference import TIE, critical_difference
from spgrow.comparison.pairs import compare
from spgrow.comparison.pool import ERROR_WORDS, Pool
from spgrow.comparison.reach import reach
from spgrow.comparison.standings import by_dataset, lost_to_baselines, ranked, standings
from spgrow.errors import InputError


def weigh(every: Sequence[Pool]) -> Verdict:
    """The verdict rests on the first pool. The others appear suite by suite."""
    if not every:
        raise InputError("There is no study to compare.")
    results = [study for pool in every for study in pool.studies]
    overall = find("all datasets", every[0])
    suites = []
    for pool in every:
        suffix = f", {ERROR_WORDS[pool.error]} error" if len(every) > 1 else ""
        if len(every) > 1 or pool.datasets["suite"].n_unique() > 1:
            suites += [find(name + suffix, part) for name, part in pool.suites().items()]
    errors: dict[str, dict[str, float]] = {}
    for dataset, model, error in by_dataset(every[0])["dataset", "model", overall.error].rows():
        errors.setdefault(dataset, {})[model] = error
    finished = all(study.finished for study in results)
    return Verdict(
        winner=overall.winner,
        sentence=wording.headline(overall, suites, finished),
        studies=[study.name for study in results],
        finished=finished,
        overall=overall,
        suites=suites,
        errors=errors,
        paper=[claim for pool in every for claim in paper.claims(pool)],
        notes=wording.notes(every, overall),
    )


def decide(pool: Pool) -> tuple[str | None, str | None, list[Comparison]]:
    """The winner, the leader, and the comparisons at equal neurons. No timing enters into them."""
    models = _in_order(pool)
    comparisons = compare(pool, list(combinations(models, 2)), "neurons")
    leader = max(models, key=lambda model: _lead(model, comparisons), default=None)
    beaten = sum(each.better == leader for each in comparisons)
    return leader if beaten == len(models) - 1 > 0 else None, leader, comparisons


def find(name: str, pool: Pool) -> Finding:
    """What the datasets of `pool` show."""
    errors, models = by_dataset(pool), _in_order(pool)
    winner, leader, comparisons = decide(pool)
    shown = [pair for pair in combinations(models, 2) if {leader, pool.reference} & set(pair)]
    comparisons += compare(pool, shown, "parameters") + compare(pool, shown, "seconds")
    baselines = [
        each
        for baseline in pool.baselines
        for each in compare(pool, [(model, baseline) for model in models], "neurons")
    ]
    complete = ranked(pool, errors)["dataset"].n_unique()
    finding = Finding(
        name=name,
        goal=pool.goal,
        error=pool.error,
        datasets=errors.filter(errors["model"].is_in(models))["dataset"].n_unique(),
        winner=winner,
        sentence="",
        reference=pool.reference,
        equal_caps=pool.sources.n_unique(["dataset", "max_neurons"]) == pool.datasets.height,
        leader=leader,
        unbeaten_baselines=_unbeaten(baselines),
        datasets_lost_to_baselines=lost_to_baselines(pool, errors),
        standings=standings(pool, errors),
        comparisons=comparisons,
        baselines=baselines,
        reach=[
            each
            for model in models[:-1]
            for error in pool.errors
            for each in reach(pool, (model, pool.reference), error)
        ],
        critical_difference=(
            critical_difference(len(models), complete) if len(models) > 2 and complete > 1 else None
        ),
    )
    return finding.model_copy(update={"sentence": wording.sentence(finding)})


def _in_order(pool: Pool) -> list[str]:
    """ReLU comes last, so that it is under the line of every ratio that it is in."""
    return sorted(pool.models, key=lambda model: model == pool.reference)


def _lead(model: str, comparisons: Sequence[Comparison]) -> tuple[int, float]:
    """How many models `model` is ahead of, and by how much in all."""
    ratios = [c.seen_from(model).ratio for c in comparisons if model in (c.model, c.against)]
    return sum(ratio < 1 for ratio in ratios), -sum(map(math.log, ratios))


def _unbeaten(baselines: Sequence[Comparison]) -> list[str]:
    """The baselines that no model is ahead of, among those that most of the datasets have."""
    most = max((each.datasets for each in baselines), default=0)
    common = dict.fromkeys(each.against for each in baselines if 2 * each.datasets > most)
    beaten = {each.against for each in baselines if math.log(each.ratio) < -TIE}
    return [baseline for baseline in common if baseline not in beaten]
