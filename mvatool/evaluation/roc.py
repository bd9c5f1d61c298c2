"""ROC curves with signed weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvatool.evaluation.estimates import Estimate, Truth
from mvatool.evaluation.histograms import VALUES_IN_CACHE
from mvatool.events import BACKGROUND, SIGNAL, Array
from mvatool.sorting import is_first, sorted_with_order
from mvatool.threads import blocks

SEPARATION_BINS = 40


@dataclass(frozen=True, eq=False)
class Roc:
    """What passes `score >= cut`, for every distinct score as the cut.

    Position 0 along the cuts passes nothing, and position k the k highest scores.
    """

    truth: Truth
    scores: Array  # distinct and decreasing
    order: Array  # the events, from the highest score down
    cell: Array  # for each of those: its class's row and its score's position, flattened
    passed: Array  # (2, scores + 1) the weight of signal and of background

    @classmethod
    def of(cls, score: Array, truth: Truth) -> Roc:
        ordered, order = sorted_with_order(score)
        is_new, order = is_first(ordered[::-1]), order[::-1]
        scores, cell = ordered[::-1][is_new], np.cumsum(is_new, dtype=np.intp)
        del ordered
        cell += truth.label[order] * np.intp(len(scores) + 1)
        passed = _running_sums(cell, truth.weight[order], len(scores))
        return cls(truth, scores, order, cell, passed)

    @cached_property
    def efficiency(self) -> Array:
        efficiency: Array = self.passed / self.passed[:, -1:]
        return efficiency

    @cached_property
    def squares(self) -> Array:
        """Like `passed`, for the squared weights."""
        return _running_sums(self.cell, np.square(self.truth.weight[self.order]), len(self.scores))

    @cached_property
    def reached(self) -> Array:
        """The highest efficiency so far: negative weights can make the efficiency itself fall."""
        return np.maximum.accumulate(self.efficiency, axis=1)

    def position(self, cuts: Array | float) -> Array:
        return len(self.scores) - np.asarray(np.searchsorted(self.scores[::-1], cuts))

    def cuts_keeping(self, label: int, efficiencies: Array | float) -> Array:
        """The tightest cuts that keep at least these shares of a class."""
        position = np.searchsorted(self.reached[label], efficiencies)
        cuts: Array = self.scores[np.clip(position, 1, len(self.scores)) - 1]
        return cuts

    def efficiency_error(self, position: Array) -> Array:
        """(2, positions) the binomial error, for weighted events."""
        kept, passing = self.efficiency[:, position], self.squares[:, position]
        failing = self.squares[:, -1:] - passing
        error: Array = np.sqrt(passing * (1 - kept) ** 2 + failing * kept**2) / self.passed[:, -1:]
        return error

    def area(self) -> Estimate:
        """The chance that a signal event outscores a background event, with ties counting half.

        Its error is that of DeLong, DeLong and Clarke-Pearson, with weights.
        """
        # For each event, the share of the other class that it does better than.
        won, positions = np.empty(len(self.cell)), self.passed.shape[1]
        for block in blocks(len(won), VALUES_IN_CACHE):
            is_signal = self.cell[block] < positions
            other = self.cell[block] + np.where(is_signal, positions, -positions)
            above = self.passed.take(other) + self.passed.take(other - 1)
            above /= np.where(is_signal, *2 * self.passed[::-1, -1])
            won[self.order[block]] = np.where(is_signal, 1 - above, above)
        area = float(self.truth.share @ won) / 2
        won -= area
        won *= self.truth.share
        return self.truth.estimate(area, won)

    def signal_efficiency(self, background_efficiency: Array) -> tuple[Array, Array]:
        """Where the curve first reaches these background efficiencies, and the errors."""
        reached = self.reached[BACKGROUND]

        def at(background: Array) -> Array:
            return np.asarray(np.interp(background, reached, self.efficiency[SIGNAL]))

        position = np.searchsorted(reached, background_efficiency).clip(max=len(self.scores))
        own, other = self.efficiency_error(position)
        moved = (at(background_efficiency + other) - at(background_efficiency - other)) / 2
        return at(background_efficiency), np.hypot(own, moved)

    def separation(self) -> float:
        """TMVA's sum of (s - b)^2 / (2 (s + b)), in bins that hold equal shares of s + b."""
        steps = np.linspace(0, 1, SEPARATION_BINS + 1)[:-1] - 1e-9
        edges = np.append(np.searchsorted(self.reached.mean(axis=0), steps), len(self.scores))
        shapes = np.diff(self.efficiency[:, edges]).clip(min=0)
        s, b = shapes[:, shapes.any(axis=0)] / shapes.sum(axis=1, keepdims=True)
        return float(np.sum((s - b) ** 2 / (s + b)) / 2)


def _running_sums(cell: Array, weight: Array, scores: int) -> Array:
    sums = np.bincount(cell, weight, 2 * (scores + 1)).reshape(2, -1)
    return np.cumsum(sums, axis=1, out=sums)


@dataclass(frozen=True, eq=False)
class Curve:
    background_efficiency: Array
    signal_efficiency: Array
    error: Array  # of the signal efficiency


def curve_of(roc: Roc) -> Curve:
    """Enough points to draw, on a linear or a logarithmic scale, down to one background event."""
    one_event = min(roc.squares[BACKGROUND, -1] / roc.passed[BACKGROUND, -1] ** 2, 0.05)
    grid = np.union1d(np.geomspace(one_event, 0.1, 40), np.linspace(0.1, 1, 46))
    return Curve(grid, *roc.signal_efficiency(grid))
