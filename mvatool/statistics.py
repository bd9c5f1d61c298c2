"""Weighted statistics that several layers need."""

import numpy as np

from mvatool.events import Array, Events
from mvatool.sorting import sorted_with_order
from mvatool.threads import blocks


def weighted_quantiles(values: Array, weight: Array, fractions: Array | float) -> Array:
    """The lowest values that have these fractions of the weight at or below them.

    With negative weights the cumulative sum can fall; its running maximum is used.
    """
    ordered, order = sorted_with_order(values)
    cumulative = np.cumsum(weight[order])
    wanted = np.asarray(fractions) * cumulative[-1]
    positions = np.searchsorted(np.maximum.accumulate(cumulative), wanted)
    quantiles: Array = ordered[positions]
    return quantiles


def mean_and_covariance(events: Events) -> tuple[Array, Array]:
    """Weighted, in float64, and without a float64 copy of all the events."""
    total, variables = events.weight.sum(), len(events.table)
    # Sums about the first event, so that a constant variable's variance is exactly zero.
    origin = events.table[:, events.rows[:1]].astype(float)
    first, second = np.zeros(variables), np.zeros((variables, variables))
    pieces = blocks(len(events), 8192)
    for piece in pieces:
        first += (events.take(piece).x - origin) @ events.weight[piece]
    mean = origin + first[:, None] / total
    for piece in pieces:
        centred = events.take(piece).x - mean
        second += (centred * events.weight[piece]) @ centred.T
    return mean[:, 0], second / total
