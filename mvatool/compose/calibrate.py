"""Fit the increasing map that puts a classifier's output on the common scale."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from mvatool.events import SIGNAL, Array, Events, effective_count
from mvatool.methods.base import Context
from mvatool.methods.loss import fit_blend
from mvatool.methods.thinning import thinned_with_positions
from mvatool.model.calibration import Calibration
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor
from mvatool.statistics import weighted_quantiles

# The smooth map has a soft step between each two of these quantiles of the score.
KNOTS = expit([-7, -5, -3.5, -2.4, -1.5, -0.8, -0.3, 0.3, 0.8, 1.5, 2.4, 3.5, 5, 7])
# Log-odds per spread of the score that the map always keeps, so that it never makes ties.
LEAST_SLOPE = 1e-3
# The width of a Gaussian prior on each step: with few events, the map stays straight.
STEP_HEIGHT = 0.25
GROUPS_PER_CLASS = 1000
MULTICLASS_EVENTS = 50_000


def fit_calibration(raw: Array, events: Events, context: Context, smooth: bool) -> Predictor:
    if context.task == "multiclass":
        some, positions = thinned_with_positions(events, MULTICLASS_EVENTS)
        return _fit_temperature(raw[:, positions], some, context)
    score, target, weight = _grouped(raw[0].astype(float), events)
    knots = weighted_quantiles(score, weight, KNOTS)
    low, middle, high = weighted_quantiles(score, weight, np.array([0.1, 0.5, 0.9]))
    spread = (high - low) or np.ptp(score) or 1.0
    knots = np.unique(knots) if smooth else knots[:1]
    centre, width = (knots[1:] + knots[:-1]) / 2, np.diff(knots) / 1.5
    steps = np.tanh((score - centre[:, None]) / width[:, None])
    basis = np.vstack([np.ones_like(score), (score - middle) / spread, steps])
    prior = np.append([0, 0], np.full(len(steps), STEP_HEIGHT**-2))

    def loss(coefficients: Array) -> tuple[float, Array]:
        log_odds, penalty = coefficients @ basis, prior * coefficients
        total = (
            weight @ (np.logaddexp(0, log_odds) - target * log_odds) + penalty @ coefficients / 2
        )
        slope = basis @ (weight * (expit(log_odds) - target)) + penalty
        return total / weight.sum(), slope / weight.sum()

    bounds = [(None, None), (LEAST_SLOPE, None), *[(0, None)] * len(steps)]
    start = np.append([0, LEAST_SLOPE], np.zeros(len(steps)))
    precise = {"ftol": 1e-15, "gtol": 1e-10, "maxcor": 30}
    offset, slope, *height = minimize(loss, start, jac=True, bounds=bounds, options=precise).x
    slope /= spread
    return Calibration(offset - slope * middle, slope, np.array(height, float), centre, width)


def _grouped(score: Array, events: Events) -> tuple[Array, Array, Array]:
    """Each class in groups of neighbouring scores: their mean score, target and weight."""
    groups = []
    for label in (0, 1):
        order = np.flatnonzero(events.label == label)
        order = order[np.argsort(score[order])]
        # Finer towards the ends, where the tails are.
        edges = (1 - np.cos(np.linspace(0, np.pi, GROUPS_PER_CLASS, endpoint=False))) / 2
        starts = np.unique((edges * len(order)).astype(int))
        weight = np.add.reduceat(events.weight[order], starts)
        mean = np.add.reduceat((events.weight * score)[order], starts) / weight
        # Platt's targets, just short of 0 and 1, keep the map finite for separable classes.
        doubt = 1 / (effective_count(events.weight[order]) + 2)
        groups.append([mean, np.full(len(mean), 1 - doubt if label == SIGNAL else doubt), weight])
    mean, target, weight = np.hstack(groups)
    return mean, target, weight


def _fit_temperature(raw: Array, events: Events, context: Context) -> Affine:
    """One factor for all the logits, and an offset for each."""
    logits, extras = raw[: context.classes], len(raw) - context.classes
    relative = (logits - logits.max(axis=0))[None]
    (factor,), offsets, _ = fit_blend(relative, events, context, least=LEAST_SLOPE)
    factors = [factor] * context.classes + [1.0] * extras
    return Affine(np.diag(factors), np.append(offsets, np.zeros(extras)))
