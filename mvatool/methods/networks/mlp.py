"""The multilayer perceptron."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mvatool.errors import UserError
from mvatool.events import Array, Events, Task
from mvatool.methods.base import Context, Fit, Method
from mvatool.methods.density import fit_density
from mvatool.methods.flatness import Flat, FlatOptions, check_spectators
from mvatool.methods.networks.descent import Plan, Watch, input_spreads, minimise
from mvatool.methods.networks.goals import Classes, FlatClasses, Goal, QuadraticClasses, Targets
from mvatool.methods.networks.objective import Architecture
from mvatool.methods.networks.preparation import NetworkOptions, Units, prepare
from mvatool.model.combinations import Chain, Stack
from mvatool.model.findings import Findings
from mvatool.model.linear import Affine
from mvatool.model.network import Network
from mvatool.model.predictor import Predictor, predict_in_blocks
from mvatool.progress import ignore_progress
from mvatool.settings import BadKeyError, Listed
from mvatool.threads import map_threads

# Up to this many effective events, statistics limit the fit, and there is time for an ensemble.
SMALL_SAMPLE = 30_000
LARGE_SAMPLE = 1_000_000  # effective events times variables
# The learning curve's training loss is that of at most this many events.
PROBE_EVENTS = 5000

Target = Annotated[float, Field(ge=-10, le=10)]


class NetworkFlat(Flat):
    """Keep one class's efficiency uniform in one or two quantities, such as a mass."""

    strength: float = Field(
        6, ge=0, le=1000, description="Weight of the penalty. More is flatter and separates less."
    )


class MlpOptions(NetworkOptions, FlatOptions):
    """A feed-forward neural network, or the mean of a few."""

    hidden: Listed[Units] | None = Field(
        None,
        max_length=20,
        description="Units in each hidden layer. Default: [64, 64], or [128, 64] with more than a "
        "million effective events times variables.",
    )
    activation: Literal["sigmoid", "tanh", "relu", "silu"] = Field(
        "silu", description="Of the hidden units."
    )
    loss: Literal["entropy", "quadratic", "huber", "quantile"] | None = Field(
        None,
        description="For classes, cross-entropy (the default) or Prosper's quadratic loss. In "
        "regression: the mean (quadratic, the default), a mean that resists outliers, or a "
        "quantile.",
    )
    targets: tuple[Target, Target] = Field(
        (1, 0), description="The outputs [s, b] that `loss: quadratic` asks of the two classes."
    )
    optimiser: Literal["adam", "sgd", "lbfgs"] = Field(
        "adam", description="Adam, plain gradient descent, or L-BFGS on all the events at once."
    )
    batch: Annotated[int, Field(ge=1)] | Literal["all"] | None = Field(
        None,
        description="Events in a step: 1 is online learning, and `all` batch learning. Default: "
        "16 to 512, growing with the sample.",
    )
    epochs: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        description="The most passes through the effective number of events, or iterations of "
        "L-BFGS. Default: 20 to 300, falling with the sample, and 1,000 on all events at once.",
    )
    early_stopping: bool = Field(
        True, description="Stop when the validation loss no longer falls, and keep the best epoch."
    )
    learning_rate: float | None = Field(
        None, gt=0, le=100, description="Default: 0.003 to 0.01 for Adam, falling with the sample."
    )
    learning_rate_decay: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="Share of the rate that is lost after each epoch. Default: so that a "
        "twentieth is left after the last.",
    )
    weight_decay: float | None = Field(
        None,
        ge=0,
        description="Alpha in the penalty alpha/2 * (sum of squared weights) on the summed loss. "
        "Default: a mild decay that suits the optimiser.",
    )
    dropout: float | None = Field(
        None,
        ge=0,
        le=0.9,
        description="Share of the hidden units that are silenced for each training event. "
        "Default: for Adam on classes without `hidden`, 0.1 to 0, falling with the sample; else 0.",
    )
    relevance: bool = Field(
        True,
        description="Automatic relevance determination: each variable's weights get a decay of "
        "their own, which fades out useless variables and ranks the others.",
    )
    ensemble: int | None = Field(
        None,
        ge=1,
        le=100,
        description="Networks, from different random starts, whose outputs are averaged. Default: "
        "1 with `hidden`; otherwise 3 in small samples, 2 in middling ones and 1 in large ones.",
    )
    flat: NetworkFlat | None = Field(
        None, description="Keep one class's efficiency uniform in one or two spectators."
    )

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.targets != (1, 0) and self.loss != "quadratic":
            raise BadKeyError("this needs `loss: quadratic`", "targets")
        if abs(self.targets[0] - self.targets[1]) < 0.1:
            raise BadKeyError("s and b must differ by at least 0.1", "targets")
        if self.flat and self.loss == "quadratic":
            raise BadKeyError("this needs `loss: entropy`", "flat")
        for key in ("batch", "learning_rate", "learning_rate_decay", "dropout", "flat"):
            if self.optimiser == "lbfgs" and getattr(self, key) not in (None, 0, "all"):
                raise BadKeyError("L-BFGS has no use for this; try `optimiser: adam`", key)
        return self

    def check_task(self, task: Task) -> None:
        super().check_task(task)
        losses = {
            "classification": ("entropy", "quadratic"),
            "regression": ("quadratic", "huber", "quantile"),
        }.get(task, ("entropy",))
        if self.loss not in (None, *losses):
            raise UserError(f"`loss: {self.loss}` cannot do {task}; use {' or '.join(losses)}")
        if self.targets != (1, 0) and task != "classification":
            raise UserError(f"`targets` is for two classes, not for {task}")


def plan_for(options: MlpOptions, effective: float, task: Task) -> Plan:
    """The options, with defaults that suit this many effective events."""
    adam, whole = (
        options.optimiser == "adam",
        options.optimiser == "lbfgs" or options.batch == "all",
    )
    batch = options.batch if isinstance(options.batch, int) else None
    if not (batch or whole):
        batch = int(2 ** np.clip(np.round(np.log2(effective) / 2), 4, 9))
    epochs = options.epochs or (1000 if whole else int(np.clip(25_000 / effective**0.5, 20, 300)))
    patience = 50 if whole else int(np.clip(1000 / effective**0.5, 4, 30))
    if options.flat:  # The penalty makes the validation loss noisy.
        patience *= 2
    rate = np.clip(0.01 * (1e4 / effective) ** 0.25, 0.003, 0.01)
    if not adam:
        rate = min(0.5, 0.02 * (batch or np.inf) ** 0.5)
    noisy = adam and effective < SMALL_SAMPLE and task != "regression" and options.hidden is None
    decay, own_decay = options.learning_rate_decay, options.weight_decay is not None
    return Plan(
        options.optimiser,
        epochs,
        patience if options.early_stopping else None,
        batch,
        rate=float(options.learning_rate or rate),
        rate_decay=1 - 0.05 ** (1 / epochs) if decay is None else decay,
        weight_decay=options.weight_decay or (0 if adam or own_decay else 0.01),
        shrinkage=0.05 if adam and not own_decay else 0,
        averaged_epochs=2 if adam else 0,
        dropout=0.1 * noisy if options.dropout is None else options.dropout,
        # The full prior would fade variables out before the network has found their use.
        relevance=0.1 * min(1, effective / 8000) ** 0.5 * options.relevance,
    )


def _finer(options: MlpOptions, effective: float, task: Task) -> Plan:
    """Dropout keeps this fit from overtraining, so it gains most by running until its rate is low.

    The run is half as long, and a chance low of the validation loss does not end it.
    """
    epochs = plan_for(options, effective, task).epochs // 2
    plan = plan_for(
        options.model_copy(update={"epochs": options.epochs or epochs}), effective, task
    )
    return replace(plan, dropout=0.05, shrinkage=plan.shrinkage / 2, slack=1e-3)


def _goal(options: MlpOptions, train: Events, context: Context) -> Goal:
    if context.task == "regression":
        return Targets(train, options.loss or "quadratic", options.quantile)
    if options.flat:
        check_spectators(options.flat, train)
        return FlatClasses(context, options.flat)
    return QuadraticClasses(*options.targets) if options.loss == "quadratic" else Classes(context)


def fit(train: Events, validation: Events, options: MlpOptions, context: Context) -> Fit:
    if context.task == "density":
        sharp = options.model_copy(update={"dropout": options.dropout or 0})
        return fit_density(fit, train, validation, sharp, context)
    effective, goal = float(train.weight.sum()), _goal(options, train, context)
    large = effective * len(train.table) > LARGE_SAMPLE
    # Between small and large, there are both the events and the time for a finer fit.
    finer = options.hidden is None and not options.flat and effective >= SMALL_SAMPLE and not large
    steps, x, held_x = prepare(train, validation, options, context.threads, twice=finer)
    hidden = options.hidden
    if hidden is None:
        hidden = (128, 64) if large else (64, 64)
    architecture = Architecture((len(x), *hidden, goal.outputs), options.activation)
    plan = plan_for(options, effective, context.task)
    if finer and plan.shrinkage and options.dropout is None and context.task != "regression":
        plan = _finer(options, effective, context.task)
    small = effective < SMALL_SAMPLE and options.hidden is None
    count = options.ensemble or (3 if small else 2 if finer else 1)

    some = slice(None, None, -(-len(train) // PROBE_EVENTS))
    probes = [
        goal.probe(architecture, train.take(some), x[:, some]),
        goal.probe(architecture, validation, held_x),
    ]
    leading = replace(context, progress=lambda done: context.progress(done / count))
    first = minimise(goal.objective(architecture, train, x), probes, plan, leading)

    # The first network has found how long to train, so the others can use all the events.
    def follower(number: int) -> Array:
        objective = goal.objective(architecture, train.joined(validation), np.hstack([x, held_x]))
        own = replace(context.reseeded(number), threads=1, progress=ignore_progress)
        parameters = minimise(
            objective, [], replace(plan, epochs=first.chosen, patience=None), own
        ).best
        context.progress((number + 1) / count)
        return parameters

    members = [first.best, *map_threads(follower, range(1, count), context.threads)]
    networks = [architecture.network(parameters) for parameters in members]
    held_out = predict_in_blocks(Chain.of(networks[0], *goal.reading), held_x, context.threads)
    return Fit(
        Chain.of(*steps, _mean_of(networks), *goal.reading),
        _findings(first, count, architecture, x, len(train.table)),
        calibration="affine" if options.flat else "none",
        held_out=held_out,
    )


def _mean_of(networks: list[Network]) -> Predictor:
    if len(networks) == 1:
        return networks[0]
    outputs = len(networks[0].biases[-1])
    mean = np.tile(np.eye(outputs), len(networks)) / len(networks)
    return Chain.of(Stack(tuple(networks)), Affine(mean, np.zeros(outputs)))


def _findings(
    first: Watch, count: int, architecture: Architecture, x: Array, variables: int
) -> Findings:
    numbers = {"epochs": first.chosen, "hidden": architecture.sizes[1:-1], "ensemble": count}
    importance = None
    if first.plan.relevance:
        # By the last epoch, the penalty has had the most time to undo the random start.
        spreads = input_spreads(architecture, first.latest)
        importance = spreads * x[:, :: -(-x.shape[1] // PROBE_EVENTS)].std(axis=1, dtype=float)
        importance = np.linalg.norm(importance.reshape(-1, variables), axis=0)
    return Findings(numbers, importance=importance, curve=first.curve)


METHOD = Method(MlpOptions, fit, ("classification", "multiclass", "regression", "density"))
