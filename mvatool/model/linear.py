"""Linear and quadratic functions of the inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvatool.events import Array
from mvatool.kernels.linear import affine
from mvatool.model.predictor import Predictor, require, require_array


@dataclass(frozen=True, eq=False)
class Affine(Predictor):
    """matrix @ x + offset."""

    matrix: Array  # (outputs, inputs) float64
    offset: Array  # (outputs,) float64

    @cached_property
    def _arrays(self) -> tuple[Array, Array]:
        return _doubles(self.matrix), _doubles(self.offset)

    def predict(self, x: Array) -> Array:
        result = np.empty((len(self.offset), x.shape[1]))
        affine(*self._arrays, _doubles(x), result)
        return result

    def outputs(self, inputs: int) -> int:
        require_array(self.offset, np.float64, (None,), "offset")
        require_array(self.matrix, np.float64, (len(self.offset), inputs), "matrix")
        return len(self.offset)


def _doubles(array: Array) -> Array:
    """In the one layout for which the kernel is compiled."""
    return np.require(array, float, ["C", "W"])


def sum_of_rows(table: Array) -> Array:
    """`table.sum(axis=0)`, whose order of adding would depend on the number of events."""
    total = np.empty((1, table.shape[1]))
    affine(np.ones((1, len(table))), np.zeros(1), _doubles(table), total)
    return total.ravel()


@dataclass(frozen=True, eq=False)
class Gaussians(Predictor):
    """The logarithms of several Gaussians: constant - |whiten(x)|^2 / 2 for each."""

    whiten: tuple[Affine, ...]
    constant: Array  # (Gaussians,) float64

    def predict(self, x: Array) -> Array:
        x = _doubles(x)
        result = np.empty((len(self.whiten), x.shape[1]))
        for total, whiten, constant in zip(result, self.whiten, self.constant, strict=True):
            pulls = whiten.predict(x)
            total[:] = constant - sum_of_rows(np.square(pulls, out=pulls)) / 2
        return result

    def outputs(self, inputs: int) -> int:
        require_array(self.constant, np.float64, (len(self.whiten),), "constant")
        require(all(whiten.outputs(inputs) for whiten in self.whiten), "a Gaussian has no axes")
        return len(self.whiten)
