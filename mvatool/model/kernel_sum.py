"""Sums of a kernel function over stored points: Parzen densities and support vector machines."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvatool.events import Array
from mvatool.kernels.kernel_sums import TILE, parzen_sums, similarity_sums
from mvatool.model.points import StoredPoints, whole_leaves
from mvatool.model.predictor import require, require_array

HIGHEST_DEGREE = 7
# With these, and coordinates as they are held, every exponent is finite in float32.
NARROWEST, WIDEST = 1e-5, 1e12
NO_HEIGHT = -1e36
# Added to sums whose largest term is about 1, so that no class is ever impossible.
LEAST_SUM = 1e-18


@dataclass(frozen=True, eq=False)
class KernelSum(StoredPoints):
    """offset + the sum of values * K(point, event).

    K is (1 + point . event)^degree, or for degree 0, exp(-|point - event|^2).
    """

    offset: Array  # (rows,) float64
    degree: int

    def predict(self, x: Array) -> Array:
        sums = np.tile(self.offset, (x.shape[1], 1))
        add_similarities(self.leaves, self.leaf_values, self.degree, self.events(x), sums)
        return np.ascontiguousarray(sums.T)

    def outputs(self, inputs: int) -> int:
        self.check_points(inputs)
        require_array(self.offset, np.float64, (len(self.values),), "offset")
        valid = isinstance(self.degree, int) and 0 <= self.degree <= HIGHEST_DEGREE
        require(valid, "'degree' is out of range")
        return len(self.offset)


def add_similarities(leaves: Array, values: Array, degree: int, events: Array, sums: Array) -> None:
    """sums[event, row] += the sum of values[row] * K(point, event), over whole leaves."""
    similarity_sums(leaves, values, degree, events, np.empty(TILE, np.float32), sums)


@dataclass(frozen=True, eq=False)
class Parzen(StoredPoints):
    """offset + the log of the sum of values * exp(-(distance / width)^2 / 2) / width^coordinates.

    Of the events at distance zero an average one is left out, so that a training event does not
    raise its own density.
    """

    count: Array  # (points,) int32: the events that each point stands for
    width: Array  # (points,) float64
    offset: float

    @cached_property
    def _shapes(self) -> Array:
        height = len(self.points) * np.log(self.width.min() / self.width)
        with np.errstate(divide="ignore"):
            own_height = np.maximum(height + np.log1p(-1 / self.count), NO_HEIGHT)
        heights = whole_leaves(np.array([height, own_height]), NO_HEIGHT)
        return np.vstack([whole_leaves(0.5 / self.width**2), heights]).astype(np.float32)

    def predict(self, x: Array) -> Array:
        events, values = self.events(x), self.leaf_values
        sums = np.zeros((len(events), len(values)))
        tile, shift = np.empty(TILE, np.float32), np.full(len(events), NO_HEIGHT, np.float32)
        parzen_sums(self.leaves, self._shapes, values, events, tile, sums, shift)
        log_sums = np.log(np.ascontiguousarray(sums.T) + LEAST_SUM)
        # Rounding must not lose the difference between the rows beside a huge shift.
        log_sums += np.maximum(shift, -1e6)
        result: Array = log_sums + (self.offset - len(self.points) * np.log(self.width.min()))
        return result

    def outputs(self, inputs: int) -> int:
        require_array(self.count, np.int32, (self.check_points(inputs),), "count")
        require_array(self.width, np.float64, self.count.shape, "width")
        require(self.count.min() > 0 and self.values.min() >= 0, "a weight is negative")
        valid = np.all((self.width >= NARROWEST) & (self.width <= WIDEST))
        require(valid and np.isfinite(self.offset), "a width is out of range")
        return len(self.values)
