"""Coordinates in which the distance between two events says how alike they are."""

from typing import Literal

import numpy as np
from pydantic import Field

from mvatool.errors import UserError
from mvatool.events import Array, Events
from mvatool.methods.base import Context, Options
from mvatool.methods.transforms import gauss, standardise
from mvatool.methods.tuning import thinned
from mvatool.model.combinations import Chain
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor
from mvatool.statistics import mean_and_covariance

Metric = Literal["learned", "standardised", "raw"]

MOST_EVENTS = 20_000
CENTRES = 200
ROUNDS = 3
RIDGE = 0.3
WIDTH = 1.0
POWER = 1.0
LINEAR = 0.01
# The least useful directions are dropped, as long as they add less than this to squared distances.
NEGLIGIBLE = 0.005


class MetricOptions(Options):
    metric: Metric = Field(
        "learned",
        description="How distance is measured. `learned` makes each variable Gaussian, then "
        "stretches the directions that matter and shrinks the rest; `standardised` gives each "
        "variable unit variance; `raw` takes the variables as they come.",
    )


def fit_metric(kind: Metric, events: Events, context: Context) -> Predictor:
    """The map from the variables to the coordinates."""
    events = thinned(events, MOST_EVENTS, context)
    if not np.ptp(events.x, axis=1).any():
        raise UserError("every variable is constant")
    if kind == "raw":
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
    rng = context.rng()
    stretch = np.eye(len(z)) / np.sqrt(np.trace(covariance))
    for _ in range(ROUNDS):
        centres = rng.choice(len(events), min(CENTRES, len(events)), replace=False)
        outer = _gradient_products(z, stretch.astype(np.float32), centres, truth, events.weight)
        strength, axes = np.linalg.eigh(outer)
        stretch = (axes * np.maximum(strength, 0) ** (POWER / 2)).T
        stretch /= np.sqrt(np.trace(stretch @ covariance @ stretch.T))
    variance, axes = np.linalg.eigh(stretch @ covariance @ stretch.T)
    kept: Array = (axes.T @ stretch)[np.cumsum(variance) > NEGLIGIBLE]
    return np.ascontiguousarray(kept[::-1])


def _gradient_products(
    z: Array, stretch: Array, centres: Array, truth: Array, weight: Array
) -> Array:
    """The weighted sum of g g^T, for the gradients g of a ridge regression of `truth` on `z`."""
    u = stretch @ z / np.float32(WIDTH)
    norm = np.square(u).sum(axis=0) / 2
    bumps = u[:, centres].T @ u
    bumps -= norm
    bumps -= norm[centres, None]
    np.exp(np.maximum(bumps, -30, out=bumps), out=bumps)
    root = np.sqrt(weight).astype(np.float32)
    basis = np.vstack([bumps, z, np.ones_like(norm)])
    basis *= root
    normal = (basis @ basis.T).astype(float)
    size = len(centres)
    normal[:size, :size] += RIDGE * bumps[:, centres]
    normal[np.diag_indices_from(normal)] += np.append(
        np.full(size, 1e-5 * weight.sum()), np.full(len(z) + 1, LINEAR * weight.sum())
    )
    solution = np.linalg.solve(normal, basis @ (truth * root).astype(np.float32).T)
    outer = np.zeros((len(z), len(z)))
    for heights, slope in zip(
        solution[:size].T.astype(np.float32), solution[size:-1].T, strict=True
    ):
        pull = (u[:, centres] * heights) @ bumps - u * (heights @ bumps)
        gradient = stretch.T @ pull / WIDTH + slope[:, None]
        outer += (gradient * weight) @ gradient.T
    return outer
