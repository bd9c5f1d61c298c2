"""What boosting minimises in regression: losses of the residual, one target at a time."""

from dataclasses import dataclass, replace

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array, Events
from mvatool.kernels.boosting import leaf_quantiles
from mvatool.methods.trees.losses import Loss, weighted_mean
from mvatool.model.combinations import Chain
from mvatool.model.forest import Forest
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor
from mvatool.statistics import weighted_quantiles

# Quantiles are those of at most this many events.
QUANTILE_EVENTS = 100_000
# Huber's threshold in median absolute residuals: 1.35 sigma, 95% efficient for Gaussian noise.
HUBER_THRESHOLD = 2.0
# Leaves are float32, which cannot hold targets much further from 1 than this factor.
FLOAT32_SCALES = 1e20


@dataclass(frozen=True, eq=False)
class TargetUnits:
    """Trees see (target - centre) / scale, so that the targets' units do not matter."""

    centre: Array  # (targets,) the medians
    scale: Array  # the median distance from there, of the values that are elsewhere

    @classmethod
    def of(cls, events: Events) -> TargetUnits:
        centres, scales = [], []
        for target in events.target:
            centres.append(_quantile(target, events.weight, 0.5))
            elsewhere = target != centres[-1]
            if not elsewhere.any():
                raise UserError("a target has the same value in all the training events")
            distance = np.abs(target[elsewhere] - centres[-1])
            scales.append(_quantile(distance, events.weight[elsewhere], 0.5))
        return cls(np.array(centres), np.array(scales))

    def standardised(self, target: Array) -> Array:
        values: Array = (target - self.centre[:, None]) / self.scale[:, None]
        return values.astype(np.float32)

    def original(self, standardised: Array) -> Array:
        values: Array = standardised * self.scale[:, None] + self.centre[:, None]
        return values

    def restored(self, forest: Forest) -> Predictor:
        """A forest of standardised targets, in the targets' own units."""
        if np.abs(np.log(self.scale)).max() > np.log(FLOAT32_SCALES):
            return Chain.of(forest, Affine(np.diag(self.scale), self.centre))
        sizes = np.diff(forest.root, append=len(forest.value))
        value = forest.value * np.repeat(self.scale[forest.output], sizes)
        base = forest.base * self.scale + self.centre
        return replace(forest, value=value.astype(np.float32), base=base)


class ResidualLoss(Loss):
    largest_step = np.inf

    def __init__(self, target: Array, weight: Array, base: float) -> None:
        self.target, self.weight, self.base = target, weight.astype(np.float32), np.array([base])

    def negligible(self, events: float) -> float:
        """The noise may be any small share of the target's spread, so the events set no scale."""
        return 1e-7

    def residuals(self, score: Array, rows: slice) -> Array:
        residuals: Array = np.subtract(self.target[rows], score[0, rows], dtype=float)
        return residuals


class QuadraticLoss(ResidualLoss):
    def __init__(self, target: Array, weight: Array) -> None:
        super().__init__(target, weight, weighted_mean(target, weight))

    def gradients(self, score: Array, gradient: Array, hessian: Array, rows: slice) -> None:
        hessian[0, rows] = self.weight[rows]
        gradient[0, rows] = self.weight[rows] * (score[0, rows] - self.target[rows])

    def mean(self, score: Array, rows: slice) -> float:
        return weighted_mean(self.residuals(score, rows) ** 2, self.weight[rows])


class QuantileLoss(ResidualLoss):
    """The pinball loss. It has no curvature, so each leaf moves to its residuals' own quantile."""

    def __init__(self, target: Array, weight: Array, quantile: float) -> None:
        super().__init__(target, weight, _quantile(target, weight, quantile))
        self.quantile = quantile

    def prepare(self, score: Array) -> None:
        self.residual = self.target[: score.size] - score[0]

    def gradients(self, score: Array, gradient: Array, hessian: Array, rows: slice) -> None:
        hessian[0, rows] = self.weight[rows]
        gradient[0, rows] = self.weight[rows] * self._slope(self.residual[rows])

    def steps(self, tree: Array, leaf: Array, l2: float) -> Array:
        some = slice(0, len(self.residual), -(-len(self.residual) // QUANTILE_EVENTS))
        residual, weight = self.residual[some].copy(), self.weight[some].copy()
        leaf = leaf[some].copy()
        total = np.bincount(leaf, weight, len(tree))
        quantiles = np.zeros(len(tree))
        order = np.argsort(residual)
        leaf_quantiles(order, residual, leaf, weight, self.quantile * total, quantiles)
        step = quantiles + self._pulls(residual - quantiles[leaf], weight, leaf, total)
        shrunk: Array = step * tree["hessian"] / (tree["hessian"] + l2 + 1e-30)
        return shrunk

    def mean(self, score: Array, rows: slice) -> float:
        residual = self.residuals(score, rows)
        return weighted_mean(residual * (self.quantile - (residual < 0)), self.weight[rows])

    def _slope(self, residual: Array) -> Array:
        slope: Array = (residual < 0) * (1 - self.quantile) - (residual > 0) * self.quantile
        return slope

    def _pulls(self, remainder: Array, weight: Array, leaf: Array, total: Array) -> Array | float:
        """How far beyond its quantile each leaf should go."""
        return 0.0


class HuberLoss(QuantileLoss):
    """Quadratic up to a threshold that follows the residuals, and linear beyond: M-TreeBoost.

    Since the threshold moves, the validation events watch the absolute error instead.
    """

    def __init__(self, target: Array, weight: Array) -> None:
        super().__init__(target, weight, 0.5)

    def prepare(self, score: Array) -> None:
        super().prepare(score)
        typical = _quantile(np.abs(self.residual), self.weight[: score.size], 0.5, most=2000)
        self.threshold = max(HUBER_THRESHOLD * typical, 1e-12)

    def _slope(self, residual: Array) -> Array:
        slope: Array = residual.clip(-self.threshold, self.threshold) / -self.threshold
        return slope

    def _pulls(self, remainder: Array, weight: Array, leaf: Array, total: Array) -> Array:
        clipped = remainder.clip(-self.threshold, self.threshold)
        pulls: Array = np.bincount(leaf, weight * clipped, len(total)) / (total + 1e-30)
        return pulls


def _quantile(values: Array, weight: Array, fraction: float, most: int = QUANTILE_EVENTS) -> float:
    some = slice(None, None, -(-len(values) // most))
    return float(weighted_quantiles(values[some], weight[some], fraction))
