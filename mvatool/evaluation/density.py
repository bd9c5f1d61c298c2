"""Integrals and projections of a learned density, by importance sampling."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from mvatool.events import Array
from mvatool.threads import blocks

CENTRES, POINTS_IN_CACHE = 200, 512
# The widths of the kernels that points are drawn from, in units of the events' own spread. The
# narrow ones follow the events' shape; the wide ones reach wherever else the density may be.
WIDTHS = np.array([0.3, 0.5, 0.8, 1.5])


@dataclass(frozen=True, eq=False)
class Draw:
    points: Array  # (variables, points) float32
    log_density: Array  # of the distribution that they were drawn from

    def weights(self, log_density: Array) -> Array:
        """Under which the points follow this density, and add up to its integral."""
        weights: Array = np.exp(log_density - self.log_density) / len(log_density)
        return weights


def draw_around(x: Array, count: int, rng: np.random.Generator) -> Draw | None:
    """Points from Gaussian kernels on some of the events; None if those span no volume."""
    x = x[:, np.isfinite(x).all(axis=0)].astype(float)
    variables = len(x)
    if x.shape[1] <= variables or not np.ptp(x, axis=1).all():
        return None
    covariance = np.atleast_2d(np.cov(x))
    root = np.linalg.cholesky(covariance + 1e-4 * np.diag(covariance.diagonal()))
    mean = x.mean(axis=1, keepdims=True)
    centres = np.linalg.solve(root, x[:, rng.integers(x.shape[1], size=CENTRES)] - mean)
    widths = np.resize(WIDTHS, CENTRES)
    kernel = np.arange(count) % CENTRES
    z = centres[:, kernel] + widths[kernel] * rng.standard_normal((variables, count))
    log_density = np.empty(count)
    for block in blocks(count, POINTS_IN_CACHE):
        own = z[:, block]
        distances = np.square(own).sum(0)[:, None] + np.square(centres).sum(0) - 2 * own.T @ centres
        log_kernels = -distances / (2 * widths**2) - variables * np.log(np.sqrt(2 * np.pi) * widths)
        log_density[block] = logsumexp(log_kernels, axis=1)
    log_density -= np.log(CENTRES) + np.log(root.diagonal()).sum()
    return Draw((mean + root @ z).astype(np.float32), log_density)
