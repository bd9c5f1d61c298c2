"""What boosting minimises."""

from abc import ABC, abstractmethod

import numpy as np

from mvatool.events import SIGNAL, Array, Events
from mvatool.kernels.boosting import logistic_gradients


class Loss(ABC):
    """A loss on a fixed set of events, as a function of their scores (outputs, events) float32."""

    base: Array  # (outputs,) the score before the first tree

    @abstractmethod
    def gradients(self, score: Array, gradient: Array, hessian: Array, rows: slice) -> None:
        """Fill in the weighted first and second derivatives for these rows."""

    @abstractmethod
    def mean(self, score: Array, rows: slice) -> float:
        """The weighted mean loss of these rows."""


class LogisticLoss(Loss):
    def __init__(self, events: Events) -> None:
        self.is_signal = (events.label == SIGNAL).astype(np.float32)
        self.weight = events.weight.astype(np.float32)
        share = np.average(self.is_signal, weights=events.weight)
        self.base = np.log([share / (1 - share)])

    def gradients(self, score: Array, gradient: Array, hessian: Array, rows: slice) -> None:
        arrays = score[0], self.is_signal, self.weight, gradient[0], hessian[0]
        logistic_gradients(*(array[rows] for array in arrays))

    def mean(self, score: Array, rows: slice) -> float:
        wrong = score[0, rows] * (1 - 2 * self.is_signal[rows])
        losses = np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))
        return float((losses * self.weight[rows]).sum() / self.weight[rows].sum())
