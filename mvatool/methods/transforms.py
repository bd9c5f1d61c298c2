"""Fit the transforms of the variables. Missing values play no part, and stay missing."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from mvatool.events import Array, Events
from mvatool.methods.base import Transform
from mvatool.methods.gaussian import COLLINEAR
from mvatool.methods.thinning import thinned
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor
from mvatool.model.transforms import QuantileMap
from mvatool.statistics import mean_and_covariance

# These mix the variables, so they need all of them.
MIXING = frozenset({"decorrelate", "pca"})

QUANTILE_SAMPLE, FEWEST_IN_A_SAMPLE = 50_000, 200
MOST_KNOTS = 200

_normal_cdf = np.vectorize(NormalDist().cdf, otypes=[float])
normal_quantile = np.vectorize(NormalDist().inv_cdf, otypes=[float])


def present(events: Events, variable: int) -> tuple[Array, Array]:
    """A variable's values, where it has one, and their weights. One zero if it never has."""
    values = events.column(variable)
    known = ~np.isnan(values)
    if not known.any():
        return np.zeros(1), np.ones(1)
    return values[known].astype(float), events.weight[known]


def present_in_sample(some: Events, events: Events, variable: int) -> tuple[Array, Array]:
    """From `some` of the events, unless so few have the variable that all are needed."""
    values, weight = present(some, variable)
    return present(events, variable) if len(values) < FEWEST_IN_A_SAMPLE else (values, weight)


def location_and_scale(values: Array, weight: Array) -> tuple[float, float]:
    """The mean and the standard deviation, which is exactly 0 for a constant."""
    mean = values[0] + np.average(values - values[0], weights=weight)
    return mean, np.sqrt(np.average((values - mean) ** 2, weights=weight))


def _rescaling(events: Events, measure: Callable[[Array, Array], tuple[float, float]]) -> Affine:
    centre, width = np.transpose([measure(*present(events, k)) for k in range(len(events.table))])
    width[width == 0] = 1
    return Affine(np.diag(1 / width), -centre / width)


def normalise(events: Events) -> Affine:
    return _rescaling(events, lambda x, _: ((x.max() + x.min()) / 2, np.ptp(x) / 2))


def standardise(events: Events) -> Affine:
    return _rescaling(events, location_and_scale)


def decorrelate(events: Events) -> Affine:
    """The inverse square root of the correlation matrix, after standardising."""
    mean, covariance = mean_and_covariance(events)
    spread = np.sqrt(np.diag(covariance))
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    variance, axes = np.linalg.eigh(covariance * np.outer(scale, scale))
    axes, variance = axes[:, variance > COLLINEAR], variance[variance > COLLINEAR]
    matrix = (axes / np.sqrt(variance)) @ axes.T * scale
    return Affine(matrix, -matrix @ mean)


def pca(events: Events) -> Affine:
    mean, covariance = mean_and_covariance(events)
    axes = np.linalg.eigh(covariance)[1].T[::-1]
    # An axis has no sign of its own: point it along its largest component.
    axes = axes * np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1))
    # Rounding is all that varies along the axes that constant or collinear variables leave.
    variance = np.einsum("ij,jk,ik->i", axes, covariance, axes)
    axes[variance <= COLLINEAR * (axes**2 @ np.diag(covariance))] = 0
    return Affine(axes, -axes @ mean)


def mid_ranks(values: Array, weight: Array) -> Array:
    """The share of the weight below each value, with half of that at the value itself."""
    index = np.unique(values, return_inverse=True)[1]
    share = np.bincount(index, weight / weight.sum())
    ranks: Array = (np.cumsum(share) - share / 2)[index]
    return ranks


def cumulative_knots(values: Array, weight: Array, most: int) -> tuple[Array, Array]:
    """Some of the values, closer together in the tails, and the share of the weight below each.

    Half of the weight at a value counts as below it, so that a spike lies amid its own range.
    """
    distinct, index = np.unique(values, return_inverse=True)
    share = np.bincount(index, weight) / weight.sum()
    below = np.cumsum(share) - share / 2
    reach = -NormalDist().inv_cdf(0.5 / (len(index) + 1))
    wanted = _normal_cdf(np.linspace(-reach, reach, most))
    regular: Array = np.asarray(np.searchsorted(np.cumsum(share), wanted))
    # The neighbours of a spike keep its step sharp.
    spikes = np.flatnonzero(share > 4 / most)
    chosen = np.unique(np.clip([*regular, *spikes - 1, *spikes, *spikes + 1], 0, len(share) - 1))
    return distinct[chosen], np.clip(below[chosen], _normal_cdf(-reach), _normal_cdf(reach))


def uniform(events: Events) -> QuantileMap:
    some = thinned(events, QUANTILE_SAMPLE)
    samples = (present_in_sample(some, events, k) for k in range(len(events.table)))
    curves = (cumulative_knots(*sample, MOST_KNOTS) for sample in samples)
    return QuantileMap(*map(tuple, zip(*curves, strict=True)))


def gauss(events: Events) -> QuantileMap:
    flat = uniform(events)
    return QuantileMap(flat.knots, tuple(map(normal_quantile, flat.values)))


TRANSFORMS: dict[Transform, Callable[[Events], Predictor]] = {
    "normalise": normalise,
    "standardise": standardise,
    "decorrelate": decorrelate,
    "pca": pca,
    "gauss": gauss,
    "uniform": uniform,
}
