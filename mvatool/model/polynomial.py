"""The terms of a polynomial in several variables."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.model.combinations import Select
from mvatool.model.predictor import Predictor, require, require_array

# Inputs are held within this, so that no term overflows.
LARGEST_INPUT = 1e6


@dataclass(frozen=True, eq=False)
class Monomials(Predictor):
    """Term k is input `variable[k]` times the earlier term `parent[k]`, or alone if that is -1."""

    parent: Array  # (terms,) int32
    variable: Array  # (terms,) int32

    def predict(self, x: Array) -> Array:
        terms: Array = np.clip(x.astype(float), -LARGEST_INPUT, LARGEST_INPUT)[self.variable]
        for term, parent in zip(terms, self.parent, strict=True):
            if parent >= 0:
                term *= terms[parent]
        return terms

    def outputs(self, inputs: int) -> int:
        terms = Select(self.variable).outputs(inputs)
        require_array(self.parent, np.int32, (terms,), "parent")
        require(np.all(self.parent < np.arange(terms)), "a term comes before its parent")
        return terms
