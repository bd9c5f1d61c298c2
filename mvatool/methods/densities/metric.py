"""Coordinates in which the distance between two events says how alike they are."""

from typing import Literal

import numpy as np
from pydantic import Field

from mvatool.errors import UserError
from mvatool.events import Array, Events
from mvatool.methods.base import Context, Options
from mvatool.methods.thinning import thinned
from mvatool.methods.transforms import gauss, standardise
from mvatool.model.combinations import Chain
from mvatool.model.linear import Affine
from mvatool.model.points import LARGEST_COORDINATE
from mvatool.model.predictor import Predictor
from mvatool.statistics import mean_and_covariance

Metric = Literal["learned", "standardised", "raw"]

NARROWEST_RAW = 1e-3
MOST_EVENTS = 20_000
# Each round: whether it may mix the variables, and the power of the gradients that it stretches by.
# Scaling alone needs fewer events, so it first quiets the useless variables. The last round is
# softer, since the weak directions are the least well measured.
ROUNDS = ((False, 1.0), (False, 1.0), (True, 1.0), (True, 1.0), (True, 0.6))
# The regression: Gaussian bumps on some of the events, a plane, and a wave in each variable. The
# last two let a variable come back after a round has shrunk it out of the bumps' sight.
BUMPS, BUMP_WIDTH, BUMP_PENALTY = 300, 0.6, 0.1
WAVE_NUMBER, WAVE_PENALTY = 1.5, 100.0
# Per unit of weight. They also keep the normal equations solvable in float32.
BUMP_RIDGE, PLANE_RIDGE = 1e-5, 1e-3
# The least useful directions are dropped, as long as they add less than this to squared distances.
NEGLIGIBLE = 0.005
# Beyond this many, directions add more noise than knowledge, and every one costs time.
MOST_COORDINATES = 32


class MetricOptions(Options):
    metric: Metric = Field(
        "learned",
        description="How distance is measured. `learned` makes each variable Gaussian, then "
        "stretches the directions that matter and shrinks the rest (for a `kde` density, it "
        "shortens long tails and decorrelates); `standardised` gives each "
        "variable unit variance; `raw` takes the variables as they come.",
    )


def fit_metric(kind: Metric, events: Events, context: Context) -> Predictor:
    """The map from the variables to the coordinates."""
    events = thinned(events, MOST_EVENTS)
    widest = (events.x.max(axis=1).astype(float) - events.x.min(axis=1)).max()
    if not widest:
        raise UserError("every variable is constant")
    if kind == "raw":
        if widest < NARROWEST_RAW or np.abs(events.x).max() > LARGEST_COORDINATE:
            raise UserError(
                f"`metric: raw` needs values within ±{LARGEST_COORDINATE:g} that span at least "
                f"{NARROWEST_RAW:g}. Use other units, or `metric: standardised`."
            )
        return Chain(())
    if kind == "standardised":
        return standardise(events)
    normal = gauss(events)
    events = events.with_x(normal.predict(events.x))
    scale = standardise(events)
    stretch = _learn_stretch(events.with_x(scale.predict(events.x)), context)
    return Chain((normal, Affine(stretch @ scale.matrix, stretch @ scale.offset)))


def _learn_stretch(events: Events, context: Context) -> Array:
    """A matrix that stretches each direction by how fast the truth changes along it.

    A quick kernel regression gives the gradients, and the mean of their outer products the next
    metric, in which the next regression is better. The coordinates have unit total variance.
    """
    z, covariance = events.x, mean_and_covariance(events)[1]
    truth = events.target if len(events.target) else np.eye(context.classes)[:, events.label]
    truth = truth - np.average(truth, axis=1, weights=events.weight)[:, None]
    truth /= np.sqrt(np.average(truth**2, axis=1, weights=events.weight))[:, None] + 1e-300
    rng, identity = context.rng(), np.eye(len(z))
    stretch = identity / np.sqrt(np.trace(covariance))
    for mixing, power in ROUNDS:
        centres = rng.choice(len(events), min(BUMPS, len(events)), replace=False)
        products = _gradient_products(z, stretch / BUMP_WIDTH, centres, truth, events.weight)
        strength, axes = np.linalg.eigh(products if mixing else products * identity)
        stretch = (axes * np.maximum(strength, 1e-12) ** (power / 2)).T
        stretch /= np.sqrt(np.trace(stretch @ covariance @ stretch.T))
    variance, axes = np.linalg.eigh(stretch @ covariance @ stretch.T)
    kept = np.flatnonzero(np.cumsum(variance) > NEGLIGIBLE)[::-1][:MOST_COORDINATES]
    return np.ascontiguousarray(axes.T[kept] @ stretch / np.sqrt(variance[kept].sum()))


def _gradient_products(
    z: Array, stretch: Array, centres: Array, truth: Array, weight: Array
) -> Array:
    """The weighted mean of g g^T, for the gradients g of a ridge regression of `truth` on `z`."""
    u, size = stretch.astype(np.float32) @ z, len(centres)
    bumps, cos, sin = _bumps(u, centres), np.cos(WAVE_NUMBER * z), np.sin(WAVE_NUMBER * z)
    root = np.sqrt(weight).astype(np.float32)
    basis = np.vstack([bumps, z, cos, sin, np.ones_like(root)])
    basis *= root
    bump, plane = BUMP_RIDGE * weight.sum(), PLANE_RIDGE * weight.sum()
    ridge = np.repeat([bump, plane, plane + WAVE_PENALTY, plane], [size, len(z), 2 * len(z), 1])
    normal = basis @ basis.T + np.diag(ridge)
    normal[:size, :size] += BUMP_PENALTY * bumps[:, centres]
    solutions = np.linalg.solve(normal, basis @ (truth * root).astype(np.float32).T).T

    products = np.zeros((len(z), len(z)))
    for solution in solutions.astype(np.float32):
        heights, (slope, of_cos, of_sin) = solution[:size], solution[size:-1].reshape(3, -1, 1)
        pull = (u[:, centres] * heights) @ bumps - u * (heights @ bumps)
        gradient = stretch.T @ pull + slope + WAVE_NUMBER * (of_sin * cos - of_cos * sin)
        products += (gradient * (weight / weight.sum())) @ gradient.T
    return products


def _bumps(u: Array, centres: Array) -> Array:
    """exp(-|u - centre|^2 / 2), (centres, events), for centres that are some of the events."""
    half_norm = np.square(u).sum(axis=0) / 2
    bumps: Array = u[:, centres].T @ u
    bumps -= half_norm
    bumps -= half_norm[centres, None]
    np.exp(np.clip(bumps, -30, 0, out=bumps), out=bumps)
    return bumps
