"""What each variable is worth: alone, beside the others, and to a trained model."""

from collections.abc import Callable

import numpy as np

from mvatool.evaluation.estimates import Estimate, Measurement, Truth
from mvatool.evaluation.roc import Roc
from mvatool.events import Array
from mvatool.threads import blocks

EVENTS_PER_PRODUCT = 4096


def separation(values: Array, truth: Truth) -> float:
    """Of the class that differs most from the rest. Being missing counts as one more value."""
    values = np.where(np.isnan(values), np.inf, values)
    singled_out = range(truth.classes if truth.classes > 2 else 1)
    return max(Roc.of(values, truth.against_rest(label)).separation() for label in singled_out)


def correlations(x: Array, weight: Array) -> Array:
    """Pearson's, each pair's from the events that have both. NaN where one is constant."""
    # About a value of its own, a constant's variance is exactly zero.
    origin = np.take_along_axis(x, np.isfinite(x).argmax(axis=1)[:, None], axis=1) if x.size else 0
    total, first, second, product = np.zeros((4, len(x), len(x)))
    for block in blocks(len(weight), EVENTS_PER_PRODUCT):
        present = np.isfinite(x[:, block])
        centred = np.where(present, x[:, block].astype(float) - origin, 0)
        if present.all():
            present = present[:1]  # One row stands for all, which spares three large products.
        weighted = present * weight[block]
        total += weighted @ present.T.astype(float)
        first += centred @ weighted.T
        second += np.square(centred) @ weighted.T
        product += (centred * weight[block]) @ centred.T
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = first / total
        variance, covariance = second / total - np.square(mean), product / total - mean * mean.T
        matrix: Array = np.clip(covariance / np.sqrt(variance * variance.T), -1, 1)
    return np.where((variance > 0) & (variance.T > 0), matrix, np.nan)


def permutation_importance(
    x: Array, truth: Truth, quality: Callable[[Array], Estimate], rng: np.random.Generator
) -> list[Measurement]:
    """The `quality` that is lost when each variable in turn takes another event's value."""
    chance = np.abs(truth.share)
    donors = rng.choice(len(truth), len(truth), p=chance / chance.sum())
    intact, shuffled, lost = quality(x), x.copy(), []
    for number, values in enumerate(x):
        shuffled[number] = values[donors]
        lost.append((intact - quality(shuffled)).measured)
        shuffled[number] = values
    return lost
