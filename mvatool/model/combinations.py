"""Predictors made of other predictors."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.model.predictor import Predictor, require, require_array

MOST_OUTPUTS = 20_000


@dataclass(frozen=True, eq=False)
class Chain(Predictor):
    """Each step takes the outputs of the one before."""

    steps: tuple[Predictor, ...]

    @classmethod
    def of(cls, *steps: Predictor) -> Predictor:
        """These steps, without nested or one-step chains."""
        flat = [s for step in steps for s in (step.steps if isinstance(step, Chain) else [step])]
        return flat[0] if len(flat) == 1 else cls(tuple(flat))

    def predict(self, x: Array) -> Array:
        for step in self.steps:
            x = step.predict(x)
        return x

    def outputs(self, inputs: int) -> int:
        for step in self.steps:
            inputs = step.outputs(inputs)
            require(inputs <= MOST_OUTPUTS, f"a step has more than {MOST_OUTPUTS:,} outputs")
        return inputs


@dataclass(frozen=True, eq=False)
class Stack(Predictor):
    """All members take the same inputs; their outputs follow one another."""

    members: tuple[Predictor, ...]

    def predict(self, x: Array) -> Array:
        return np.vstack([member.predict(x) for member in self.members])

    def outputs(self, inputs: int) -> int:
        require(self.members, "a stack is empty")
        return sum(member.outputs(inputs) for member in self.members)


@dataclass(frozen=True, eq=False)
class Select(Predictor):
    """Some of the inputs, in a given order."""

    rows: Array  # int32

    def predict(self, x: Array) -> Array:
        return x.take(self.rows, axis=0)

    def outputs(self, inputs: int) -> int:
        require_array(self.rows, np.int32, (None,), "rows")
        require(np.all((self.rows >= 0) & (self.rows < inputs)), "an input does not exist")
        return len(self.rows)


@dataclass(frozen=True, eq=False)
class Regions(Predictor):
    """An event is scored by the member of the first region that it is in, or gets `outside`.

    Input `flags[k]` is non-zero, and not missing, for the events in region k.
    """

    flags: Array  # (regions,) int32
    members: tuple[Predictor, ...]
    outside: Array  # (outputs,) float64

    def predict(self, x: Array) -> Array:
        result = np.repeat(self.outside[:, None], x.shape[1], axis=1)
        unclaimed = np.ones(x.shape[1], bool)
        for flag, member in zip(self.flags, self.members, strict=True):
            inside = unclaimed & (np.abs(x[flag]) > 0)
            result[:, inside] = member.predict(x.compress(inside, axis=1))
            unclaimed &= ~inside
        return result

    def outputs(self, inputs: int) -> int:
        require(Select(self.flags).outputs(inputs) == len(self.members), "a region has no member")
        require_array(self.outside, np.float64, (None,), "outside")
        widths = {member.outputs(inputs) for member in self.members}
        require(widths == {len(self.outside)}, "the regions give different outputs")
        return len(self.outside)
