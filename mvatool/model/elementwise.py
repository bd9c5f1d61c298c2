"""Fixed functions of each input."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.model.predictor import Predictor, require

# LightGBM reads every number up to this size as zero.
ZERO = float(np.float32(1e-35))


def _within(share: Array, margin: float) -> Array:
    """TMVA's way to keep a share off 0 and 1, which puts NaN at the bottom."""
    return np.asarray(np.minimum(np.fmax(share, margin), 1 - margin))


def _normal_quantile(share: Array) -> Array:
    from scipy.special import ndtri

    return np.asarray(ndtri(_within(share, 5e-9)))


def _normal_share(pull: Array) -> Array:
    from scipy.special import ndtr

    return np.asarray(ndtr(pull))


FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "float32": lambda x: x.astype(np.float32),
    "tanh": np.tanh,
    "abs": np.abs,
    "square": np.square,
    "log": np.log,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "bell": lambda x: np.exp(-x * x),
    "zero_is_missing": lambda x: np.where(np.abs(x) <= ZERO, np.nan, x),
    "share": lambda x: _within(x, 1e-9),
    "normal_quantile": _normal_quantile,
    "normal_share": _normal_share,
}


@dataclass(frozen=True, eq=False)
class Elementwise(Predictor):
    """One of FUNCTIONS, of each input."""

    function: str

    def predict(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return FUNCTIONS[self.function](x.astype(float, copy=False))

    def outputs(self, inputs: int) -> int:
        require(self.function in FUNCTIONS, "a function is unknown")
        return inputs
