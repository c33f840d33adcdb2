"""Which datasets and models of several studies are the same, and their frames under one name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from spgrow.learners.learner import Learner
from spgrow.results.frames import Frames

FRAMES = ("trials", "scores", "budget_scores", "winner_curves", "predictions")

_NAMES = ("dataset", "model", "study", "own_dataset", "own_model")


@dataclass(frozen=True)
class Merged:
    """The frames of `Frames`, with each dataset in them once.

    `sources` has a row for each dataset and model: study (an index into the studies), the names
    there (own_dataset, own_model), max_neurons, trials and finished.
    """

    learners: dict[str, Learner]  # by model
    neurons: dict[str, str | None]  # by model
    repeats: dict[str, str]  # each dataset that was left out, and the one that it repeats
    datasets: pl.DataFrame
    sources: pl.DataFrame
    trials: pl.DataFrame
    scores: pl.DataFrame
    budget_scores: pl.DataFrame
    winner_curves: pl.DataFrame
    predictions: pl.DataFrame


class _First(NamedTuple):
    """A dataset where it was first met. Frames can be paired only under the same `terms`."""

    name: str
    terms: object


def merge(studies: Sequence[Frames]) -> Merged:
    learners, neurons, labels = _models(studies)
    known: dict[object, _First] = {}
    repeats: dict[str, str] = {}
    datasets: list[pl.DataFrame] = []
    sources: dict[tuple[str, str], tuple[object, ...]] = {}
    for index, results in enumerate(studies):
        study, new = results.study, {}
        taken = {first.name for first in known.values()}
        described = results.datasets.select("dataset", "suite", "hash", "splits")
        for own, suite, content, splits in described.iter_rows():
            identities = [content] if suite == "files" else [content, (suite, own)]
            terms = (own, content, splits, study.seed)  # the splits follow from these
            name = _apart(own, index) if own in taken else own
            first = next((known[key] for key in identities if key in known), None)
            if first is None:
                first, new[own] = _First(name, terms), name
                known.update(dict.fromkeys(identities, first))
            else:
                repeats[name] = first.name
            if first.terms == terms:
                for model, label in labels[index].items():
                    given = study.spaces[model].get("max_neurons"), study.trials, results.finished
                    sources.setdefault((first.name, label), (index, own, model, *given))
        kept = results.datasets.filter(pl.col("dataset").is_in(list(new)))
        datasets.append(kept.with_columns(pl.col("dataset").replace(new)))
    table = pl.DataFrame(
        [(*key, *source) for key, source in sources.items()],
        schema=[*_NAMES, "max_neurons", "trials", "finished"],
        schema_overrides={"max_neurons": pl.Int64},
        orient="row",
    )
    if len(studies) == 1 and not repeats:
        frames = {name: getattr(studies[0], name) for name in FRAMES}
    else:
        wanted = _with_baselines(table, studies)
        frames = {name: _gather(studies, name, wanted) for name in FRAMES}
    every = pl.concat(datasets, how="diagonal_relaxed")
    return Merged(learners, neurons, repeats, every, table, **frames)


def _models(
    studies: Sequence[Frames],
) -> tuple[dict[str, Learner], dict[str, str | None], list[dict[str, str]]]:
    """Each label's learner and neuron, and for each study the label of each of its models."""
    learners, neurons, labels = {}, {}, []
    kinds: dict[str, object] = {}
    for index, results in enumerate(studies):
        study, named = results.study, {}
        for own in study.models:
            learner, neuron = study.learner(own), study.neuron(own)
            kind = learner.name, neuron, study.spaces[own].get("estimator")
            named[own] = label = own if kinds.setdefault(own, kind) == kind else _apart(own, index)
            learners[label], neurons[label] = learner, neuron
        labels.append(named)
    return learners, neurons, labels


def _apart(name: str, index: int) -> str:
    return f"{name} (study {index + 1})"


def _with_baselines(sources: pl.DataFrame, studies: Sequence[Frames]) -> pl.DataFrame:
    """The names of `sources`, and those of the baselines of each dataset's first study."""
    labels = dict.fromkeys(label for each in studies for label in each.study.baselines)
    baselines = (
        sources.unique("dataset", keep="first", maintain_order=True)
        .drop("model")
        .join(pl.DataFrame({"model": list(labels)}), how="cross")
        .with_columns(own_model="model")
    )
    return pl.concat([sources, baselines], how="diagonal").select(_NAMES)


def _gather(studies: Sequence[Frames], name: str, wanted: pl.DataFrame) -> pl.DataFrame:
    """The frame `name` of every study, under the common names and without what is repeated."""
    parts = [
        getattr(results, name)
        .rename({"dataset": "own_dataset", "model": "own_model"})
        .join(wanted.filter(study=index), on=["own_dataset", "own_model"], maintain_order="left")
        .drop("study", "own_dataset", "own_model")
        for index, results in enumerate(studies)
    ]
    merged: pl.DataFrame = pl.concat(parts, how="diagonal_relaxed")
    return merged
