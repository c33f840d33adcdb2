"""Keeps a Ray cluster busy with a study's searches, and stores what comes back."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError, WorkerCrashedError

from spgrow.data.dataset import Dataset
from spgrow.data.splits import Split
from spgrow.errors import SpgrowError
from spgrow.execution.nodes import alive_nodes, check_alive, check_cluster
from spgrow.execution.remote import task
from spgrow.results.reader import trials_of
from spgrow.results.writer import Writer
from spgrow.search.budgets import equal_seconds
from spgrow.search.jobs import Job, RecordOverrun, RunTrials, ScoreBaselines, ScoreWinner
from spgrow.search.state import Search
from spgrow.spec import Study
from spgrow.trial.records import GRACE_SECONDS, Baseline, SearchKey, Winner

# A job returns after this long, which bounds the work that a crash loses. Small trials share a
# job, because a Ray task costs more than one of them.
_JOB_SECONDS = 1.0
_GPU_JOB_SECONDS = 60.0  # such a job has to start a process and CUDA
_POLL_SECONDS = 0.25
_CRASHES_ALLOWED = 3
_LOSSES_ALLOWED = 20  # of one search's jobs with their nodes, which is no fault of the search
_RETRY = "Nothing of it is stored, and the same command tries again."

Splitter = Callable[[Dataset], Sequence[Split]]


@dataclass(frozen=True, eq=False)
class _Contest:
    """Every model's search on one split. Ray's object store frees the rows with the last one."""

    searches: list[Search]
    dataset: Any
    split: Any
    saves: bool


@dataclass(frozen=True)
class _Sent:
    search: Search
    job: Job
    at: float


class Scheduler:
    def __init__(
        self, study: Study, datasets: Sequence[Dataset], split: Splitter, writer: Writer, left: int
    ) -> None:
        """`left` is the number of searches that have no winner."""
        self._study, self._writer, self._left = study, writer, left
        self._shared = ray.put(study)
        self._task = task(study.cpus, study.gpus)
        self._seconds = _GPU_JOB_SECONDS if study.gpus else _JOB_SECONDS
        self._unopened = self._searches(datasets, split)
        self._open: dict[Search, _Contest] = {}
        self._scoring: set[tuple[Search, type]] = set()  # the jobs of these kinds that are out
        # A split's baselines are stored with its first model's winner, so each waits for the other.
        self._baselines: dict[Search, list[Baseline]] = {}
        self._winners: dict[Search, Winner] = {}
        self._sent: dict[Any, _Sent] = {}
        self._scoring_crashes: Counter[tuple[Search, type]] = Counter()
        self._losses: Counter[SearchKey] = Counter()
        self._nodes: set[str] = set()
        self._slots, self._counted, self._committed = 0, -math.inf, -math.inf

    def run(self) -> Iterator[int]:
        """Yields a few times a second: the number of trials stored since the last time.

        Stopped early, it leaves its jobs to end by themselves or with the connection to Ray.
        Cancelling one just as it ends makes Ray abort the driver.
        """
        stored = 0
        while self._left:
            self._count_slots()
            self._fill()
            if ray.wait(list(self._sent), timeout=_POLL_SECONDS)[0]:
                ready, _ = ray.wait(list(self._sent), num_returns=len(self._sent), timeout=0)
                stored += sum(map(self._receive, ready))
            # A commit waits for the disk, which would hold up jobs of a few milliseconds.
            if not self._left or time.monotonic() >= self._committed + _POLL_SECONDS:
                self._writer.commit()
                self._committed = time.monotonic()
                yield stored
                stored = 0

    def _searches(
        self, datasets: Sequence[Dataset], split: Splitter
    ) -> Iterator[tuple[Search, _Contest]]:
        finished = self._writer.finished_searches()
        for dataset in datasets:
            splits, shared = split(dataset), None
            for number in range(len(splits)):
                keys = [SearchKey(dataset.name, number, model) for model in self._study.models]
                if finished.issuperset(keys):
                    continue
                shared = shared or ray.put(dataset)
                searches = [Search(self._study, key) for key in keys]
                for search in searches:
                    search.add(trials_of(self._writer.db, search.key))
                is_last = number == len(splits) - 1
                contest = _Contest(searches, shared, ray.put(splits[number]), is_last)
                yield from ((each, contest) for each in searches if each.key not in finished)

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
        searching = self._left - sum(search.done for search in self._open)
        shares = math.ceil(self._slots / max(1, searching))
        searches = iter(list(self._open))
        while len(self._sent) < wanted:
            if (search := next(searches, None) or self._open_next()) is None:
                return
            if self._lacks_baselines(search):
                self._send_once(search, ScoreBaselines(search.key, self._open[search].saves))
            if search.done and search not in self._winners:
                self._score(search)
            # Slow trials gain nothing from sharing a job. Dealt out singly, they end evenly, and
            # keep the workers on one split, whose folds they have ready.
            slow = search.slowest > self._seconds / 4
            while len(self._sent) < wanted and (numbers := search.claim(shares, singly=slow)):
                self._send(search, RunTrials(search.key, search.history, numbers, self._seconds))

    def _open_next(self) -> Search | None:
        for search, contest in self._unopened:
            self._open[search] = contest
            return search
        return None

    def _lacks_baselines(self, search: Search) -> bool:
        return search.key.model == self._study.models[0] and search not in self._baselines

    def _score(self, search: Search) -> None:
        """Once all of the split's searches have ended, since the time allowed depends on each."""
        contest = self._open[search]
        if (search, ScoreWinner) in self._scoring or not all(s.done for s in contest.searches):
            return
        learner = self._study.learner
        seconds = equal_seconds((learner(s.key.model), s.trials.values()) for s in contest.searches)
        self._send_once(
            search, ScoreWinner(search.key, search.winner(), search.others(seconds), contest.saves)
        )

    def _send_once(self, search: Search, job: Job) -> None:
        if (search, type(job)) not in self._scoring:
            self._scoring.add((search, type(job)))
            self._send(search, job)

    def _send(self, search: Search, job: Job) -> None:
        contest = self._open[search]
        reference = self._task.remote(job, self._shared, contest.dataset, contest.split)
        self._sent[reference] = _Sent(search, job, time.monotonic())

    def _receive(self, reference: Any) -> int:
        sent = self._sent.pop(reference)
        search = sent.search
        search.running.difference_update(_numbers(sent.job))
        self._scoring.discard((search, type(sent.job)))
        try:
            answer = ray.get(reference)
        except RayError as error:
            self._writer.commit()
            self._failed(sent, error)
            return 0
        if isinstance(sent.job, RunTrials | RecordOverrun):
            search.add(answer)
            self._writer.add_trials(search.key, answer)
            return len(answer)
        if isinstance(sent.job, ScoreBaselines):
            self._baselines[search] = answer
        else:
            self._winners[search] = answer
        if search in self._winners and not self._lacks_baselines(search):
            winner, baselines = self._winners.pop(search), self._baselines.pop(search, [])
            self._writer.add_winner(search.key, winner, baselines)
            del self._open[search]
            self._left -= 1
        return 0

    def _failed(self, sent: _Sent, error: RayError) -> None:
        """The job is sent again, unless the study has to stop."""
        cause = error.cause if isinstance(error, RayTaskError) else error
        if isinstance(cause, SpgrowError | OSError):
            raise cause from None
        if not isinstance(cause, RayError):
            fault = f"{type(cause).__name__}: {cause}".partition("\n")[0].rstrip(": .")
            raise SpgrowError(f"{_title(sent.job)} stopped on {fault}. {_RETRY}") from error
        check_alive()
        if isinstance(cause, WorkerCrashedError | OutOfMemoryError):
            self._crashed(sent)
            return
        self._losses[sent.job.key] += 1
        if self._losses[sent.job.key] > _LOSSES_ALLOWED:
            fault = type(cause).__name__
            raise SpgrowError(f"{_title(sent.job)} keeps being lost ({fault}). {_RETRY}") from error

    def _crashed(self, sent: _Sent) -> None:
        search, job, limit = sent.search, sent.job, self._study.trial_seconds
        if isinstance(job, ScoreWinner | ScoreBaselines):
            self._scoring_crashes[search, type(job)] += 1
            crashes = self._scoring_crashes[search, type(job)]
        else:
            numbers = _numbers(job)
            search.crashes.update(numbers)
            crashes, seconds = search.crashes[numbers[0]], time.monotonic() - sent.at
            late = limit is not None and crashes > 1 and seconds > limit + GRACE_SECONDS
            if late and isinstance(job, RunTrials):
                search.running.update(numbers)
                self._send(search, RecordOverrun(job.key, search.history, numbers[0], seconds))
                return
        if crashes >= _CRASHES_ALLOWED:
            raise SpgrowError(
                f"{_title(job)} took its worker down {crashes} times, most likely for lack of"
                f" memory: fewer --workers, or more `cpus` a trial, leave it more. {_RETRY}"
            )


def _numbers(job: Job) -> Sequence[int]:
    if isinstance(job, RunTrials):
        return job.numbers
    return [job.number] if isinstance(job, RecordOverrun) else []


def _title(job: Job) -> str:
    where = f"on {job.key.dataset}, split {job.key.split},"
    if isinstance(job, ScoreBaselines):
        return f"A baseline {where}"
    return (
        f"{'The winner' if isinstance(job, ScoreWinner) else 'A trial'} of {job.key.model} {where}"
    )
