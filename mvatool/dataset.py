"""All the selected events of a job, with their part in it."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from mvatool.events import Array, Events, Task
from mvatool.formula import Variable

Role = Literal["train", "evaluate", "data"]


@dataclass(frozen=True)
class CutFlowStep:
    cut: str
    rows: int
    total_weight: float


@dataclass(frozen=True)
class SampleInfo:
    name: str
    label: int  # its class's number; -1 for data
    role: Role
    cut_flow: tuple[CutFlowStep, ...]
    test_scale: float  # takes the weights of its test events up to the whole sample's


@dataclass(frozen=True, eq=False)
class Dataset:
    task: Task
    classes: tuple[str, ...]  # by label; one nameless class in regression and density
    targets: tuple[Variable, ...]
    # The rows of `events.table`: the job's own variables, then any that only some methods read.
    variables: tuple[Variable, ...]
    own_variables: int
    spectators: tuple[Variable, ...]  # `events.spectators` has their values, by expression
    samples: tuple[SampleInfo, ...]
    events: Events  # every row of the table, in order, with the signed weights as given
    sample: Array  # (rows,) position in `samples`, increasing
    # Masks. With folds, an event is in both. Data is in neither, and `evaluate` samples only test.
    is_train: Array
    is_test: Array
    fold: Array | None = None
    parameters: tuple[str, ...] = ()  # names among the variables
    # (parameters, points) those of the signal's points that are reported. None if none can be.
    points: Array | None = None
    # For the variables that are computed from parameters: (points, rows that are not signal).
    at_points: dict[Variable, Array] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what happened in reading that the user should know
    warnings: tuple[str, ...] = ()  # about the variables and weights, from before training
    files: tuple[str, ...] = ()  # the names of the job's distinct files, as the split numbers them
    file: Array | None = None  # (rows,) position in `files`
    skipped_files: tuple[str, ...] = ()
    titles: tuple[str, ...] = ()  # the variables that look like expressions but are branches
    imported: dict[str, Array] = field(default_factory=dict)  # raw outputs of existing models

    @cached_property
    def spans(self) -> list[slice]:
        """Each sample's rows."""
        numbers = np.arange(len(self.samples) + 1, dtype=self.sample.dtype)
        return [slice(*ends) for ends in pairwise(np.searchsorted(self.sample, numbers).tolist())]

    @cached_property
    def counts(self) -> Array:
        """Each sample's number of rows."""
        return np.array([span.stop - span.start for span in self.spans])

    def has_role(self, role: Role) -> Array:
        """A mask of the rows."""
        return np.repeat([sample.role == role for sample in self.samples], self.counts)

    def by_sample(self, values: Array) -> Array:
        """Each sample's sum of these values, which are for all rows."""
        return np.array([values[span].sum() for span in self.spans])

    @cached_property
    def squared_weights(self) -> Array:
        """Each sample's sum of them: the variance of its yield."""
        return np.array(
            [self.events.weight[span] @ self.events.weight[span] for span in self.spans]
        )

    @cached_property
    def test_scales(self) -> Array:
        return np.array([sample.test_scale for sample in self.samples])

    @cached_property
    def train_scales(self) -> Array:
        """Like `test_scales`, for the training events."""
        scales: Array = self.counts / self.by_sample(self.is_train).clip(min=1)
        return scales

    def scaled_weight(self, rows: Array, scales: Array) -> Array:
        """The weights of these rows, times a factor for each sample."""
        weight: Array = self.events.weight[rows] * scales[self.sample[rows]]
        return weight

    @property
    def parameter_values(self) -> Array:
        """(parameters, rows)."""
        by_name = {variable.name: variable for variable in self.variables}
        return self.table_of(tuple(by_name[name] for name in self.parameters))

    def table_of(self, variables: tuple[Variable, ...]) -> Array:
        """The rows of the table that a method with these inputs takes."""
        rows = [self.variables.index(variable) for variable in variables]
        leading = rows == list(range(len(rows)))
        return self.events.table[: len(rows)] if leading else self.events.table[rows]
