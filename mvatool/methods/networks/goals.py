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
from mvatool.model.network import Network
from mvatool.model.predictor import Predictor
from mvatool.model.transforms import QuantileMap
from mvatool.statistics import weighted_quantiles

RESIDUAL_SAMPLE = 4000
# The flatness penalty is found within groups of this many events. Its push is renewed after so
# many steps, from this range, that it has changed by about this much.
FLAT_GROUP, FLAT_STEPS, FLAT_CHANGE = 20_000, (4, 32), 0.2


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
        self.steps = float(FLAT_STEPS[0])  # for which a push is kept

    def _log_odds(self, network: Network, group: int) -> Array:
        """Right for those of the group's events that take part."""
        rows = self.groups[group].rows
        log_odds = np.zeros(len(range(group, len(self), len(self.groups))), np.float32)
        log_odds[rows] = network.predict(self.x.take(self._events(group), axis=1))[0]
        return log_odds

    def _events(self, group: int) -> Array:
        events: Array = group + len(self.groups) * self.groups[group].rows
        return events

    def _renew_push(self, parameters: Array, group: int) -> float:
        """Returns by how much it has changed."""
        log_odds = self._log_odds(self.architecture.network(parameters), group)
        events = self._events(group)
        weight, push = self.weight[events], self.problem.truth[:, PUSH]
        renewed = self.groups[group].gradient(log_odds) / weight
        change, push[events] = renewed - push[events], renewed
        return float(np.sqrt(change**2 @ weight / (weight.sum() + 1e-300)))

    def follow(self, parameters: Array, order: Array, batch: int) -> Iterator[Array]:
        """Group by group. A stale push overshoots, so it is kept only while it changes little."""
        groups = (order % len(self.groups)).astype(np.uint16)
        ends = np.cumsum(np.bincount(groups))
        for group, own in enumerate(np.split(order[np.argsort(groups, kind="stable")], ends[:-1])):
            start = 0
            while start < len(own):
                change = self._renew_push(parameters, group)
                if start or len(self.groups) == 1:  # Otherwise the last push is an epoch old.
                    factor = np.clip(FLAT_CHANGE / (change + 1e-9), 0.5, 1.25)
                    self.steps = np.clip(self.steps * factor, *FLAT_STEPS)
                end = start + round(self.steps) * batch
                yield own[start:end]
                start = end

    def watched(self, parameters: Array, threads: int) -> float:
        network = self.architecture.network(parameters)
        penalty = sum(
            flatness.penalty(self._log_odds(network, group))
            for group, flatness in enumerate(self.groups)
        )
        return super().watched(parameters, threads) + penalty / self.total_weight
