"""Votes of the stored events near an event: nearest neighbours and range searches."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvatool.events import Array
from mvatool.kernels.neighbours import Index, neighbour_sums, scratch_for
from mvatool.model.points import LARGEST_COORDINATE, StoredPoints, whole_leaves
from mvatool.model.predictor import require, require_array


@dataclass(frozen=True, eq=False)
class Neighbours(StoredPoints):
    """From `prior` plus the sum of the values in a sphere or a box around the event.

    The volume grows to hold k events and all that tie with the last, or if k is 0 has the given
    radius. A point at distance d counts 1 - taper * (d / radius)^2. Of the events at distance zero
    an average one is left out, so that a training event does not vote for itself.

    Any order of the points gives the right answer, and that of a k-d tree gives it quickly.
    """

    count: Array  # (points,) int32: the events that each point stands for
    prior: Array  # (rows,) float64
    means: bool  # the outputs are the later sums over the first; otherwise the log of each sum
    k: int
    radius: float
    box: bool
    taper: float

    @cached_property
    def _index(self) -> Index:
        lower, upper = (
            whole_leaves(edge(self.leaves, axis=2).T, np.inf) for edge in (np.min, np.max)
        )
        return Index(self.leaves, lower, upper, whole_leaves(self.count), self.leaf_values)

    def predict(self, x: Array) -> Array:
        events, sums = self.events(x), np.empty((x.shape[1], len(self.values)))
        volume = self.k, float(self.radius) ** 2, bool(self.box), float(self.taper)
        neighbour_sums(self._index, events, *volume, scratch_for(self._index), sums)
        totals = np.ascontiguousarray((sums + self.prior).T)
        return totals[1:] / totals[0] if self.means else np.log(totals)

    def outputs(self, inputs: int) -> int:
        require_array(self.count, np.int32, (self.check_points(inputs),), "count")
        require_array(self.prior, np.float64, (len(self.values),), "prior")
        require(self.count.min() > 0 and self.count.sum() < 2**31, "a count is out of range")
        require(isinstance(self.k, int) and 0 <= self.k < 2**31, "'k' is out of range")
        require(0 <= self.radius <= LARGEST_COORDINATE, "'radius' is out of range")
        require(0 <= self.taper < 1, "'taper' is out of range")
        weights = slice(1 if self.means else None)
        positive = self.prior[weights].min() > 0 and self.values[weights].min() >= 0
        require(positive, "a weight is negative")
        return len(self.values) - bool(self.means)
