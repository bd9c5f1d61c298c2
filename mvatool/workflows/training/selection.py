"""One sample as its job describes it: its files, cuts and weights."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mvatool.errors import UserError, suggest
from mvatool.events import SIGNAL, Array
from mvatool.formula import Definitions, Scope, names_in, replacements_used
from mvatool.job.samples import Sample
from mvatool.job.schema import Job, Variation
from mvatool.ntuple import Source, expand_paths, read_sum


@dataclass(frozen=True)
class Selection:
    job: Job
    name: str
    variation: str | None = None  # one of the job's; nominal if it does not apply to this sample
    skipped: frozenset[str] = frozenset()  # bad files, which the sum of weights must leave out too

    @property
    def sample(self) -> Sample:
        return self.job.samples[self.name]

    @cached_property
    def label(self) -> int:
        """Its class's number; -1 for data."""
        is_data = self.sample.role == "data"
        return -1 if is_data else self.job.classes.index(self.job.class_of(self.name))

    @property
    def drawn_parameters(self) -> tuple[str, ...]:
        """Those that it is given, since only the signal has its own."""
        return () if self.label == SIGNAL else self.job.parameters

    @cached_property
    def sources(self) -> list[Source]:
        paths = expand_paths(self.sample.files, self.job.folder)
        for path, count in Counter(map(os.path.realpath, paths)).most_common(1):
            if count > 1:
                raise UserError(f"'{path}' is listed {count} times, and its events would count so")
        return [self.source(path) for path in paths]

    def source(self, path: str) -> Source:
        """A file, to be read as this sample's are."""
        return self.sample.source(path, self.job.folder)

    @cached_property
    def definitions(self) -> Definitions:
        define = self.job.define | self.sample.define
        return replace(self.job.definitions, define=define, replace=self._change.replace)

    @property
    def variations(self) -> list[str]:
        """Those of the job's variations that apply to this sample. Data is never varied."""
        return [
            name
            for name, variation in self.job.variations.items()
            if self.sample.role != "data" and self.name in (variation.samples or [self.name])
        ]

    @property
    def _change(self) -> Variation:
        applies = self.variation is not None and self.variation in self.variations
        return self.job.variations[self.variation or ""] if applies else Variation()

    @property
    def expressions(self) -> list[str]:
        """What `passes` and `weights` evaluate."""
        return [*self.cuts, self.weight]

    def names(self, expressions: Iterable[str]) -> set[str]:
        """All that its own expressions, the split's and these others could be reading."""
        split = self.job.split
        test = [split.test] if isinstance(split.test, str) else []
        return names_in([*self.expressions, *split.by, *test, *expressions], self.definitions)

    def passes(self, scope: Scope) -> Array:
        selected = np.ones(scope.rows, bool)
        for cut in self.cuts:
            selected &= scope.passes(cut)
        return selected

    @property
    def cuts(self) -> list[str]:
        return [cut for cut in (self.job.cut, self.sample.cut) if cut]

    @property
    def weight(self) -> str:
        inherited = None if self.sample.role == "data" else self.job.weight
        return self._change.weight or self.sample.weight or inherited or "1"

    @cached_property
    def normalisation(self) -> float:
        """The factor on every event's weight."""
        sample, total = self.sample, self.sample.sum_weights
        if not (self.job.lumi and sample.xsec):
            return sample.scale
        if isinstance(total, str):
            paths = [source.path for source in self.sources if source.path not in self.skipped]
            total = math.fsum(read_sum(path, total) for path in paths)
        if not (total and 0 < total < math.inf):
            raise UserError(f"`sum_weights` is {total}, but must be positive")
        return sample.scale * self.job.lumi * sample.xsec / total

    def weights(self, scope: Scope, selected: Array) -> Array:
        """The normalised weight of every row. Only the selected ones need to have one."""
        return self.event_weights(scope, selected) * self.normalisation

    def event_weights(self, scope: Scope, selected: Array) -> Array:
        weight = scope.numbers(self.weight)
        if len(bad := np.flatnonzero(selected & ~np.isfinite(weight))):
            entry = np.repeat(scope.entries, 1 if scope.counts is None else scope.counts)[bad[0]]
            raise UserError(f"the weight '{self.weight}' is missing or not finite in entry {entry}")
        return weight


def refuse_idle_variations(job: Job, expressions: Sequence[str]) -> None:
    """Refuse a replacement that touches neither these expressions nor any cut or weight."""
    for name, variation in job.variations.items():
        used: set[str] = set()
        for selection in (Selection(job, sample, name) for sample in job.samples):
            used |= replacements_used([*expressions, *selection.expressions], selection.definitions)
        for branch in set(variation.replace) - used:
            read = set().union(*(Selection(job, each).names(expressions) for each in job.samples))
            raise UserError(
                f"the variation '{name}' replaces '{branch}', which no variable, cut or weight "
                f"uses. {suggest(branch, sorted(read - {branch}))}"
            )
