"""Boosted decision trees."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from mvatool.errors import UserError
from mvatool.events import Array, Events, Task
from mvatool.kernels.grow_space import Rules
from mvatool.methods.base import Context, Fit, Method
from mvatool.methods.density import fit_density
from mvatool.methods.flatness import FlatLoss, FlatOptions, check_spectators
from mvatool.methods.trees.boosting import Boosted, Schedule, boost
from mvatool.methods.trees.losses import (
    AdaBoostLoss,
    LogisticLoss,
    Loss,
    RealAdaBoostLoss,
    SoftmaxLoss,
)
from mvatool.methods.trees.nodes import Bins, leaf_share, require_cuts
from mvatool.methods.trees.residuals import HuberLoss, QuadraticLoss, QuantileLoss, TargetUnits
from mvatool.model.findings import Findings
from mvatool.model.forest import Forest
from mvatool.model.predictor import predict_in_blocks
from mvatool.settings import BadKeyError
from mvatool.statistics import weighted_quantiles

MOST_TREES, HURRY_FROM = 5000, 1000
# Up to this many effective events, statistics limit the separation: the defaults are cautious, and
# once the validation events have served, the forest is grown again with them.
SMALL_SAMPLE = 100_000
TWO_CLASS_LOSSES: dict[str, Callable[[Events], Loss]] = {
    "gradient": LogisticLoss,
    "adaboost": AdaBoostLoss,
    "real_adaboost": RealAdaBoostLoss,
}


class BdtOptions(FlatOptions):
    """Boosted decision trees, grown on histograms. They learn where to send missing values."""

    trees: int | None = Field(
        None, ge=1, le=100_000, description="Exactly this many. Default: stop early, by 5,000."
    )
    depth: int | None = Field(
        None,
        ge=1,
        le=20,
        description="The most cuts from a tree's root to a leaf. Default: 6, and 3 for AdaBoost.",
    )
    learning_rate: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Share of each tree's step that is taken; AdaBoost's beta. The default grows "
        "with the sample from 0.03 to 0.15, or from 0.1 to 0.3 for `adaboost`. It is 0.3 with "
        "`flat`, and 0.1 for `real_adaboost` or gradient boosting with `trees`. Without `trees`, "
        "it rises after 1,000 trees, up to 0.3.",
    )
    min_leaf: float = Field(
        5,
        ge=0,
        description="Least weight in a leaf, in effective events, or if below 1 as a fraction of "
        "the sample. Events that are already well classified count for less.",
    )
    l2: float = Field(5, ge=0, description="Penalty on the squared leaf values.")
    min_gain: float = Field(0, ge=0, description="Least loss that a cut must save.")
    row_sample: float = Field(
        1, ge=0.001, le=1, description="Share of the events that a tree sees."
    )
    column_sample: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Share of the variables that each node tries. Default: 0.6 in small samples "
        "without `trees`, else 1.",
    )
    bins: Bins = 255
    cuts: int | None = Field(
        None,
        ge=1,
        le=255,
        description="Cuts that a node tries on each variable, evenly spaced from a random start. "
        "Few give a smoother function. Default: one per 1,000 effective events, and at least 3, "
        "or 32 with `trees`.",
    )
    boost: Literal["gradient", "adaboost", "real_adaboost"] = Field(
        "gradient",
        description="Newton steps on the loss, or for two classes AdaBoost, whose leaves vote yes "
        "or no, or its variant whose leaves give their log-odds.",
    )
    loss: Literal["quadratic", "huber", "quantile"] = Field(
        "quadratic",
        description="In regression: the mean, a mean that resists outliers, or a quantile.",
    )
    quantile: float = Field(0.5, gt=0, lt=1, description="Which one, for `loss: quantile`.")
    refit: bool | None = Field(
        None,
        description="Grow the forest again with the validation events, once they have served. "
        "Default: in small samples.",
    )

    @model_validator(mode="after")
    def _no_idle_options(self) -> Self:
        if self.quantile != 0.5 and self.loss != "quantile":
            raise BadKeyError("this needs `loss: quantile`", "quantile")
        if self.flat and self.boost != "gradient":
            raise BadKeyError("this needs `boost: gradient`", "flat")
        return self

    def check_task(self, task: Task) -> None:
        super().check_task(task)
        if self.boost != "gradient" and task != "classification":
            raise UserError(f"AdaBoost is for two classes; use `boost: gradient` for {task}")
        if self.loss != "quadratic" and task != "regression":
            raise UserError(f"`loss: {self.loss}` is for regression, not for {task}")


def schedule_for(options: BdtOptions, events: Events) -> Schedule:
    effective, variables = float(events.weight.sum()), len(events.table)
    # Randomness smooths the function but takes more trees, so it suits only early stopping.
    fewest_cuts = 32 if options.trees else 3
    sampling = 0.6 if effective < SMALL_SAMPLE and not options.trees else 1.0
    rules = Rules(
        depth=options.depth or (6 if options.boost == "gradient" else 3),
        min_share=leaf_share(options.min_leaf, events),
        l2=float(options.l2),
        min_gain=float(options.min_gain),
        row_fraction=float(options.row_sample),
        variables_per_node=max(1, round((options.column_sample or sampling) * variables)),
        cuts_per_variable=options.cuts or min(255, max(fewest_cuts, round(effective / 1000))),
    )
    rate = options.learning_rate or _learning_rate(options, effective)
    if options.trees:
        return Schedule(rules, options.bins, rate, options.trees)
    hurry_from = np.inf if options.learning_rate else HURRY_FROM
    return Schedule(rules, options.bins, rate, MOST_TREES, max(20, round(2 / rate)), hurry_from)


def _learning_rate(options: BdtOptions, effective: float) -> float:
    # Votes and damped steps are short to begin with.
    if options.flat:
        return 0.3
    if options.boost == "adaboost":
        return round(min(0.3, max(0.1, effective / 20_000)), 3)
    if options.trees or options.boost == "real_adaboost":
        return 0.1
    return round(min(0.15, max(0.03, float((effective / 1e4) ** 0.4) * 0.03)), 3)


def fit(train: Events, validation: Events, options: BdtOptions, context: Context) -> Fit:
    if context.task == "density":
        return fit_density(fit, train, validation, options, context)
    if context.task == "regression":
        return _fit_targets(train, validation, options, context)
    if options.flat:
        check_spectators(options.flat, train)
    schedule = schedule_for(options, train)

    def loss_for(events: Events, fitted: int) -> Loss:
        if options.flat:
            return FlatLoss(events, fitted, options.flat, schedule.learning_rate)
        if context.task == "multiclass":
            return SoftmaxLoss(events)
        return TWO_CLASS_LOSSES[options.boost](events)

    boosted, held_out = _boost(train, validation, loss_for, options, context)
    require_cuts(boosted.forest)
    is_log_odds = options.boost == "gradient" and not options.flat
    findings = _findings([boosted], schedule)
    return Fit(boosted.forest, findings, "none" if is_log_odds else "affine", held_out=held_out)


def _fit_targets(train: Events, validation: Events, options: BdtOptions, context: Context) -> Fit:
    """A forest for each target, since a noisy one must stop long before a precise one."""
    units, count = TargetUnits.of(train), len(train.target)

    def fit_target(k: int) -> tuple[Boosted, Array]:
        def loss_for(events: Events, fitted: int) -> Loss:
            target = units.standardised(events.target)[k]
            if options.loss == "quantile":
                return QuantileLoss(target, events.weight, options.quantile)
            return (HuberLoss if options.loss == "huber" else QuadraticLoss)(target, events.weight)

        own = replace(context, progress=lambda done: context.progress((k + done) / count))
        boosted, held_out = _boost(train, validation, loss_for, options, own)
        if options.loss != "quantile":
            return boosted, held_out
        # Trees hug their own events, so that too few new ones would lie below a high quantile.
        residual = units.standardised(validation.target)[k] - held_out[0]
        shift = weighted_quantiles(residual, validation.weight, options.quantile)
        return replace(boosted, forest=boosted.forest.scaled(1, shift)), held_out + shift

    parts, held_out = zip(*map(fit_target, range(count)), strict=True)
    forests = [
        replace(p.forest, output=p.forest.output + k, base=p.forest.base * np.eye(count)[k])
        for k, p in enumerate(parts)
    ]
    forest = Forest.sum_of(forests)
    require_cuts(forest)
    return Fit(
        units.restored(forest),
        _findings(parts, schedule_for(options, train)),
        held_out=units.original(np.vstack(held_out)),
    )


def _boost(
    train: Events,
    validation: Events,
    loss_for: Callable[[Events, int], Loss],
    options: BdtOptions,
    context: Context,
) -> tuple[Boosted, Array]:
    """The forest, and the validation events' scores from before it learned from them."""
    events, schedule = train.joined(validation), schedule_for(options, train)
    boosted = boost(events, len(train), loss_for(events, len(train)), schedule, context)
    held_out = predict_in_blocks(boosted.forest, validation.x, context.threads)
    if not (train.weight.sum() < SMALL_SAMPLE if options.refit is None else options.refit):
        return boosted, held_out
    # More events bear more trees.
    more = (len(events) / len(train)) ** 0.5
    rounds = options.trees or round(more * boosted.curve.chosen)
    schedule = replace(
        schedule, rounds=rounds, patience=None, hurry_from=more * schedule.hurry_from
    )
    again = boost(events, len(events), loss_for(events, len(events)), schedule, context)
    return replace(again, curve=boosted.curve), held_out


def _findings(parts: Sequence[Boosted], schedule: Schedule) -> Findings:
    trees = sum(len(part.forest.root) for part in parts)
    return Findings(
        {"trees": trees, "learning_rate": schedule.learning_rate},
        importance=np.sum([part.importance for part in parts], axis=0),
        curve=parts[0].curve,
    )


METHOD = Method(BdtOptions, fit, get_args(Task), missing="keep")
