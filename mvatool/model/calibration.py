"""The map from a method's own scale to log-odds."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.kernels.calibration import soft_steps
from mvatool.model.predictor import Predictor, require, require_array


@dataclass(frozen=True, eq=False)
class Calibration(Predictor):
    """offset + slope * s + the sum of height * tanh((s - centre) / width), for the first input s.

    The slope is positive and no height is negative, so it is smooth and strictly increasing.
    Further inputs pass through.
    """

    offset: float
    slope: float
    height: Array
    centre: Array
    width: Array

    def predict(self, x: Array) -> Array:
        result = np.array(x, float, order="C")
        steps = np.array([self.height, self.centre, self.width])
        soft_steps(float(self.offset), float(self.slope), steps, result[0].copy(), result[0])
        return result

    def outputs(self, inputs: int) -> int:
        require_array(self.height, np.float64, (None,), "height")
        require_array(self.centre, np.float64, self.height.shape, "centre")
        require_array(self.width, np.float64, self.height.shape, "width")
        increasing = self.slope > 0 and np.all(self.height >= 0) and np.all(self.width > 0)
        require(inputs and increasing, "the calibration is not increasing")
        return inputs
