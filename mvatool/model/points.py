"""What the predictors that compare an event with stored points have in common."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvatool.events import Array
from mvatool.kernels.leaves import LEAF
from mvatool.model.predictor import Predictor, require, require_array

# Coordinates are held within this, so that squared distances are finite in float32.
LARGEST_COORDINATE = 1e12


@dataclass(frozen=True, eq=False)
class StoredPoints(Predictor):
    metric: Predictor  # from the inputs to coordinates in which distances are Euclidean
    points: Array  # (coordinates, points) float32
    values: Array  # (rows, points) float32: what is summed over the points near an event

    @cached_property
    def leaves(self) -> Array:
        return as_leaves(self.points)

    @cached_property
    def leaf_values(self) -> Array:
        return whole_leaves(self.values)

    def events(self, x: Array) -> Array:
        """The coordinates of `x` as the kernels take them, (events, coordinates)."""
        return np.array(coordinates(self.metric, x).T, order="C")

    def check_points(self, inputs: int) -> int:
        """The number of points, after checking them."""
        require_array(self.points, np.float32, (self.metric.outputs(inputs), None), "points")
        require_array(self.values, np.float32, (None, self.points.shape[1]), "values")
        require(self.points.size and self.values.size, "no points are stored")
        within = np.all(np.abs(self.points) <= np.float32(LARGEST_COORDINATE))
        require(within and np.isfinite(self.values).all(), "a stored point is not finite")
        return int(self.points.shape[1])


def coordinates(metric: Predictor, x: Array) -> Array:
    """Finite float32 coordinates. A training event gets exactly those that were stored for it."""
    largest = np.finfo(np.float32).max
    mapped = metric.predict(np.clip(x, -largest, largest).astype(np.float32))
    # fmin and fmax also take the place of NaN, which would lead the kernels astray.
    held: Array = np.fmax(np.fmin(mapped, LARGEST_COORDINATE), -LARGEST_COORDINATE)
    return held.astype(np.float32)


def as_leaves(points: Array) -> Array:
    """(leaves, coordinates, LEAF), with the last point repeated to fill the last leaf."""
    filled = whole_leaves(points, None)
    return np.array(filled.reshape(len(points), -1, LEAF).swapaxes(0, 1), order="C")


def whole_leaves(array: Array, filler: float | None = 0) -> Array:
    """The array with its last axis filled up to a multiple of LEAF; None repeats the last entry."""
    length = array.shape[-1]
    filled = np.empty((*array.shape[:-1], length + -length % LEAF), array.dtype)
    filled[..., :length] = array
    filled[..., length:] = array[..., -1:] if filler is None else filler
    return filled
