"""Mixtures of densities."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.model.linear import sum_of_rows
from mvatool.model.predictor import Predictor, require


@dataclass(frozen=True, eq=False)
class Mixture(Predictor):
    """The log of the sum of exp(input), for inputs that are the logs of weighted components."""

    with_component: bool = False  # a second output: the number of the largest input

    def predict(self, x: Array) -> Array:
        top = x.max(axis=0)
        log_density = top + np.log(sum_of_rows(np.exp(x - top)))
        return np.array([log_density, x.argmax(axis=0)] if self.with_component else [log_density])

    def outputs(self, inputs: int) -> int:
        require(inputs, "a mixture has no components")
        return 2 if self.with_component else 1
