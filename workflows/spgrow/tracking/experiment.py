"""A study's runs in one MLflow experiment, each there exactly once whatever was interrupted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spgrow.tracking.backend import Backend, Changes, Content, Known, NewRun
from spgrow.tracking.tags import KEY_TAG, MARKS, PARENT_TAG, STUDY_TAG, VERSION_TAG, WINNER_TAG

_LONGEST_NAME = 250  # of a run, in MLflow's database
_EMPTY = "empty"  # the version of a run that only holds a place


class Heading(NamedTuple):
    """What a run is created with. A run of the same key and another version is replaced."""

    key: str
    name: str
    tags: Mapping[str, str]
    started: int
    version: str | None = None  # None: its start tells one version from another


class Experiment:
    def __init__(self, backend: Backend, study_id: str) -> None:
        self.backend, self.study_id = backend, study_id
        self.known: dict[str, Known] = {}
        self._replaced: dict[str, str] = {}  # the old run's id, by that of the new

    def reconcile(self) -> None:
        """Learn which runs are there. A lost reply or a kill may have left one twice."""
        extra = []
        for run in self.backend.runs(self.study_id):
            if other := self.known.get(run.key):
                older, newer = sorted([other, run], key=lambda each: each.ended or 0)
                extra.append(older.run_id)
                self.known[run.key] = newer
            else:
                self.known[run.key] = run
        if extra:
            self.backend.delete(extra)

    def hold(self, headings: Sequence[Heading]) -> None:
        """See that each key has a run, of whatever version, for others to nest under or link to."""
        absent = {heading.key: heading for heading in headings if heading.key not in self.known}
        self._create([heading._replace(version=_EMPTY) for heading in absent.values()])

    def open(self, headings: Sequence[Heading]) -> list[Known]:
        """The run under each heading. Any that it replaces stays until the new one has ended."""
        new = [heading for heading in headings if not self._is_there(heading)]
        old = {each.key: self.known[each.key].run_id for each in new if each.key in self.known}
        self._create(new)
        self._replaced |= {self.known[key].run_id: run_id for key, run_id in old.items()}
        runs = [self.known[heading.key] for heading in headings]
        self.mark([(run, self._tags(h)) for run, h in zip(runs, headings, strict=True)])
        return runs

    def end(self, runs: Sequence[tuple[Known, Content]]) -> None:
        if not runs:
            return
        self.backend.end({run.run_id: content for run, content in runs})
        heirs = {}
        for run, content in runs:
            run.ended = content.ended
            if old := self._replaced.pop(run.run_id, None):
                heirs[old] = run.run_id
        if heirs:
            orphans = [run for run in self.known.values() if run.marks.get(PARENT_TAG) in heirs]
            self.mark([(run, {PARENT_TAG: heirs[run.marks[PARENT_TAG]]}) for run in orphans])
            self.backend.delete(list(heirs))

    def mark(self, wanted: Sequence[tuple[Known, Mapping[str, str]]]) -> None:
        """Give each run those of the tags that are marks."""
        changes: dict[str, Changes] = {}
        for run, tags in wanted:
            new = {tag: tags[tag] for tag in MARKS if tag in tags}
            marks = run.marks | new
            change: dict[str, str | None] = {}
            if marks.get(PARENT_TAG) != run.marks.get(PARENT_TAG) and WINNER_TAG not in new:
                # It won under another summary. First, so that a kill cannot leave it the winner.
                change = {WINNER_TAG: None} if marks.pop(WINNER_TAG, None) else {}
            change |= {tag: value for tag, value in new.items() if run.marks.get(tag) != value}
            run.marks = marks
            if change:
                changes[run.run_id] = change
        if changes:
            self.backend.retag(changes)

    def _is_there(self, heading: Heading) -> bool:
        if (run := self.known.get(heading.key)) is None:
            return False
        if heading.version is None:
            return run.started == heading.started
        return run.marks.get(VERSION_TAG) in (heading.version, _EMPTY)

    def _create(self, headings: Sequence[Heading]) -> None:
        if not headings:
            return
        runs = [NewRun(h.name[:_LONGEST_NAME], self._tags(h), h.started) for h in headings]
        for run, run_id in zip(runs, self.backend.create(runs), strict=True):
            key, marks = run.tags[KEY_TAG], {t: run.tags[t] for t in MARKS if t in run.tags}
            self.known[key] = Known(key, run_id, run.started, None, marks)

    def _tags(self, heading: Heading) -> dict[str, str]:
        tags = {**heading.tags, STUDY_TAG: self.study_id, KEY_TAG: heading.key}
        if heading.version is not None:
            tags[VERSION_TAG] = heading.version
        return tags
