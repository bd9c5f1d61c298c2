"""Which rows belong to one event, and which side of the split that event is on."""

import os
from dataclasses import dataclass, field

import numpy as np

from mvatool.events import Array, scramble, uniform_from_key
from mvatool.formula import Scope
from mvatool.job.schema import Job
from mvatool.model.folds import event_key
from mvatool.ntuple import Ntuple, Source

EVENT_NUMBER_NAMES = (
    "event", "eventnumber", "event_number", "eventid", "event_id", "eventnum", "evt", "evtnum",
    "evtnumber", "evtid", "evt_id", "__event__", "eventinfoauxdyn.eventnumber",
)  # fmt: skip
# An event-number branch is judged by the first entries of its file. It is usable if it holds whole
# numbers that repeat no more than a busy event's candidates would.
JUDGED_ENTRIES = 1000
MOST_CANDIDATES = 50


@dataclass
class FileSplit:
    """The split of one file. Show it the file's chunks in order."""

    job: Job
    file_number: int
    event_branch: str | None  # a guess until the first chunk has been seen

    @property
    def expressions(self) -> list[str]:
        split = self.job.split
        test = [split.test] if isinstance(split.test, str) else []
        return [*split.by, *test, *([f"`{self.event_branch}`"] if self.event_branch else [])]

    def keys(self, scope: Scope) -> Array:
        """A number for each row that is equal for the rows of one event."""
        if self.job.split.by:
            return event_key(scope, self.job.split.by)
        if self.event_branch and scope.entries.start == 0:
            numbers = scope.columns[self.event_branch][:JUDGED_ENTRIES]
            self.event_branch = self.event_branch if _are_event_numbers(numbers) else None
        if self.event_branch:
            with np.errstate(invalid="ignore"):
                key = np.asarray(scope.columns[self.event_branch]).astype(np.int64).view(np.uint64)
        else:
            key = scramble(
                np.arange(scope.entries.start, scope.entries.stop) + (self.file_number << 40)
            )
        return key if scope.counts is None else np.repeat(key, scope.counts)

    def is_test(self, scope: Scope, key: Array) -> Array:
        split = self.job.split
        if split.folds:
            return np.ones(len(key), bool)
        if isinstance(split.test, str):
            return scope.passes(split.test)
        return uniform_from_key(key, self.job.seed) < split.test


@dataclass
class Splitter:
    """Numbers the job's files, so that a row has one key in all the samples that it serves."""

    job: Job
    numbers: dict[tuple[str, str | None], int] = field(default_factory=dict)

    def for_file(self, source: Source, ntuple: Ntuple) -> FileSplit:
        identity = os.path.realpath(source.path), ntuple.tree
        number = self.numbers.setdefault(identity, len(self.numbers))
        by_lower_case = {} if self.job.split.by else {b.lower(): b for b in ntuple.branches}
        found = (by_lower_case[name] for name in EVENT_NUMBER_NAMES if name in by_lower_case)
        return FileSplit(self.job, number, next(found, None))


def _are_event_numbers(values: object) -> bool:
    if not isinstance(values, np.ndarray) or values.ndim > 1 or values.dtype.kind not in "iuf":
        return False
    enough = max(len(values) / MOST_CANDIDATES, min(len(values) / 3, 10))
    return bool(np.all(values == np.rint(values))) and len(np.unique(values)) >= enough
