"""Maps of each variable on its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvatool.events import Array
from mvatool.kernels.interpolation import GROUP, interpolate
from mvatool.model.predictor import Predictor, require, require_array


@dataclass(frozen=True, eq=False)
class QuantileMap(Predictor):
    """`numpy.interp(x[k], knots[k], values[k])` for each input k, with x rounded to float32.

    It is linear between the knots and constant beyond them. A missing value stays missing.
    """

    knots: tuple[Array, ...]  # float64, strictly increasing
    values: tuple[Array, ...]  # float64

    @cached_property
    def _tables(self) -> tuple[Array, ...]:
        """Every map's tables in a row, and where each one's start."""
        tables = [_search_tables(*curve) for curve in zip(self.knots, self.values, strict=True)]
        starts = np.cumsum([[0, 0, 0], *([len(table) for table in own] for own in tables)], axis=0)
        return *map(np.concatenate, zip(*tables, strict=True)), starts

    def predict(self, x: Array) -> Array:
        if x.dtype != np.float32:
            x = np.clip(x, np.finfo(np.float32).min, np.finfo(np.float32).max)
        result = np.empty(x.shape)
        if len(x):
            interpolate(np.require(x, np.float32, ["C", "W"]), *self._tables, result)
        return result

    def outputs(self, inputs: int) -> int:
        require(len(self.knots) == len(self.values) == inputs, "an input has no map")
        for knots, values in zip(self.knots, self.values, strict=True):
            require_array(knots, np.float64, (None,), "knots")
            require_array(values, np.float64, knots.shape, "values")
            require(len(knots) and np.isfinite([knots, values]).all(), "a map is not finite")
            require(np.all(np.diff(knots) > 0), "the knots are not in order")
        return inputs


def _search_tables(knots: Array, values: Array) -> tuple[Array, Array, Array]:
    slopes = np.concatenate([[0], np.diff(values) / np.diff(knots), [0]])
    segments = np.column_stack([np.append(knots[0], knots), np.append(values[0], values), slopes])
    # Rounded down, a float32 is above an end exactly when it is above the knot.
    with np.errstate(over="ignore"):
        ends = knots.astype(np.float32)
        ends = np.where(ends > knots, np.nextafter(ends, -np.inf), ends)
    fine = _padded(ends)
    return _padded(fine[GROUP - 1 :: GROUP]), fine, segments


def _padded(ends: Array) -> Array:
    return np.pad(ends, (0, GROUP - len(ends) % GROUP), constant_values=np.inf)
