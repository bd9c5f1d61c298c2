"""Logistic regression under an L1 penalty, on terms that take one byte per event."""

import numpy as np

from mvatool.events import Array, Events
from mvatool.kernels.lasso import correlate, moments, sweep
from mvatool.methods.trees.losses import LogisticLoss

MOST_NEWTON_STEPS, MOST_SWEEPS = 30, 30


class Lasso:
    """Minimises the summed loss plus `penalty * sum(price * |coefficient|)`.

    Each `solve` starts from the last one's answer, which is what makes a path of penalties quick.
    """

    def __init__(self, design: Array, price: Array, events: Events) -> None:
        self.design, self.price, self.loss = design, price, LogisticLoss(events)
        self.coefficient, self.offset = np.zeros(len(design)), float(self.loss.base[0])
        self.score = np.full((1, len(events)), self.offset, np.float32)

    def emptying_penalty(self, fitted: int) -> float:
        """The least penalty that keeps every coefficient at zero, before the first `solve`."""
        return float(np.max(self._slopes(self._derivatives(fitted)[0]) / self.price))

    def solve(self, penalty: float, fitted: int, tolerance: float) -> None:
        """Fit the first `fitted` events, until a sweep saves less loss than `tolerance`."""
        prices, coefficient = penalty * self.price, self.coefficient
        mean, spread = np.zeros((2, len(coefficient)))
        for _ in range(MOST_NEWTON_STEPS):
            gradient, hessian = self._derivatives(fitted)
            terms = np.flatnonzero((coefficient != 0) | (self._slopes(gradient) > prices))
            moments(self.design, terms, hessian, mean, spread)
            before, state = coefficient.copy(), (coefficient, gradient, hessian, self.score[0])
            saved: list[float] = []
            while len(saved) < MOST_SWEEPS and min(saved, default=np.inf) > tolerance:
                saved.append(sweep(self.design, terms, mean, spread, prices, *state))
                terms = terms[coefficient[terms] != 0]
            self.offset -= float(mean @ (coefficient - before))
            if len(saved) == 1:
                break

    def _derivatives(self, fitted: int) -> tuple[Array, Array]:
        """By each event's score, after a Newton step of the offset."""
        gradient, hessian = np.zeros((2, *self.score.shape), np.float32)
        self.loss.gradients(self.score, gradient, hessian, slice(0, fitted))
        step = -float(gradient.sum(dtype=float) / hessian.sum(dtype=float))
        self.offset += step
        self.score += step
        return gradient[0] + step * hessian[0], hessian[0]

    def _slopes(self, gradient: Array) -> Array:
        slopes = np.empty(len(self.design))
        correlate(self.design, gradient, slopes)
        return np.abs(slopes)
