"""A density that lives in a box."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.model.predictor import Predictor, require, require_array


@dataclass(frozen=True, eq=False)
class BoxDensity(Predictor):
    """The log density `inside` where lower <= x <= upper, and minus infinity elsewhere."""

    inside: Predictor
    lower: Array  # (inputs,) float64
    upper: Array

    def predict(self, x: Array) -> Array:
        outside = ((x < self.lower[:, None]) | (x > self.upper[:, None])).any(axis=0)
        return np.where(outside, -np.inf, self.inside.predict(x))

    def outputs(self, inputs: int) -> int:
        require_array(self.lower, np.float64, (inputs,), "lower")
        require_array(self.upper, np.float64, (inputs,), "upper")
        require(self.inside.outputs(inputs) == 1, "a density is one output")
        return 1
