"""Which rows belong to one event, and which side of the split that event is on."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from mvatool.events import Array, scramble, uniform_from_key
from mvatool.formula import Definitions, Scope
from mvatool.job.schema import Job
from mvatool.model.folds import event_key
from mvatool.ntuple import Chunk, Ntuple, Source
from mvatool.workflows.training.selection import Selection

EVENT_NUMBER_NAMES = (
    "event", "eventnumber", "event_number", "eventid", "event_id", "eventnum", "evt", "evtnum",
    "evtnumber", "evtid", "evt_id", "__event__", "eventinfoauxdyn.eventnumber",
)  # fmt: skip
# An event-number branch is judged by the first entries of its file. It is usable if it holds whole
# numbers that are mostly distinct, or that come in several runs, as busy events' candidates do.
JUDGED_ENTRIES = 1000
MOST_CANDIDATES = 50


def file_numbers(sources: Iterable[Source]) -> dict[Source, int]:
    """Number the distinct files, so that a row has one key in all the samples that it serves."""
    numbers: dict[str, int] = {}
    return {s: numbers.setdefault(os.path.realpath(s.path), len(numbers)) for s in sources}


@dataclass(frozen=True)
class FileSplit:
    """The split of one file."""

    job: Job
    definitions: Definitions
    file_number: int
    event_branch: str | None

    @classmethod
    def of(cls, selection: Selection, number: int, ntuple: Ntuple) -> FileSplit:
        # An entry's objects, in every variation, stay on its side.
        by_entry = replace(selection.definitions, per=None, replace={})
        event_branch = None if selection.job.split.by else _event_branch(ntuple)
        return cls(selection.job, by_entry, number, event_branch)

    @property
    def expressions(self) -> list[str]:
        split = self.job.split
        test = [split.test] if isinstance(split.test, str) else []
        return [*split.by, *test, *([self.event_branch] if self.event_branch else [])]

    def assign(self, chunk: Chunk) -> tuple[Array, Array]:
        """For each entry, a key that those of one event share, and whether it is for the test."""
        split, scope = self.job.split, Scope(chunk.columns, chunk.entries, self.definitions)
        key = event_key(scope, split.by) if split.by else self._own_key(chunk)
        if split.folds:
            return key, np.ones(len(key), bool)
        if isinstance(split.test, str):
            return key, scope.passes(split.test)
        return key, uniform_from_key(key, self.job.seed) < split.test

    def row_numbers(self, entries: range) -> Array:
        """A number for each entry that no entry of another file has."""
        return scramble(np.arange(entries.start, entries.stop) + (self.file_number << 40))

    def _own_key(self, chunk: Chunk) -> Array:
        if not self.event_branch:
            return self.row_numbers(chunk.entries)
        with np.errstate(invalid="ignore"):
            return np.asarray(chunk.columns[self.event_branch]).astype(np.int64).view(np.uint64)


def by_row(values: Array, scope: Scope) -> Array:
    """Values by entry as values by row, where rows may be objects."""
    return values if scope.counts is None else np.repeat(values, scope.counts)


def scales_to_whole(selected: Array, tested: Array, group: Array) -> Array:
    """For each sample, the factor from its test events to all, given the counts of both.

    Samples of one `group` share a factor unless their test fractions clearly differ. A ROC curve
    is then the same with the weights as given.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        common = (np.bincount(group, tested) / np.bincount(group, selected))[group]
        alike = np.abs(tested - common * selected) <= 5 * np.sqrt(selected * common * (1 - common))
        scale: Array = np.where(alike, 1 / common, selected / tested)
    return np.where(np.isfinite(scale), scale, 1.0)


def _event_branch(ntuple: Ntuple) -> str | None:
    by_lower_case = {name.lower(): name for name in ntuple.branches}
    for name in (by_lower_case[each] for each in EVENT_NUMBER_NAMES if each in by_lower_case):
        if _are_event_numbers(next(ntuple.chunks([name], 1, range(JUDGED_ENTRIES))).columns[name]):
            return name
    return None


def _are_event_numbers(values: object) -> bool:
    if not isinstance(values, np.ndarray) or values.ndim > 1 or values.dtype.kind not in "iuf":
        return False
    enough = max(len(values) / MOST_CANDIDATES, min(len(values) / 3, 10))
    distinct, runs = len(np.unique(values)), 1 + np.count_nonzero(np.diff(values))
    return bool(np.all(values == np.rint(values)) and (distinct >= enough or distinct == runs > 2))
