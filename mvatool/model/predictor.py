"""What all predictors have in common."""

from abc import ABC, abstractmethod

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.threads import blocks, map_threads

EVENTS_PER_CALL = 16384


class Predictor(ABC):
    """A function from one table (inputs, events) to another (outputs, events).

    Preprocessing, models and calibration are all predictors. A subclass is a frozen dataclass whose
    fields are arrays, JSON values, predictors or tuples of those. That, and a line in
    `weightfile._MODULES`, is all that storing it takes.
    """

    @abstractmethod
    def predict(self, x: Array) -> Array:
        """The outputs for `x` (float32 or float64). No event's depend on the other events."""

    @abstractmethod
    def outputs(self, inputs: int) -> int:
        """The number of outputs for this many inputs, after checking the fields with `require`.

        Weight files come from anywhere and the kernels trust their arrays, so this must refuse
        every type, shape and index that `predict` could not handle.
        """


def require(condition: object, what: str) -> None:
    if not condition:
        raise UserError(f"the model is inconsistent: {what}")


def require_array(array: object, dtype: type, shape: tuple[int | None, ...], name: str) -> None:
    """Check an array's type and shape; None in `shape` admits any length."""
    require(
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.ndim == len(shape)
        and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)),
        f"'{name}' has the wrong type or shape",
    )


def predict_in_blocks(predictor: Predictor, x: Array, threads: int) -> Array:
    """`predictor.predict(x)` for many events, in pieces that fit the cache, on several threads."""
    pieces = blocks(x.shape[1], EVENTS_PER_CALL) or [slice(0)]
    return np.hstack(map_threads(lambda piece: predictor.predict(x[:, piece]), pieces, threads))
