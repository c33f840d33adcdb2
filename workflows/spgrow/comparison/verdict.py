"""The verdict: which model wins, on what evidence, and at what cost."""

from collections.abc import Iterable, Sequence

from spgrow.comparison import paper
from spgrow.comparison.evidence import Comparison, Finding, Verdict
from spgrow.comparison.pairs import compare
from spgrow.comparison.pool import Pool
from spgrow.comparison.reach import reach
from spgrow.comparison.remarks import evidence, notes, other_winners
from spgrow.comparison.scaling import NAIVE
from spgrow.comparison.sentence import sentence
from spgrow.comparison.standings import by_dataset, lost_to_baselines, standings
from spgrow.comparison.wording import at
from spgrow.errors import InputError

# A few splits can leave even a large gain over naive short of significance. A ratio below this
# is not called noise for that; the sentence then says that the lead over a baseline is unclear.
_PLAIN_GAIN = 0.8


def weigh(every: Sequence[Pool]) -> Verdict:
    """The verdict rests on the first pool. The others appear suite by suite."""
    if not every:
        raise InputError("There is no study to compare.")
    results = [study for pool in every for study in pool.studies]
    overall = find("all datasets", every[0])
    suites = []
    if len(every) > 1 or len(every[0].suites()) > 1:
        for pool in every:
            suffix = _what_sets_apart(pool, every)
            suites += [find(name + suffix, part) for name, part in pool.suites().items()]
    errors: dict[str, dict[str, float]] = {}
    for dataset, model, error in by_dataset(every[0])["dataset", "model", overall.error].rows():
        errors.setdefault(dataset, {})[model] = error
    finished = all(study.finished for study in results)
    stated = {"model", "against", "ratio", "low", "high"}
    return Verdict(
        winner=overall.winner,
        sentence=overall.sentence if finished else f"So far, unfinished: {overall.sentence}",
        **(overall.headline.model_dump(include=stated) if overall.headline else {}),
        evidence=[*overall.evidence, *other_winners(overall, suites)],
        notes=notes(every, overall),
        studies=[study.name for study in results],
        finished=finished,
        overall=overall,
        suites=suites,
        errors=errors,
        paper=[claim for pool in every for claim in paper.claims(pool)],
    )


def find(name: str, pool: Pool) -> Finding:
    """What the datasets of `pool` show. No timing enters into the winner."""
    reference, errors = pool.reference, by_dataset(pool)
    rivals = [model for model in pool.models if model != reference]
    planned = _known(compare(pool, model, reference) for model in rivals)
    further = _known(
        compare(pool, each.model, reference, cost)
        for each in planned
        for cost in pool.costs(each.model, reference)[1:]
    )
    baselines = _known(
        compare(pool, m, baseline) for baseline in pool.baselines for m in pool.models
    )
    against_naive = [each for each in baselines if each.against == NAIVE]
    beats_naive = any(map(_gains, against_naive))

    headline = min(planned, key=_promise, default=None)
    winner, leader = _winner_and_leader(headline, pool)
    if not beats_naive:
        winner, headline = None, min(against_naive, key=_promise, default=None)
        leader = headline.model if headline else None
    against_baseline = _best_baseline([each for each in baselines if each.model == leader])
    others = [model for model in rivals if model != leader] if winner != reference else []
    contested = _known(compare(pool, winner, model) for model in others) if winner else []

    finding = Finding(
        name=name,
        task=pool.task.name,
        loss_name=pool.task.loss_name,
        goal=pool.goal,
        error=pool.error,
        budget=pool.budget,
        datasets=errors.filter(errors["model"].is_in(pool.models))["dataset"].n_unique(),
        winner=winner,
        reference=reference,
        leader=leader,
        beats_naive=beats_naive,
        headline=headline or against_baseline,
        runner_up=max(contested, key=_promise, default=None),
        against_baseline=against_baseline,
        datasets_lost_to_baselines=lost_to_baselines(pool, errors),
        standings=standings(pool, errors),
        comparisons=planned + further,
        baselines=baselines,
        reach=[
            each
            for model in rivals
            for error in pool.errors
            for each in reach(pool, (model, reference), error)
        ],
    )
    words = {"sentence": sentence(pool, finding), "evidence": evidence(pool, finding)}
    return finding.model_copy(update=words)


def _known(comparisons: Iterable[Comparison | None]) -> list[Comparison]:
    return [each for each in comparisons if each]


def _gains(each: Comparison) -> bool:
    return each.better == each.model or each.ratio < _PLAIN_GAIN


def _promise(each: Comparison) -> tuple[int, float]:
    """Sorts a model's clear wins first and its clear losses last, each by their ratio."""
    return {each.model: 0, None: 1, each.against: 2}[each.better], each.ratio


def _winner_and_leader(best: Comparison | None, pool: Pool) -> tuple[str | None, str | None]:
    """From the reference's most promising rival. If even that one loses, they all do."""
    if best is None:
        return None, pool.reference if pool.models else None
    return best.better, best.model if best.ratio < 1 else best.against


def _best_baseline(comparisons: Sequence[Comparison]) -> Comparison | None:
    """The one that a model does worst against, among those that most of the datasets have.

    So to beat it is to beat them all, even where another's ratio is nearer to 1.
    """
    most = max((each.datasets for each in comparisons), default=0)
    common = [each for each in comparisons if 2 * each.datasets > most]
    return max(common, key=_promise, default=None)


def _what_sets_apart(pool: Pool, every: Sequence[Pool]) -> str:
    """Such as ", training MSE": what follows a suite's name where pools differ."""
    suffix = ""
    if any(other.measure != pool.measure for other in every):
        suffix += f", {pool.measure}"
    if any(other.measure == pool.measure and other is not pool for other in every):
        suffix += f", {at(pool.budget)}"
    return suffix
