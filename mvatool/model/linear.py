"""Linear and quadratic functions of the inputs."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.kernels.linear import affine
from mvatool.model.predictor import Predictor, require, require_array


@dataclass(frozen=True, eq=False)
class Affine(Predictor):
    """matrix @ x + offset."""

    matrix: Array  # (outputs, inputs) float64
    offset: Array  # (outputs,) float64

    def predict(self, x: Array) -> Array:
        result = np.empty((len(self.offset), x.shape[1]))
        matrix, offset, x = (
            np.require(a, float, ["C", "W"]) for a in (self.matrix, self.offset, x)
        )
        affine(matrix, offset, x, result)
        return result

    def outputs(self, inputs: int) -> int:
        require_array(self.offset, np.float64, (None,), "offset")
        require_array(self.matrix, np.float64, (len(self.offset), inputs), "matrix")
        return len(self.offset)


@dataclass(frozen=True, eq=False)
class Gaussians(Predictor):
    """The logarithms of several Gaussians: constant - |whiten(x)|^2 / 2 for each."""

    whiten: tuple[Affine, ...]
    constant: Array  # (Gaussians,) float64

    def predict(self, x: Array) -> Array:
        x = x.astype(float)
        result = np.repeat(self.constant[:, None], x.shape[1], axis=1)
        for total, whiten in zip(result, self.whiten, strict=True):
            for pull in whiten.predict(x):
                total -= pull * pull / 2
        return result

    def outputs(self, inputs: int) -> int:
        require_array(self.constant, np.float64, (len(self.whiten),), "constant")
        require(all(whiten.outputs(inputs) for whiten in self.whiten), "a Gaussian has no axes")
        return len(self.whiten)
