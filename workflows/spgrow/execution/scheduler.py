"""Keeps a Ray cluster busy with a study's searches, and stores what comes back."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from spgrow.data.dataset import Dataset
from spgrow.data.splits import Split
from spgrow.errors import SpgrowError
from spgrow.execution.nodes import alive_nodes, check_cluster
from spgrow.execution.tasks import task
from spgrow.results.rows import trials_of
from spgrow.results.writer import Writer
from spgrow.search.state import CONCLUSION, Search
from spgrow.spec import Study
from spgrow.trial.records import GRACE_SECONDS, SearchKey, Winner, overran

# A job returns after this long, which bounds the work that a crash loses. Small trials share a
# job, because a Ray task costs more than one of them.
_JOB_SECONDS = 1.0
_GPU_JOB_SECONDS = 60.0  # such a job has to start a process and CUDA
_POLL_SECONDS = 0.25
_CRASHES_ALLOWED = 3

Splitter = Callable[[Dataset], Sequence[Split]]


@dataclass(frozen=True)
class _Rows:
    """One split's rows in Ray's object store, which frees them with their last search."""

    train: Any
    test: Any
    whole: Any


@dataclass(frozen=True)
class _Job:
    search: Search
    numbers: list[int]
    sent: float


class Scheduler:
    def __init__(
        self, study: Study, datasets: Sequence[Dataset], split: Splitter, writer: Writer, left: int
    ) -> None:
        """`left` is the number of searches that have not been concluded."""
        self._study, self._writer, self._left = study, writer, left
        self._shared = ray.put(study)
        self._task = task(study.cpus, study.gpus)
        self._seconds = _GPU_JOB_SECONDS if study.gpus else _JOB_SECONDS
        self._unopened = self._searches(datasets, split)
        self._open: dict[Search, _Rows] = {}
        self._jobs: dict[Any, _Job] = {}
        self._nodes: set[str] = set()
        self._slots, self._counted = 0, -math.inf

    def run(self) -> Iterator[int]:
        """Yields a few times a second: the number of trials stored since the last time.

        Stopped early, it leaves its jobs to end by themselves or with the connection to Ray.
        Cancelling one just as it ends makes Ray abort the driver.
        """
        while self._left:
            self._count_slots()
            self._fill()
            stored = 0
            if ray.wait(list(self._jobs), timeout=_POLL_SECONDS)[0]:
                ready, _ = ray.wait(list(self._jobs), num_returns=len(self._jobs), timeout=0)
                stored = sum(map(self._receive, ready))
                self._writer.commit()
            yield stored

    def _searches(
        self, datasets: Sequence[Dataset], split: Splitter
    ) -> Iterator[tuple[Search, _Rows]]:
        finished = self._writer.finished_searches()
        for dataset in datasets:
            splits = split(dataset)
            for number, parts in enumerate(splits):
                keys = [SearchKey(dataset.name, number, model) for model in self._study.models]
                if not (keys := [key for key in keys if key not in finished]):
                    continue
                rows = _Rows(
                    ray.put(dataset.take(parts.train)),
                    ray.put(dataset.take(parts.test)) if len(parts.test) else None,
                    ray.put(dataset) if number == len(splits) - 1 else None,
                )
                for key in keys:
                    stored = {trial.number: trial for trial in trials_of(self._writer.db, key)}
                    yield Search(self._study, key, stored), rows

    def _count_slots(self) -> None:
        """How many trials the nodes of the moment can hold."""
        if time.monotonic() < self._counted + 1:
            return
        cpus, gpus = self._study.cpus, self._study.gpus
        nodes = {node["NodeID"]: node["Resources"] for node in alive_nodes()}
        if nodes.keys() != self._nodes:
            check_cluster(cpus, gpus)
            self._nodes = set(nodes)
        self._slots = sum(
            int(min(has.get("CPU", 0) / cpus, has.get("GPU", 0) / gpus if gpus else math.inf))
            for has in nodes.values()
        )
        self._counted = time.monotonic()

    def _fill(self) -> None:
        # The jobs beyond the slots spare a worker any wait, and tell an autoscaler to add nodes.
        wanted = self._slots + max(1, self._slots // 2)
        shares = math.ceil(wanted / self._left)
        searches = iter(list(self._open))
        while len(self._jobs) < wanted:
            if (search := next(searches, None) or self._open_next()) is None:
                return
            # Slow trials gain nothing from sharing a job. Dealt out singly, they end evenly, and
            # keep the workers on one split, whose folds they have ready.
            slow = any(trial.seconds > self._seconds / 4 for trial in search.trials.values())
            while len(self._jobs) < wanted and (numbers := search.claim(shares, singly=slow)):
                self._send(search, numbers)

    def _open_next(self) -> Search | None:
        for search, rows in self._unopened:
            self._open[search] = rows
            return search
        return None

    def _send(self, search: Search, numbers: list[int]) -> None:
        rows = self._open[search]
        if numbers == [CONCLUSION]:
            crashed = search.crashes[CONCLUSION] >= _CRASHES_ALLOWED
            best = "retraining crashed its worker" if crashed else search.winner()
            self._submit(search, numbers, "conclude", rows.train, rows.test, rows.whole, best)
        else:
            history = list(search.trials.values())
            self._submit(search, numbers, "run_trials", rows.train, history, numbers, self._seconds)

    def _submit(self, search: Search, numbers: list[int], name: str, *arguments: Any) -> None:
        reference = self._task.remote(name, self._shared, search.key, *arguments)
        self._jobs[reference] = _Job(search, numbers, time.monotonic())

    def _receive(self, reference: Any) -> int:
        sent = self._jobs.pop(reference)
        search = sent.search
        try:
            answer = ray.get(reference)
        except RayTaskError as error:
            if isinstance(error.cause, SpgrowError | OSError):
                raise error.cause from None
            if not isinstance(error.cause, RayError):
                raise
            self._crashed(sent)  # its rows were lost with a node
        except RayError:
            self._crashed(sent)
        else:
            search.running.difference_update(sent.numbers)
            if sent.numbers == [CONCLUSION]:
                self._conclude(search, *answer)
            else:
                search.trials.update((trial.number, trial) for trial in answer)
                self._writer.add_trials(search.key, answer)
                return len(answer)
        return 0

    def _conclude(self, search: Search, winner: Winner, baselines: Sequence[Any]) -> None:
        self._writer.add_winner(search.key, winner, baselines)
        del self._open[search]
        self._left -= 1

    def _crashed(self, sent: _Job) -> None:
        search, seconds = sent.search, time.monotonic() - sent.sent
        search.crashes.update(sent.numbers)
        crashes, limit = search.crashes[sent.numbers[0]], self._study.trial_seconds
        if crashes > 3 * _CRASHES_ALLOWED:  # by now its jobs train nothing, and still they die
            raise SpgrowError(
                "Ray's workers keep dying, even when they train nothing. Check the nodes' memory,"
                " then run the same command to go on."
            )
        if len(sent.numbers) == 1 and sent.numbers != [CONCLUSION]:
            late = limit is not None and crashes > 1 and seconds > limit + GRACE_SECONDS
            if late or crashes >= _CRASHES_ALLOWED:
                reason = overran(limit) if limit and late else "crashed its worker again and again"
                history = list(search.trials.values())
                self._submit(
                    search, sent.numbers, "give_up", history, *sent.numbers, seconds, reason
                )
                return
        search.running.difference_update(sent.numbers)
