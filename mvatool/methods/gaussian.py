"""Class means and covariances, in a basis where constant and collinear variables do no harm."""

from dataclasses import dataclass

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array, Events
from mvatool.model.linear import Affine
from mvatool.statistics import mean_and_covariance

# Directions with less variance than this, in correlation units, hold only float32 rounding.
COLLINEAR = 1e-10


@dataclass(frozen=True, eq=False)
class ClassMoments:
    """In the basis `whiten`, all events together have mean zero and unit covariance."""

    whiten: Affine
    means: Array  # (classes, directions)
    covariances: Array  # (classes, directions, directions)
    spread: Array  # (variables,) the standard deviation of each original variable


def class_moments(events: Events, classes: int) -> ClassMoments:
    moments = [mean_and_covariance(events.take(events.label == k)) for k in range(classes)]
    means, covariances = (np.array(each) for each in zip(*moments, strict=True))
    centre = means[0] + (means - means[0]).mean(axis=0)
    total = covariances.mean(axis=0) + (means - centre).T @ (means - centre) / classes
    basis = whitening(total)
    return ClassMoments(
        Affine(basis, -basis @ centre),
        (means - centre) @ basis.T,
        basis @ covariances @ basis.T,
        np.sqrt(np.diag(total)),
    )


def whitening(covariance: Array) -> Array:
    """The matrix to independent directions of unit variance, without the empty directions."""
    spread = np.sqrt(np.diag(covariance))
    if not spread.any():
        raise UserError("every variable is constant")
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    variance, directions = np.linalg.eigh(covariance * np.outer(scale, scale))
    kept = variance > COLLINEAR
    basis: Array = (directions[:, kept] / np.sqrt(variance[kept])).T * scale
    return basis
