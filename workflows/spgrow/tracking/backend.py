"""What a run is made of, and the few things that a study asks of an MLflow experiment.

Times are milliseconds, as MLflow has them. They come from the study's store: only then does
logging a point twice leave one.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

MODEL_NAME = "model"  # so that "runs:/ID/model" finds a summary's model

Files = Mapping[str, bytes]  # by relative path
Changes = Mapping[str, str | None]  # of tags: None deletes one


class Curve(NamedTuple):
    """A metric's points, by rising step. None is NaN."""

    name: str
    steps: Sequence[int]
    values: Sequence[float]


class NewRun(NamedTuple):
    name: str
    tags: Mapping[str, str]
    started: int


@dataclass(frozen=True)
class DatasetInput:
    name: str
    digest: str
    source: str  # JSON
    source_type: str = "spgrow"


@dataclass(frozen=True)
class LoggedModel:
    params: Mapping[str, str]
    metrics: frozenset[str]  # those of its run that are also the model's
    files: Callable[[str], Files]  # from the id that MLflow gives the model


@dataclass(frozen=True)
class Content:
    """What a run is given before it ends."""

    ended: int
    params: Mapping[str, str] = field(default_factory=dict)
    curves: Sequence[Curve] = ()
    failed: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)
    files: Files = field(default_factory=dict)
    dataset: DatasetInput | None = None
    model: LoggedModel | None = None

    @property
    def status(self) -> str:
        return "FAILED" if self.failed else "FINISHED"


@dataclass(slots=True)
class Known:
    """A run that is in MLflow."""

    key: str
    run_id: str
    started: int
    ended: int | None  # ending a run is the last thing done to it, so such a run is whole
    marks: dict[str, str]


class Backend(Protocol):
    """One experiment. Any call may be cut short, and each but `create` may then be made again."""

    id: str
    created: int
    restored: bool  # it had been deleted, and has the runs back that we had deleted, too
    tags: Mapping[str, str]  # as they were on opening
    batch: int  # how many runs to give it at a time

    def runs(self, study_id: str) -> Iterator[Known]: ...

    def create(self, runs: Sequence[NewRun]) -> list[str]: ...

    def end(self, contents: Mapping[str, Content]) -> None: ...

    def retag(self, changes: Mapping[str, Changes]) -> None: ...

    def delete(self, run_ids: Sequence[str]) -> None:
        """Mark the runs and their models as deleted."""

    def upload(self, run_id: str, files: Files) -> None: ...

    def retag_experiment(self, changes: Changes) -> None: ...


def milliseconds(seconds: float) -> int:
    return round(1000 * seconds)
