"""One sample as its job describes it: its files, cuts and weights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.formula import Definitions, Scope
from mvatool.job.samples import Sample
from mvatool.job.schema import Job
from mvatool.ntuple import Source, expand_paths


@dataclass(frozen=True)
class Selection:
    job: Job
    name: str

    @property
    def sample(self) -> Sample:
        return self.job.samples[self.name]

    @cached_property
    def sources(self) -> list[Source]:
        paths = expand_paths(self.sample.files, self.job.folder)
        return [Source(path, self.sample.tree, self.sample.columns) for path in paths]

    @cached_property
    def definitions(self) -> Definitions:
        return replace(self.job.definitions, define=self.job.define | self.sample.define)

    @property
    def cuts(self) -> list[str]:
        return [cut for cut in (self.job.cut, self.sample.cut) if cut]

    @property
    def weight(self) -> str:
        inherited = None if self.sample.role == "data" else self.job.weight
        return self.sample.weight or inherited or "1"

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
