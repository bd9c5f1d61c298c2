"""One sample as its job describes it: its files, cuts and weights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.formula import Definitions, Scope
from mvatool.job.samples import Sample
from mvatool.job.schema import Job, Variation
from mvatool.ntuple import Source, expand_paths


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
    def sources(self) -> list[Source]:
        paths = expand_paths(self.sample.files, self.job.folder)
        return [Source(path, self.sample.tree, self.sample.columns) for path in paths]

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
        return self.sample.scale

    def weights(self, scope: Scope, selected: Array) -> Array:
        """The normalised weight of every row. Only the selected ones need to have one."""
        weight = scope.numbers(self.weight) * self.normalisation
        if len(bad := np.flatnonzero(selected & ~np.isfinite(weight))):
            entry = np.repeat(scope.entries, 1 if scope.counts is None else scope.counts)[bad[0]]
            raise UserError(f"the weight '{self.weight}' is missing or not finite in entry {entry}")
        return weight
