"""Boosted decision trees."""

from dataclasses import replace

from pydantic import Field

from mvatool.events import Events
from mvatool.kernels.grow import Rules
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.boosting import Schedule, boost
from mvatool.methods.losses import LogisticLoss
from mvatool.model.findings import Findings
from mvatool.model.predictor import predict_in_blocks

MOST_TREES = 5000
# Up to this many effective events, statistics limit the separation: the defaults are cautious, and
# once the validation events have served, the forest is grown again with them.
SMALL_SAMPLE = 100_000


class BdtOptions(Options):
    """Boosted decision trees, grown on histograms. They learn where to send missing values."""

    trees: int | None = Field(
        None, ge=1, le=100_000, description="Exactly this many. Default: stop early by itself."
    )
    depth: int = Field(6, ge=1, le=20, description="The most cuts from a tree's root to a leaf.")
    learning_rate: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Share of each tree's step that is taken. Default: 0.1 with `trees`, and "
        "otherwise 0.03 to 0.15, growing with the sample.",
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
        description="Share of the variables that each node tries. Default: 0.6 in small samples, "
        "else 1.",
    )
    bins: int = Field(255, ge=2, le=255, description="Bins per variable; cuts lie between them.")
    cuts: int | None = Field(
        None,
        ge=1,
        le=255,
        description="Cuts that a node tries on each variable, evenly spaced from a random start. "
        "Few give a smoother function. Default: one per 1,000 effective events, at least 3.",
    )


def schedule_for(options: BdtOptions, events: Events) -> Schedule:
    effective, variables = events.weight.sum(), len(events.table)
    sampling = 0.6 if effective < SMALL_SAMPLE else 1.0
    rules = Rules(
        depth=options.depth,
        min_share=float(options.min_leaf if options.min_leaf < 1 else options.min_leaf / effective),
        l2=float(options.l2),
        min_gain=float(options.min_gain),
        row_fraction=float(options.row_sample),
        variables_per_node=max(1, round((options.column_sample or sampling) * variables)),
        cuts_per_variable=options.cuts or min(255, max(3, round(effective / 1000))),
    )
    if options.trees:
        return Schedule(rules, options.bins, options.learning_rate or 0.1, options.trees)
    rate = options.learning_rate or round(min(0.15, max(0.03, (effective / 1e4) ** 0.4 * 0.03)), 3)
    return Schedule(rules, options.bins, rate, MOST_TREES, patience=max(20, round(2 / rate)))


def fit(train: Events, validation: Events, options: BdtOptions, context: Context) -> Fit:
    events, schedule = train.joined(validation), schedule_for(options, train)
    boosted = boost(events, len(train), LogisticLoss(events), schedule, context)
    curve, held_out = boosted.curve, None
    if train.weight.sum() < SMALL_SAMPLE:
        held_out = predict_in_blocks(boosted.forest, validation.x, context.threads)
        # More events bear more trees.
        rounds = options.trees or round(curve.chosen * (len(events) / len(train)) ** 0.5)
        schedule = replace(schedule, rounds=rounds, patience=None)
        boosted = boost(events, len(events), LogisticLoss(events), schedule, context)
    numbers = {"trees": len(boosted.forest.root), "learning_rate": schedule.learning_rate}
    findings = Findings(numbers, importance=boosted.importance, curve=curve)
    return Fit(boosted.forest, findings, held_out=held_out)


METHOD = Method(BdtOptions, fit, missing="keep")
