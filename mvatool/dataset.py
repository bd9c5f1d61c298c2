"""All the selected events of a job, with their part in it."""

from dataclasses import dataclass, field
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
    sample: Array  # (rows,) position in `samples`
    # Masks. With folds, an event is in both. Data is in neither, and `evaluate` samples only test.
    is_train: Array
    is_test: Array
    fold: Array | None = None
    parameters: tuple[str, ...] = ()  # names among the variables
    notes: tuple[str, ...] = ()  # what happened in reading that the user should know
    warnings: tuple[str, ...] = ()  # about the variables and weights, from before training
    files: tuple[str, ...] = ()  # the names of the job's distinct files, as the split numbers them
    file: Array | None = None  # (rows,) position in `files`
    skipped_files: tuple[str, ...] = ()
    imported: dict[str, Array] = field(default_factory=dict)  # raw outputs of existing models

    @property
    def yield_weight(self) -> Array:
        """The weights under which the test events add up to the whole samples' yields."""
        scale = np.array([sample.test_scale for sample in self.samples])
        weight: Array = self.events.weight * scale[self.sample]
        return weight

    def table_of(self, variables: tuple[Variable, ...]) -> Array:
        """The rows of the table that a method with these inputs takes."""
        rows = [self.variables.index(variable) for variable in variables]
        leading = rows == list(range(len(rows)))
        return self.events.table[: len(rows)] if leading else self.events.table[rows]
