"""The results of any number of studies as one set of frames, each dataset in it once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import polars as pl

from spgrow.results.tables import Results
from spgrow.spec.reading import BASELINES

Error = Literal["train", "test"]
ERROR_WORDS: dict[Error, str] = {"train": "training", "test": "held-out"}

# Errors further than this from the naive one are round-off or overflow. Clipping them keeps
# every ratio finite: two exact fits tie, and a prediction that overflowed is a loss.
_EXTREME = 1e12
_ERRORS: dict[str, list[Error]] = {"generalise": ["train", "test"], "fit": ["train"]}
_NAMES = ("dataset", "model", "study", "own_dataset", "own_model")
_FRAMES = ("trials", "scores", "winner_curves", "predictions")


@dataclass(frozen=True)
class Pool:
    """The studies that share a goal, with the frames of `Results`.

    `scores` and `winner_curves` gain `train` and `test`: the MSE over the naive MSE on the same
    rows. `sources` has a row for each dataset and model: study (an index into `studies`), the names
    there (own_dataset, own_model), max_neurons, trials and finished.
    """

    goal: str
    studies: Sequence[Results]
    neurons: dict[str, str]  # by model
    datasets: pl.DataFrame
    sources: pl.DataFrame
    trials: pl.DataFrame
    scores: pl.DataFrame
    winner_curves: pl.DataFrame
    predictions: pl.DataFrame

    @property
    def error(self) -> Error:
        """The error that the verdict rests on."""
        return "train" if self.goal == "fit" else "test"

    @property
    def errors(self) -> list[Error]:
        return _ERRORS[self.goal]

    @property
    def replicate(self) -> str:
        """The column along which a dataset's result is repeated."""
        return "seed" if self.goal == "fit" else "split"

    @cached_property
    def models(self) -> list[str]:
        """The models that have a score."""
        return self._scored(self.neurons)

    @cached_property
    def baselines(self) -> list[str]:
        return self._scored(BASELINES)

    @property
    def reference(self) -> str:
        """The model that the others are set against: ReLU where there is one."""
        return self.model_of("relu") or (self.models or list(self.neurons))[0]

    def model_of(self, neuron: str) -> str | None:
        """The scored model that stands for `neuron`: the one of that name, or else the first."""
        labels = [label for label in self.models if self.neurons[label] == neuron]
        return neuron if neuron in labels else next(iter(labels), None)

    def only(self, datasets: Collection[str]) -> "Pool":
        kept = pl.col("dataset").is_in(list(datasets))
        frames = {
            name: getattr(self, name).filter(kept) for name in ("datasets", "sources", *_FRAMES)
        }
        asked = set(frames["sources"]["model"])
        neurons = {label: neuron for label, neuron in self.neurons.items() if label in asked}
        return replace(self, neurons=neurons, **frames)

    def suites(self) -> dict[str, "Pool"]:
        groups = self.datasets.group_by("suite", maintain_order=True).agg("dataset")
        return {suite: self.only(names) for suite, names in groups.iter_rows()}

    def _scored(self, labels: Collection[str]) -> list[str]:
        scored = set(self.scores["model"].unique())
        return [label for label in labels if label in scored]


def pools(results: Sequence[Results]) -> list[Pool]:
    """A pool for each goal, held-out error first: the two errors are never mixed."""
    goals = [goal for goal in _ERRORS if any(r.study.goal == goal for r in results)]
    return [_merge(goal, [r for r in results if r.study.goal == goal]) for goal in goals]


def _merge(goal: str, studies: Sequence[Results]) -> Pool:
    neurons: dict[str, str] = {}
    known: dict[object, tuple[str, object]] = {}  # a dataset's identity -> its name and its terms
    datasets: list[pl.DataFrame] = []
    sources: dict[tuple[str, str], tuple[object, ...]] = {}
    for index, results in enumerate(studies):
        study = results.study
        labels = {}
        for own in study.models:
            neuron = study.neuron(own)
            labels[own] = own if neurons.get(own, neuron) == neuron else _apart(own, index)
            neurons[labels[own]] = neuron
        earlier, taken, new = dict(known), {name for name, _ in known.values()}, {}
        described = results.datasets.select("dataset", "suite", "hash", "splits")
        for own, suite, content, splits in described.iter_rows():
            identities = [content] if suite == "files" else [content, (suite, own)]
            terms = (content, splits, study.seed, study.max_neurons)
            if seen := next((earlier[key] for key in identities if key in earlier), None):
                name = seen[0]
                if seen[1] != terms:  # other rows or another budget: the models cannot be paired
                    continue
            else:
                name = new[own] = _apart(own, index) if own in taken else own
                known.update(dict.fromkeys(identities, (name, terms)))
            for model, label in labels.items():
                budget = study.spaces[model]["max_neurons"], study.trials, results.finished
                sources.setdefault((name, label), (index, own, model, *budget))
        datasets.append(
            results.datasets.filter(pl.col("dataset").is_in(list(new))).with_columns(
                pl.col("dataset").replace(new)
            )
        )
    table = pl.DataFrame(
        [(*key, *source) for key, source in sources.items()],
        schema=[*_NAMES, "max_neurons", "trials", "finished"],
        orient="row",
    )
    frames = {name: _gather(studies, name, table) for name in _FRAMES}
    naive = frames["scores"].filter(pl.col("model") == "naive")
    for name in ("scores", "winner_curves"):
        frames[name] = _relative(frames[name], naive, _ERRORS[goal])
    return Pool(
        goal, studies, neurons, pl.concat(datasets, how="diagonal_relaxed"), table, **frames
    )


def _apart(name: str, index: int) -> str:
    return f"{name} (study {index + 1})"


def _gather(studies: Sequence[Results], name: str, sources: pl.DataFrame) -> pl.DataFrame:
    """The frame `name` of every study, under the pool's names and without what is repeated."""
    if len(studies) == 1:
        frame: pl.DataFrame = getattr(studies[0], name)
        return frame
    baselines = (
        sources.unique("dataset", keep="first", maintain_order=True)
        .drop("model")
        .join(pl.DataFrame({"model": BASELINES}), how="cross")
        .with_columns(own_model="model")
    )
    wanted = pl.concat([sources, baselines], how="diagonal").select(_NAMES)
    parts = [
        getattr(results, name)
        .rename({"dataset": "own_dataset", "model": "own_model"})
        .join(wanted.filter(study=index), on=["own_dataset", "own_model"], maintain_order="left")
        .drop("study", "own_dataset", "own_model")
        for index, results in enumerate(studies)
    ]
    merged: pl.DataFrame = pl.concat(parts, how="diagonal_relaxed")
    return merged


def _relative(frame: pl.DataFrame, naive: pl.DataFrame, measured: list[Error]) -> pl.DataFrame:
    """`frame` with its errors over the naive error, which is taken as 1 where it is 0."""
    scales = naive.select(
        "dataset", "split", *(pl.col(f"{e}_mse").replace(0.0, 1.0).alias(e) for e in ERROR_WORDS)
    )
    ratios = [(pl.col(f"{e}_mse") / pl.col(e)).fill_nan(None).alias(e) for e in measured]
    return frame.join(scales, on=["dataset", "split"], maintain_order="left").with_columns(
        ratio.fill_null(_EXTREME).clip(1 / _EXTREME, _EXTREME) for ratio in ratios
    )


def geometric_mean(column: str | pl.Expr) -> pl.Expr:
    return (pl.col(column) if isinstance(column, str) else column).log().mean().exp()
