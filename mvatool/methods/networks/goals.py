"""What a network is trained towards in each task, and how its outputs are then read."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from mvatool.events import SIGNAL, Array, Events
from mvatool.kernels.network_losses import PUSH
from mvatool.methods.base import Context
from mvatool.methods.flatness import Flat, Flatness
from mvatool.methods.networks.objective import Architecture, Objective
from mvatool.methods.trees.residuals import HUBER_THRESHOLD, TargetUnits
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor
from mvatool.model.transforms import QuantileMap
from mvatool.statistics import weighted_quantiles
from mvatool.threads import blocks

RESIDUAL_SAMPLE = 4000
# The flatness penalty is found within groups of this many events, anew after this many steps.
FLAT_GROUP, FLAT_STEPS = 20_000, 8


class Classes:
    """Cross-entropy, whose outputs are log-odds, or a logit for each class."""

    reading: tuple[Predictor, ...] = ()  # the steps from a network's outputs to a fit's

    def __init__(self, context: Context) -> None:
        several = context.task == "multiclass"
        self.labels = np.arange(context.classes) if several else np.array([SIGNAL])
        self.link: Literal["softmax", "logistic"] = "softmax" if several else "logistic"
        self.outputs = len(self.labels)

    def objective(self, architecture: Architecture, events: Events, x: Array) -> Objective:
        target = events.label == self.labels[:, None]
        return Objective(architecture, x, target, events.weight, self.link)

    probe = objective  # the loss that the learning curve shows


class FlatClasses(Classes):
    def __init__(self, context: Context, flat: Flat) -> None:
        super().__init__(context)
        self.flat = flat

    def objective(self, architecture: Architecture, events: Events, x: Array) -> Objective:
        return FlatObjective(architecture, events, x, self.flat)

    probe = objective


class QuadraticClasses:
    """Prosper's eq. 1.1: the output F is trained towards s for signal and b for background."""

    outputs = 1

    def __init__(self, s: float, b: float) -> None:
        self.targets = np.array([s, b])
        probability = Affine(np.array([[1 / (s - b)]]), np.array([-b / (s - b)]))  # eq. 3.9
        # F can pass s and b, so towards the ends the log-odds go on as a straight line.
        log_odds = np.linspace(-4, 4, 161)
        knots = np.concatenate([[-100], 1 / (1 + np.exp(-log_odds)), [101]])
        logit = QuantileMap((knots,), (np.concatenate([[-1000], log_odds, [1000]]),))
        self.reading = probability, logit

    def objective(self, architecture: Architecture, events: Events, x: Array) -> Objective:
        target = self.targets[events.label][None]
        return ResidualObjective(architecture, x, target, events.weight, "quadratic")

    probe = objective


class Targets:
    """Regression, in units where each target is of order 1."""

    link: Literal["identity"] = "identity"

    def __init__(self, train: Events, loss: str, quantile: float) -> None:
        self.loss, self.quantile, self.outputs = loss, quantile, len(train.target)
        self.units = TargetUnits.of(train)
        if loss == "quadratic":  # Here the far tails must be reached too.
            squares = self.units.standardised(train.target).astype(float) ** 2
            spread = np.sqrt(np.average(squares, axis=1, weights=train.weight))
            self.units = replace(self.units, scale=self.units.scale * spread)
        self.reading = (Affine(np.diag(self.units.scale), self.units.centre),)

    def objective(self, architecture: Architecture, events: Events, x: Array) -> Objective:
        target = self.units.standardised(events.target)
        return ResidualObjective(architecture, x, target, events.weight, self.loss, self.quantile)

    def probe(self, architecture: Architecture, events: Events, x: Array) -> Objective:
        """Huber's threshold moves, so the absolute error is watched instead."""
        loss, target = (
            self.loss.replace("huber", "quantile"),
            self.units.standardised(events.target),
        )
        return Objective(architecture, x, target, events.weight, loss, self.quantile)


Goal = Classes | QuadraticClasses | Targets


class ResidualObjective(Objective):
    """Each target counts in inverse proportion to its noise, and Huber's threshold follows that."""

    moves = True

    def adapt(self, parameters: Array) -> None:
        some = slice(None, None, -(-len(self) // RESIDUAL_SAMPLE))
        outputs = self.architecture.network(parameters).predict(self.x[:, some])
        distance, weight = np.abs(outputs - self.target[:, some], dtype=float), self.weight[some]
        if self.loss == "huber":
            typical = np.array([weighted_quantiles(row, weight, 0.5) for row in distance])
            self.problem.shape[:] = np.maximum(HUBER_THRESHOLD * typical, 1e-6)
            distance = np.minimum(distance, self.problem.shape[:, None])
        power = 1 if self.loss == "quantile" else 2
        noise = np.average(distance**power, axis=1, weights=weight) + 1e-10
        self.noise = noise.min()
        self.problem.emphasis[:] = self.noise / noise


class FlatObjective(Objective):
    """Cross-entropy, and the push of the flatness penalty."""

    def __init__(self, architecture: Architecture, events: Events, x: Array, flat: Flat) -> None:
        super().__init__(architecture, x, (events.label == SIGNAL)[None], events.weight, "logistic")
        count = -(-len(events) // FLAT_GROUP)
        self.groups = [Flatness(flat, events.take(slice(k, None, count))) for k in range(count)]

    def _log_odds(self, parameters: Array, group: int) -> tuple[Array, Array]:
        """The group's events that take part, and log-odds that are right for those."""
        members = np.arange(group, len(self), len(self.groups))
        rows, log_odds = self.groups[group].rows, np.zeros(len(members), np.float32)
        x = self.x.take(members[rows], axis=1)
        log_odds[rows] = self.architecture.network(parameters).predict(x)[0]
        return members[rows], log_odds

    def follow(self, parameters: Array, order: Array, batch: int) -> Iterator[Array]:
        count = len(self.groups)
        order = order[np.argsort(order % count, kind="stable")]
        for piece in blocks(len(order), FLAT_STEPS * batch):
            for group in np.unique(order[piece] % count):
                events, log_odds = self._log_odds(parameters, group)
                push = self.groups[group].gradient(log_odds) / self.weight[events]
                self.problem.truth[events, PUSH] = push
            yield order[piece]

    def watched(self, parameters: Array, threads: int) -> float:
        penalty = sum(
            flatness.penalty(self._log_odds(parameters, group)[1])
            for group, flatness in enumerate(self.groups)
        )
        return super().watched(parameters, threads) + penalty / self.total_weight
