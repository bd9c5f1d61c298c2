"""Figures of merit for a regression. A residual is the estimate minus the target."""

from dataclasses import dataclass

import numpy as np

from mvatool.evaluation.estimates import Estimate, Measurement, Truth
from mvatool.events import Array, effective_count
from mvatool.statistics import weighted_quantiles

MOST_BINS = 12


def rmse(residuals: Array, truth: Truth) -> Estimate:
    """Over events and targets, for (targets, events) residuals."""
    return truth.mean(np.square(residuals).mean(axis=0)).sqrt()


def bias_and_resolution(residual: Array, truth: Truth) -> tuple[Estimate, Estimate]:
    bias = truth.mean(residual)
    return bias, truth.mean(np.square(residual - bias.value)).sqrt()


def response_slope(estimate: Array, target: Array, truth: Truth) -> Measurement:
    """Of the target against the estimate: below 1, the estimates vary more than they should."""
    x, y = (values - truth.mean(values).value for values in (estimate, target))
    return (truth.mean(x * y) / truth.mean(x * x)).measured


@dataclass(frozen=True, eq=False)
class Profile:
    """In bins of the target that hold equal weights."""

    target: Array
    bias: Array
    bias_error: Array
    resolution: Array
    resolution_error: Array


def profile(residual: Array, target: Array, truth: Truth) -> Profile:
    bins = int(np.clip(np.sqrt(effective_count(truth.weight)) / 1.5, 1, MOST_BINS))
    bounds = weighted_quantiles(target, truth.weight, np.arange(1, bins) / bins)
    number, points = np.searchsorted(bounds, target), []
    for rows in (np.flatnonzero(number == each) for each in range(bins)):
        if (part := truth.take(rows)).usable:
            bias, width = bias_and_resolution(residual[rows], part)
            centre = part.share @ target[rows]
            points.append((centre, bias.value, bias.error, width.value, width.error))
    return Profile(*np.array(points, float).T)
