"""The projective likelihood, or naive Bayes.

Each class's density in a variable is that of all events together, times the class's share of the
events there. The first factor cancels, so only the shares are smoothed: they have no edge effects
at a boundary and no spikes, and bins of equal content follow any tail.
"""

import numpy as np
from pydantic import Field

from mvatool.errors import UserError
from mvatool.events import Array, Events
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.densities.smoothing import smooth_log_shares
from mvatool.methods.outputs import outputs_for
from mvatool.methods.thinning import is_plenty, thinned
from mvatool.model.findings import Findings
from mvatool.model.marginals import Marginals
from mvatool.model.transforms import QuantileMap
from mvatool.threads import map_threads

# Each class starts with this weight at a discrete value, so that none is ever impossible.
PRIOR_EVENTS = 0.5
FEWEST_IN_A_SPIKE = 10
EDGE_BIN = 15
# Even the most bins then hold a thousand events each, and more would change nothing.
MOST_EVENTS = 1_000_000


class LikelihoodOptions(Options):
    """The product of each variable's smoothed density, which ignores correlations."""

    bins: int | None = Field(
        None,
        ge=2,
        le=1000,
        description="Bins per variable, before smoothing. A value that fills a bin by itself is "
        "counted and not smoothed. Default: 20 to 400, growing with the sample.",
    )
    smoothing: float | None = Field(
        None,
        gt=0,
        le=1e6,
        description="Penalty on the curvature of the log density ratios. Default: chosen for each "
        "variable by Akaike's criterion.",
    )


def fit(train: Events, validation: Events, options: LikelihoodOptions, context: Context) -> Fit:
    marginals, information = _marginals(thinned(train, MOST_EVENTS), options, context)
    held_out = outputs_for(marginals, validation, context.threads)
    if not is_plenty(train):
        events = thinned(train.joined(validation), MOST_EVENTS)
        marginals, information = _marginals(events, options, context)
    return Fit(marginals, Findings(importance=information), "smooth", held_out=held_out)


def _marginals(
    events: Events, options: LikelihoodOptions, context: Context
) -> tuple[Marginals, Array]:
    """The predictor, and each variable's mutual information with the class."""
    variables = range(len(events.table))
    weights = (events.label == np.arange(context.classes)[:, None]) * events.weight
    bins = options.bins or int(np.clip(np.sqrt(events.weight.sum()), 20, 400))
    fitted = map_threads(
        lambda k: _curves(events.column(k), weights, bins, options.smoothing),
        variables,
        context.threads,
    )
    knots, curves, information = map(list, zip(*fitted, strict=True))

    # Variables that are missing together, such as all those of a second jet, say so only once.
    missing, seen = np.zeros((context.classes, len(variables))), set()
    for k in variables:
        absent = np.isnan(events.column(k))
        if (
            0 < absent.sum() < len(absent)
            and (pattern := np.packbits(absent).tobytes()) not in seen
        ):
            seen.add(pattern)
            content = np.column_stack([weights @ absent, weights @ ~absent])
            ratios = _counted(content, weights.sum(axis=1, keepdims=True))
            missing[:, k], curves[k] = ratios[:, 0], curves[k] + ratios[:, 1:]
            information[k] += (content * ratios).sum()
    if not seen and all(len(each) == 1 for each in knots):
        raise UserError("every variable is constant")

    if context.task == "classification":
        missing, curves = missing[:1] - missing[1:], [c[:1] - c[1:] for c in curves]
    maps = (QuantileMap(tuple(knots), tuple(c[row] for c in curves)) for row in range(len(missing)))
    return Marginals(tuple(maps), missing), np.maximum(information, 0) / events.weight.sum()


def _curves(
    values: Array, weights: Array, bins: int, smoothing: float | None
) -> tuple[Array, Array, float]:
    """Knots, the log of each class's density over the overall one there, and its weighted sum.

    They hold for events that have the variable.
    """
    known = ~np.isnan(values)
    distinct, index, count = np.unique(values[known], return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return np.zeros(1), np.zeros((len(weights), 1)), 0.0
    content = np.array([np.bincount(index, row[known]) for row in weights])
    spike = count >= max(count.sum() / bins, FEWEST_IN_A_SPIKE)
    # Where the events at spikes leave too few for a curve, every value is a category.
    spike |= (~spike).sum() < 4
    total = content.sum(axis=1, keepdims=True) + PRIOR_EVENTS
    knots, ratios = distinct[spike].astype(float), _counted(content[:, spike], total)
    information = (content[:, spike] * ratios).sum()
    if spike.all():
        return knots, ratios, information

    centres, binned, position = _binned(distinct[~spike], content[:, ~spike], bins)
    smooth = smooth_log_shares(position, binned, smoothing) - np.log(total / total.sum())
    # A spike holds for its own value alone: the curve goes on from the float32 on either side.
    beside = [np.nextafter(distinct[spike], np.float32(way)) for way in (-3e38, 3e38)]
    rest = np.setdiff1d(np.concatenate([centres, *beside]), knots)
    order = np.argsort(knots := np.append(knots, rest))
    ratios = np.hstack([ratios, [np.interp(rest, centres, row) for row in smooth]])
    return knots[order], ratios[:, order], information + (binned * smooth).sum()


def _counted(content: Array, total: Array) -> Array:
    """The log of each class's probability for some categories, over that of all classes."""
    share = (content + PRIOR_EVENTS) / (content + PRIOR_EVENTS).sum(axis=0)
    ratios: Array = np.log(share * total.sum() / total)
    return ratios


def _binned(values: Array, content: Array, bins: int) -> tuple[Array, Array, Array]:
    """Each bin's median value, its content, and its position on the scale of the smoothing."""
    weight = content.sum(axis=0)
    # From 0 to 1 with the share of the events below, but stretched at the ends, for the tails.
    below = (np.cumsum(weight) - weight / 2) / weight.sum()
    position = np.arccos(1 - 2 * below.clip(max=1)) / np.pi
    even = np.searchsorted(position, np.arange(bins) / bins)
    # Small bins on both sides of each end of a class's range keep that edge sharp.
    ends = [own[[0, -1]] + [0, 1] for own in map(np.flatnonzero, content) if len(own)]
    around = np.add.outer(ends, [-EDGE_BIN, 0, EDGE_BIN])
    starts = np.setdiff1d(np.append(even, around).clip(0, len(values)), len(values))
    middle = (starts + np.append(starts[1:], len(values)) - 1) // 2
    binned = np.add.reduceat(content, starts, axis=1)
    return values[middle].astype(float), binned, position[middle]


METHOD = Method(LikelihoodOptions, fit, ("classification", "multiclass"), "keep")
