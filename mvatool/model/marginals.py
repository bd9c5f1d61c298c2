"""Products of one-dimensional densities."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.model.linear import sum_of_rows
from mvatool.model.predictor import Predictor, require, require_array
from mvatool.model.transforms import QuantileMap


@dataclass(frozen=True, eq=False)
class Marginals(Predictor):
    """Each output sums a curve of every input, or a constant where the input is missing."""

    curves: tuple[QuantileMap, ...]  # one for each output
    missing: Array  # (outputs, inputs) float64

    def predict(self, x: Array) -> Array:
        result = np.zeros((len(self.curves), x.shape[1]))
        for total, curves, missing in zip(result, self.curves, self.missing, strict=True):
            terms = curves.predict(x)
            np.copyto(terms, missing[:, None], where=np.isnan(terms))
            total[:] = sum_of_rows(terms)
        return result

    def outputs(self, inputs: int) -> int:
        require_array(self.missing, np.float64, (len(self.curves), inputs), "missing")
        require(all(each.outputs(inputs) == inputs for each in self.curves), "a curve is absent")
        return len(self.curves)
