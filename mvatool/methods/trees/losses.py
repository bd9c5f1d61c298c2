"""What boosting minimises in classification."""

from abc import ABC, abstractmethod

import numpy as np

from mvatool.events import SIGNAL, Array, Events
from mvatool.kernels.boosting import logistic_gradients, softmax_gradients


class Loss(ABC):
    """A loss on a fixed set of events, as a function of their scores (outputs, events) float32."""

    base: Array  # (outputs,) the score before the first tree
    # No Newton step goes further than this: nearly pure leaves would overshoot.
    largest_step = 10.0

    def prepare(self, score: Array) -> None:  # noqa: B027
        """Before each round: the work that needs the scores of all the fitted events at once."""

    @abstractmethod
    def gradients(self, score: Array, gradient: Array, hessian: Array, rows: slice) -> None:
        """Fill in the weighted first and second derivatives for these rows."""

    def steps(self, tree: Array, leaf: Array, l2: float) -> Array:
        """How far each node of a tree should move its events; `leaf` gives each event's node."""
        step: Array = -tree["gradient"] / (tree["hessian"] + l2 + 1e-30)
        return step.clip(-self.largest_step, self.largest_step)

    @abstractmethod
    def mean(self, score: Array, rows: slice) -> float:
        """The weighted mean loss of these rows."""

    def negligible(self, events: float) -> float:
        """A fall of the mean loss of this many effective events that is no reason to go on."""
        return max(1e-6, 0.03 / events)


def weighted_mean(values: Array, weight: Array) -> float:
    return float((values * weight).sum() / weight.sum())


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
        return weighted_mean(losses, self.weight[rows])


class SoftmaxLoss(Loss):
    def __init__(self, events: Events) -> None:
        self.label, self.weight = events.label, events.weight.astype(np.float32)
        totals = np.bincount(events.label, events.weight)
        self.base = np.log(totals / totals.mean())

    def gradients(self, score: Array, gradient: Array, hessian: Array, rows: slice) -> None:
        softmax_gradients(score, self.label, self.weight, gradient, hessian, rows.start, rows.stop)

    def mean(self, score: Array, rows: slice) -> float:
        logits = score[:, rows] - score[:, rows].max(axis=0)
        own = np.take_along_axis(logits, self.label[None, rows], axis=0)[0]
        return weighted_mean(np.log(np.exp(logits).sum(axis=0)) - own, self.weight[rows])


class RealAdaBoostLoss(LogisticLoss):
    """exp(-y F / 2) for y = +-1, which is least where F is the log-odds.

    Each tree is fitted to y by least squares, that is with the Gini index, under the weights
    w exp(-y F / 2). The validation events watch the logistic loss, which outliers do not rule.
    """

    def __init__(self, events: Events) -> None:
        super().__init__(events)
        self.sign = 2 * self.is_signal - 1

    def prepare(self, score: Array) -> None:
        exponent, weight = score[0] * self.sign[: score.size] / -2, self.weight[: score.size]
        self.boosted = weight * np.exp(exponent - exponent.max())
        self.boosted *= weight.sum() / self.boosted.sum()

    def gradients(self, score: Array, gradient: Array, hessian: Array, rows: slice) -> None:
        hessian[0, rows] = self.boosted[rows]
        gradient[0, rows] = -self.sign[rows] * self.boosted[rows]

    def steps(self, tree: Array, leaf: Array, l2: float) -> Array:
        """The log-odds of each leaf."""
        return self._log_odds(super().steps(tree, leaf, l2))

    def _log_odds(self, mean_sign: Array) -> Array:
        limit = np.tanh(self.largest_step / 2)
        log_odds: Array = 2 * np.arctanh(np.clip(mean_sign, -limit, limit))
        return log_odds


class AdaBoostLoss(RealAdaBoostLoss):
    def steps(self, tree: Array, leaf: Array, l2: float) -> Array:
        """Each leaf votes +-log((1 - error) / error), with the error of the whole tree."""
        vote, fitted = -np.sign(tree["gradient"]), len(self.boosted)
        excess = np.bincount(leaf[:fitted], self.boosted * self.sign[:fitted], len(tree))
        steps: Array = vote * self._log_odds(vote @ excess / (self.boosted.sum() + l2))
        return steps
