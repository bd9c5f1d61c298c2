"""Bagged trees and the random forest (Breiman)."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from pydantic import Field

from mvatool.events import Array, Events
from mvatool.kernels.shrinkage import shrink_means
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.thinning import thinned_weights
from mvatool.methods.trees.grower import Grower
from mvatool.methods.trees.means import MIN_LEAF, MOST_LEAVES, Truth, rules_for
from mvatool.methods.trees.nodes import Bins, gain_by_variable, require_cuts
from mvatool.model.findings import Findings

SHRINKAGES = (0.0, 4.0, 16.0, 64.0, 256.0, 1024.0)
# The shrinkage is chosen on the validation events, and on others to make up this many.
WATCHED_EVENTS = 20_000
# The size of the leaves limits a forest long before their means are this well known.
ENOUGH_IN_A_LEAF = 200
# Keeps a few pure leaves from ruling the average of the log-odds.
DOUBT = 0.02


class ForestOptions(Options):
    """A random forest: the average of deep trees, each grown on a resampling of the events."""

    trees: int = Field(150, ge=1, le=10_000, description="For each class or target, if several.")
    depth: int = Field(20, ge=1, le=20, description="The most cuts from a tree's root to a leaf.")
    min_leaf: float | None = Field(None, ge=0, description=MIN_LEAF)
    row_sample: float = Field(
        1, ge=0.001, le=1, description="Size of a tree's bootstrap sample, relative to the sample."
    )
    column_sample: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Share of the variables that each node tries; 1 is plain bagging. Default: a "
        "third, but at least the square root of their number; two thirds in regression.",
    )
    bins: Bins = 255
    cuts: int = Field(
        16,
        ge=1,
        le=255,
        description="Cuts that a node tries on each variable, evenly spaced from a random start.",
    )
    shrink: float | None = Field(
        None,
        ge=0,
        description="A cut in a node of this many effective events has half its effect; 0 is the "
        "plain forest. Default: the best on out-of-bag events.",
    )


@dataclass(frozen=True, eq=False)
class Bagged:
    """The trees of one output."""

    trees: list[Array]
    values: list[Array]  # of each tree's nodes
    shrink: float
    out_of_bag: Array  # the watched events' raw outputs, from the trees that did not see them


def fit(train: Events, validation: Events, options: ForestOptions, context: Context) -> Fit:
    # Every event is out of a third of the bags, so none need be set aside.
    events, variables = train.joined(validation), len(train.table)
    default = 2 / 3 if context.task == "regression" else max(1 / 3, variables**-0.5)
    rules = rules_for(events, options.depth, options.min_leaf)._replace(
        variables_per_node=max(1, ceil((options.column_sample or default) * variables - 1e-9)),
        cuts_per_variable=options.cuts,
    )
    enough = round(ENOUGH_IN_A_LEAF / np.clip(rules.min_share, 1e-12, 1 / MOST_LEAVES))
    if len(train) > enough:
        weight = thinned_weights(train, enough)
        events = replace(train, weight=weight).take(weight > 0).joined(validation)
    truth = Truth(events, context)
    watched = slice(-max(len(validation), WATCHED_EVENTS), None)
    outputs = np.arange(len(truth.values))
    with Grower(events, len(events), rules, options.bins, context.threads) as grower:
        bags = [_bag(grower, events, truth, k, watched, options, context) for k in outputs.tolist()]
    trees = [tree for bag in bags for tree in bag.trees]
    values = [value / options.trees for bag in bags for value in bag.values]
    forest = grower.forest(trees, values, outputs.repeat(options.trees), 0.0 * outputs)
    require_cuts(forest)
    findings = Findings(
        {"trees": len(trees), "shrink": bags[0].shrink},
        importance=gain_by_variable(np.concatenate(trees), variables),
    )
    held_out = truth.outputs(np.array([bag.out_of_bag[-len(validation) :] for bag in bags]))
    return Fit(truth.predictor(forest), findings, "affine", held_out=held_out)


def _bag(
    grower: Grower,
    events: Events,
    truth: Truth,
    output: int,
    watched: slice,
    options: ForestOptions,
    context: Context,
) -> Bagged:
    rng, weight = context.reseeded(output).rng(), events.weight.astype(np.float32)
    keys, key_of = np.unique(events.key, return_inverse=True)
    strengths = np.array(SHRINKAGES if options.shrink is None else [options.shrink], float)
    sums = np.zeros((len(weight[watched]), len(strengths)), np.float32)
    counts = np.zeros((len(sums), 1))
    trees, candidates = [], []
    for number in range(options.trees):
        # The rows of one physical event go into a bag together.
        drawn = rng.integers(len(keys), size=ceil(options.row_sample * len(keys)))
        copies = np.bincount(drawn, minlength=len(keys)).astype(np.float32)[key_of]
        tree, mean = truth.grow(grower, output, weight * copies, int(rng.integers(2**31)))
        shrunk = np.empty((len(tree), len(strengths)))
        shrink_means(tree, mean, strengths, shrunk)
        trees.append(tree)
        candidates.append(truth.raw(shrunk, DOUBT).astype(np.float32))
        left_out = copies[watched, None] == 0
        sums += candidates[-1].take(grower.leaf[watched], axis=0) * left_out
        counts += left_out
        context.progress((output + (number + 1) / options.trees) / len(truth.values))
    prior = truth.raw(truth.centre[output, None], DOUBT)
    raw = np.where(counts > 0, sums / np.maximum(counts, 1), prior).T
    wanted = truth.values[output, watched]
    errors = [_error(truth.mean(r), wanted, events.weight[watched], not truth.units) for r in raw]
    best = int(np.argmin(errors))
    return Bagged(
        trees, [values[:, best] for values in candidates], float(strengths[best]), raw[best]
    )


def _error(estimate: Array, wanted: Array, weight: Array, calibrated: bool) -> float:
    """The squared error; where a calibration follows, what the best rising line would leave."""
    if not calibrated:
        return float(weight @ (estimate - wanted) ** 2)
    covariance = np.cov(estimate, wanted, aweights=weight, bias=True)
    return float(covariance[1, 1] - max(covariance[0, 1], 0) ** 2 / (covariance[0, 0] + 1e-30))


METHOD = Method(ForestOptions, fit, ("classification", "multiclass", "regression"), missing="keep")
