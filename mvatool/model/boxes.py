"""Rectangular cuts."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.model.predictor import Predictor, require, require_array


@dataclass(frozen=True, eq=False)
class Boxes(Predictor):
    """The highest `value` of the boxes that an event is in, or `outside` if it is in none.

    It is in a box if `low < x <= high`, in float32, for each variable that has a finite bound
    there. So a missing value fails every cut on it.
    """

    low: Array  # (boxes, inputs) float32, -inf where there is no cut
    high: Array  # (boxes, inputs) float32, inf where there is no cut
    value: Array  # (boxes,) float64, in increasing order
    outside: float

    def predict(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            x = np.asarray(x, np.float32)
        result = np.full((1, x.shape[1]), self.outside, float)
        for low, high, value in zip(self.low, self.high, self.value, strict=True):
            inside = np.ones(x.shape[1], bool)
            for k in np.flatnonzero(low > -np.inf):
                inside &= x[k] > low[k]
            for k in np.flatnonzero(high < np.inf):
                inside &= x[k] <= high[k]
            np.putmask(result, inside, value)
        return result

    def outputs(self, inputs: int) -> int:
        require_array(self.value, np.float64, (None,), "value")
        require_array(self.low, np.float32, (len(self.value), inputs), "low")
        require_array(self.high, np.float32, self.low.shape, "high")
        require(not np.isnan([self.low, self.high]).any(), "a cut is not a number")
        values = np.append(float(self.outside), self.value)
        require(np.isfinite(values).all() and np.all(np.diff(values) >= 0), "boxes are unordered")
        return 1
