"""Fit a mixture of Gaussians to weighted events by expectation maximisation."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.model.linear import Affine, Gaussians

MOST_STEPS = 200
SEEDINGS, SEEDING_STEPS, SEEDING_EVENTS = 4, 8, 2000


@dataclass(frozen=True, eq=False)
class Components:
    share: Array  # (components,) largest first
    mean: Array  # (components, coordinates)
    to_pulls: Array  # (components, coordinates, coordinates): inverse Cholesky factors

    @property
    def log_heights(self) -> Array:
        log_volume = np.log(np.diagonal(self.to_pulls, axis1=1, axis2=2)).sum(axis=1)
        heights: Array = (
            np.log(self.share) + log_volume - self.mean.shape[1] * np.log(2 * np.pi) / 2
        )
        return heights

    def log_terms(self, z: Array) -> Array:
        """What `predictor` gives, but through BLAS, which is faster and may round otherwise."""
        pulls = (m @ (z - mean[:, None]) for m, mean in zip(self.to_pulls, self.mean, strict=True))
        chi2 = np.array([np.einsum("ij,ij->j", pull, pull) for pull in pulls])
        terms: Array = self.log_heights[:, None] - chi2 / 2
        return terms

    def predictor(self, log_jacobian: float) -> Gaussians:
        axes = (Affine(m, -m @ mean) for m, mean in zip(self.to_pulls, self.mean, strict=True))
        return Gaussians(tuple(axes), self.log_heights + log_jacobian)


def improve(
    components: Components, z: Array, weight: Array, floor: float, gain: float
) -> Components:
    """EM steps while they add `gain` to the mean log-likelihood. Every variance gets `floor`."""
    last = -np.inf
    for _ in range(MOST_STEPS):
        terms = components.log_terms(z)
        top = terms.max(axis=0)
        odds = np.exp(np.maximum(terms - top, -100))
        total = odds.sum(axis=0)
        components = _maximise(z, odds * (weight / total), floor)
        likelihood = np.average(top + np.log(total), weights=weight)
        if likelihood - last < gain:
            break
        last = likelihood
    return components


def _maximise(z: Array, claims: Array, floor: float) -> Components:
    """The Gaussians for the weight that each component claims of each event."""
    content = claims.sum(axis=1)
    order = np.argsort(-content, kind="stable")
    order = order[content[order] > 1e-9 * content.sum()]
    claims = claims[order] / content[order, None]
    mean = claims @ z.T
    scaled = ((z - m[:, None]) * np.sqrt(claim) for m, claim in zip(mean, claims, strict=True))
    covariance = np.array([each @ each.T for each in scaled]) + floor * np.eye(len(z))
    to_pulls = np.linalg.inv(np.linalg.cholesky(covariance))
    return Components(content[order] / content.sum(), mean, to_pulls)


def seeded(
    z: Array, weight: Array, count: int, floor: float, rng: np.random.Generator
) -> Components:
    """Components to start from: the tightest of a few k-means clusterings."""
    some = z.take(rng.choice(len(weight), SEEDING_EVENTS, p=weight / weight.sum()), axis=1)
    clusterings = (_k_means(some, count, rng) for _ in range(SEEDINGS))
    centres = min(clusterings, key=lambda c: _squared_distances(c, some).min(axis=0).sum())
    nearest = _squared_distances(centres, z).argmin(axis=0)
    return _maximise(z, (nearest == np.arange(count)[:, None]) * weight, floor)


def _k_means(z: Array, count: int, rng: np.random.Generator) -> Array:
    """Lloyd's steps, from centres that each lie far from the earlier ones (k-means++)."""
    centres, gap = np.empty((count, len(z))), np.full(z.shape[1], 1e30)
    for k in range(count):
        centres[k] = z[:, rng.choice(len(gap), p=gap / gap.sum())]
        gap = np.minimum(gap, _squared_distances(centres[k, None], z)[0]).clip(1e-30)
    for _ in range(SEEDING_STEPS):
        members = _squared_distances(centres, z).argmin(axis=0) == np.arange(count)[:, None]
        centres = (members @ z.T + 1e-9 * centres) / (members.sum(axis=1, keepdims=True) + 1e-9)
    return centres


def _squared_distances(centres: Array, z: Array) -> Array:
    squares: Array = np.square(centres).sum(axis=1)[:, None] - 2 * centres @ z + np.square(z).sum(0)
    return squares
