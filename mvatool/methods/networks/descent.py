"""Ways down a network's loss, watched by the validation events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.kernels.backpropagation import (
    ADAM,
    SGD,
    Descent,
    Pace,
    Workspace,
    descend,
    draw_by_weight,
)
from mvatool.methods.base import Context
from mvatool.methods.networks.objective import Architecture, Objective
from mvatool.methods.team import Team
from mvatool.model.findings import LearningCurve

# A batch is shared among threads in pieces of at least this many events, and this many events
# times parameters; with less, the threads would mostly wait for each other.
EVENTS_PER_SHARE, WORK_PER_SHARE, MOST_SHARES = 128, 300_000, 8
# A smaller relative fall of the validation loss does not count as progress.
TOLERANCE = 1e-4
# Where the objective follows the fit, L-BFGS starts afresh after this many iterations.
ITERATIONS_PER_STAGE = 25
# An input's weights count as at least this large, which keeps their penalty finite.
SMALLEST_SPREAD = 0.01


@dataclass(frozen=True)
class Plan:
    optimiser: Literal["adam", "sgd", "lbfgs"]
    epochs: int
    patience: int | None = None  # epochs without progress; None: run all the epochs
    batch: int | None = None  # None: all the events, each with its weight
    rate: float = 0.0
    rate_decay: float = 0.0  # the share of the rate that is lost after each epoch
    weight_decay: float = 0.0
    shrinkage: float = 0.0  # decoupled decay: a step takes rate * shrinkage of every parameter
    averaged_epochs: float = 0.0  # the result is a running mean over about this many
    dropout: float = 0.0
    relevance: float = 0.0  # the strength of relevance determination; 1 is the full prior
    slack: float = 0.0  # a later epoch counts as better unless its loss is higher by this share


class Watch:
    """Keeps the learning curve and the best parameters, and says when to stop.

    `probes` are the losses of some training events and of the validation events, or none.
    """

    def __init__(self, probes: Sequence[Objective], plan: Plan, context: Context) -> None:
        self.probes, self.plan, self.context = probes, plan, context
        self.losses: list[list[float]] = []
        self.chosen = self._lowest = self._progressed = 0

    def stops_after(self, parameters: Array) -> bool:
        self.losses.append(
            [probe.watched(parameters, self.context.threads) for probe in self.probes]
        )
        if not (np.isfinite(parameters).all() and np.isfinite(self.losses[-1]).all()):
            raise UserError("the training diverged: lower `learning_rate`, or scale the variables")
        epoch, patience = len(self.losses), self.plan.patience
        self.context.progress(epoch / self.plan.epochs)
        self.latest = parameters.astype(np.float32)
        is_best = not patience or self._beats(self._lowest, by=-self.plan.slack)
        if is_best:
            self.best, self.chosen = self.latest, epoch
        if patience and self._beats(self._lowest, by=0):
            self._lowest = epoch
        if (
            not patience
            or (is_best and self.plan.slack)
            or self._beats(self._progressed, TOLERANCE)
        ):
            self._progressed = epoch
        # A fit that has taken long to get here also takes long to show more progress.
        stalled = epoch - self._progressed >= max(patience or 1, self._progressed // 4)
        return stalled or epoch == self.plan.epochs

    def _beats(self, epoch: int, by: float) -> bool:
        return not epoch or self.losses[-1][-1] < (1 - by) * self.losses[epoch - 1][-1]

    @property
    def curve(self) -> LearningCurve:
        training, validation = np.transpose(self.losses)
        steps = np.arange(1, len(training) + 1)
        return LearningCurve("epochs", steps, training, validation, self.chosen)


def minimise(
    objective: Objective, probes: Sequence[Objective], plan: Plan, context: Context
) -> Watch:
    """Train from a random start. The parameters are the result's `best`."""
    rng, watch = context.rng(), Watch(probes, plan, context)
    start = objective.architecture.initial(rng)
    if plan.optimiser == "lbfgs":
        _by_lbfgs(objective, start, plan, watch)
    else:
        _by_steps(objective, start, plan, watch, rng)
    return watch


def input_spreads(architecture: Architecture, parameters: Array) -> Array:
    """The root mean square of the weights that leave each input."""
    weights = architecture.weights(parameters)[0].astype(float)
    spreads: Array = np.sqrt(np.mean(weights**2, axis=0))
    return spreads


def _penalty(objective: Objective, parameters: Array, plan: Plan) -> Array:
    """Each parameter's weight decay, per event. Biases have none."""
    architecture = objective.architecture
    penalty = architecture.zeros()
    for weights in architecture.weights(penalty):
        weights[:] = plan.weight_decay / objective.total_weight
    if plan.relevance:  # The Gaussian prior under which an input's weights are most likely
        variance = input_spreads(architecture, parameters) ** 2 + SMALLEST_SPREAD**2
        strength = plan.relevance * objective.noise / objective.total_weight
        architecture.weights(penalty)[0] += strength / variance
    return penalty


def _drawn(objective: Objective, count: int, rng: np.random.Generator) -> Array:
    """Events in random order, each as often as its weight asks.

    Then a batch is as telling as it can be, however wild the weights are.
    """
    order, scale = np.zeros(count, np.uint32), count / objective.total_weight
    return order[: draw_by_weight(objective.weight, scale, int(rng.integers(2**31)), order)]


class Stepper:
    """The state of a descent, its threads' scratch memory, and the steps taken so far."""

    def __init__(self, objective: Objective, start: Array, batch: int, threads: int) -> None:
        by_work = batch * len(start) // WORK_PER_SHARE
        shares = max(1, min(MOST_SHARES, round(batch / EVENTS_PER_SHARE), by_work))
        self.size = max(size for size in range(1, threads + 1) if shares % size == 0)
        self.problem, self.descent = objective.problem, Descent.of(len(start), shares, self.size)
        self.work = [Workspace.of(self.problem.layers, rank) for rank in range(self.size)]
        self.descent.parameters[:], self.steps = start, 0

    def run(self, order: Array, pace: Pace, team: Team) -> None:
        pace = pace._replace(steps_done=self.steps)
        team.together(
            lambda rank: descend(self.problem, self.descent, self.work[rank], pace, order)
        )
        self.steps += -(-len(order) // pace.batch)


def _by_steps(
    objective: Objective, start: Array, plan: Plan, watch: Watch, rng: np.random.Generator
) -> None:
    draws = round(objective.total_weight) if plan.batch else len(objective)
    batch = min(plan.batch or draws, draws)
    steps, stepper = round(draws / batch), Stepper(objective, start, batch, watch.context.threads)
    descent, action = stepper.descent, ADAM if plan.optimiser == "adam" else SGD
    averaging = 1 / max(1, plan.averaged_epochs * steps)
    pace = Pace(action, batch, False, averaging=averaging, dropout=float(plan.dropout))
    if not plan.batch:
        pace = pace._replace(weighted=True, mean_weight=objective.total_weight / draws)
    with Team(stepper.size) as team:
        for epoch in range(plan.epochs):
            if plan.batch:
                order = _drawn(objective, steps * batch, rng)
            else:
                order = np.arange(draws, dtype=np.uint32)
            rate = plan.rate * (1 - plan.rate_decay) ** epoch
            # The less noise there is to learn by mistake, the less caution is needed.
            shrinkage = float(rate * plan.shrinkage * min(1, objective.noise))
            pace = pace._replace(rate=rate, shrinkage=shrinkage)
            descent.penalty[:] = _penalty(objective, descent.parameters, plan)
            for piece in objective.follow(descent.parameters, order, batch):
                stepper.run(piece, pace._replace(seed=int(rng.integers(2**31))), team)
            if watch.stops_after(descent.average):
                return


def _by_lbfgs(objective: Objective, start: Array, plan: Plan, watch: Watch) -> None:
    from scipy.optimize import minimize

    parameters, stopped = start.astype(float), False

    def cost(parameters: Array, penalty: Array) -> tuple[float, Array]:
        loss, gradient = objective.loss_and_gradient(parameters, watch.context.threads)
        pull, events = penalty * parameters, objective.total_weight
        return loss / events + pull @ parameters / 2, gradient / events + pull

    def after_iteration(intermediate_result: Any) -> None:
        nonlocal stopped
        if stopped := watch.stops_after(intermediate_result.x):
            raise StopIteration

    stage = ITERATIONS_PER_STAGE if plan.relevance or objective.moves else plan.epochs
    limits = {"maxiter": stage, "maxfun": 20 * stage, "maxcor": 20, "ftol": 1e-12, "gtol": 1e-7}
    while not stopped:
        objective.adapt(parameters)
        penalty = _penalty(objective, parameters, plan)
        result = minimize(
            cost, parameters, (penalty,), "L-BFGS-B", True, callback=after_iteration, options=limits
        )
        parameters, stopped = result.x, stopped or result.nit < stage
    if not watch.losses:
        watch.stops_after(parameters)
