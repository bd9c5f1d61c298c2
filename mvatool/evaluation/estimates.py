"""Values with statistical errors, for weighted events.

An estimate carries each event's influence on it. Its variance is the sum of their squares, and the
difference of two estimates from the same events gets the smaller error of a paired test.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvatool.events import SIGNAL, Array


@dataclass(frozen=True)
class Measurement:
    value: float
    error: float

    @property
    def p_value(self) -> float:
        """Two-sided, for a true value of zero."""
        if not self.error:
            return float(not self.value)
        return math.erfc(abs(self.value) / self.error / math.sqrt(2))


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    influence: Array  # one entry for each independent event

    @property
    def error(self) -> float:
        return math.sqrt(self.influence @ self.influence)

    @property
    def measured(self) -> Measurement:
        return Measurement(self.value, self.error)

    def entries(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_error": self.error}

    def __add__(self, other: Estimate) -> Estimate:
        return Estimate(self.value + other.value, self.influence + other.influence)

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.influence - other.influence)

    def __truediv__(self, other: Estimate) -> Estimate:
        ratio = np.divide(self.value, other.value)
        return Estimate(ratio, (self.influence - ratio * other.influence) / other.value)

    def times(self, factor: float, plus: float = 0) -> Estimate:
        return Estimate(factor * self.value + plus, factor * self.influence)

    def sqrt(self) -> Estimate:
        root = np.sqrt(self.value)
        return Estimate(root, self.influence / (2 * root or 1))


def average(estimates: list[Estimate]) -> Estimate:
    return sum(estimates[1:], estimates[0]).times(1 / len(estimates))


@dataclass(frozen=True, eq=False)
class Truth:
    """The classes and signed weights of some rows, against which scores are judged."""

    label: Array
    weight: Array
    classes: int = 2
    event: Array | None = None  # a small number for each row, where rows can share an event

    def __len__(self) -> int:
        return len(self.label)

    @cached_property
    def totals(self) -> Array:
        return np.bincount(self.label, self.weight, self.classes)

    @cached_property
    def share(self) -> Array:
        """The weights, scaled to add up to 1 in each class."""
        share: Array = self.weight / self.totals[self.label]
        return share

    @cached_property
    def is_signal(self) -> Array:
        mask: Array = self.label == SIGNAL
        return mask

    @property
    def usable(self) -> bool:
        return bool(np.all(self.totals > 0))

    def take(self, which: Array) -> Truth:
        event = None if self.event is None else np.unique(self.event[which], return_inverse=True)[1]
        return Truth(self.label[which], self.weight[which], self.classes, event)

    def against_rest(self, label: int, *, equal_priors: bool = False) -> Truth:
        """The two-class problem with this class as the signal."""
        weight = self.share if equal_priors else self.weight
        return Truth((self.label != label).astype(np.int32), weight, 2, self.event)

    def estimate(self, value: float, influence: Array) -> Estimate:
        """From the influence of each row. Those of one event fluctuate together."""
        return Estimate(
            float(value), influence if self.event is None else np.bincount(self.event, influence)
        )

    def mean(self, values: Array, where: Array | None = None) -> Estimate:
        """The mean over the classes of their weighted means, over all rows or those `where`."""
        share = self.share
        if where is not None:
            share = Truth(self.label, self.weight * where, self.classes).share
            values = np.where(where, values, 0)
        means = np.bincount(self.label, share * values, self.classes)
        return self.estimate(means.mean(), share * (values - means[self.label]) / self.classes)
