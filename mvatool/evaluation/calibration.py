"""Whether a score is the probability D(x) that it claims to be, for equal priors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mvatool.evaluation.estimates import Estimate, Measurement, Truth
from mvatool.evaluation.histograms import bin_numbers, fill
from mvatool.events import Array

RELIABILITY_EDGES = np.linspace(0, 1, 11)
LEAST_EVENTS_IN_BIN = 10
SLOPE_BINS = 1000
NEWTON_STEPS = 25


def brier(score: Array, truth: Truth) -> Estimate:
    """Prosper's E(F) for the targets 1 and 0: the Bayes limit's plus E[(score - D)^2] (eq. 4.2)."""
    return truth.mean(np.square(score - truth.is_signal))


def prosper_etas(score: Array, truth: Truth) -> tuple[Estimate, Estimate]:
    """His eta' and eta (eq. 4.7 and 4.14). Both vanish for any calibrated score, even a constant.

    For the targets 1 and 0, E[F G] and Q are both E[F target], and Y is 2 E[F G] - E[F^2].
    """
    product, square = truth.mean(score * truth.is_signal), truth.mean(np.square(score))
    return (product / square).times(-1, plus=1), (square / product).times(1, plus=-1)


def confidence_slope(log_odds: Array, truth: Truth) -> Measurement:
    """The slope of a logistic fit of the labels on the log-odds: below 1 is overconfident."""
    if not np.ptp(log_odds):
        return Measurement(np.nan, np.nan)
    edges = np.linspace(log_odds.min(), log_odds.max(), SLOPE_BINS + 1)
    binned = fill(log_odds, truth.share, edges, truth.label, 2)
    (s, b), (s_variance, b_variance) = binned.values, np.square(binned.errors)
    basis = np.vstack([np.ones(SLOPE_BINS), (edges[1:] + edges[:-1]) / 2])
    coefficients = np.zeros(2)
    for _ in range(NEWTON_STEPS):
        p = expit(coefficients @ basis)
        inverse = np.linalg.pinv((basis * (s + b) * p * (1 - p)) @ basis.T)
        step = inverse @ basis @ (s * (1 - p) - b * p)
        coefficients += step
        if np.abs(step).max() < 1e-7:
            break
    # The sandwich formula, since the weights are not counts.
    influence = inverse[1] @ basis
    variance = np.square(influence) @ (s_variance * (1 - p) ** 2 + b_variance * p**2)
    return Measurement(coefficients[1], np.sqrt(variance))


@dataclass(frozen=True, eq=False)
class Reliability:
    score: Array  # the mean in each bin
    signal_fraction: Array
    error: Array


def reliability(score: Array, truth: Truth) -> Reliability:
    binned = fill(score, truth.share, RELIABILITY_EDGES, truth.label, 2)
    total, noise = binned.values.sum(axis=0), np.hypot(*binned.errors)
    kept = total > np.sqrt(LEAST_EVENTS_IN_BIN) * noise
    sums = np.bincount(bin_numbers(score, RELIABILITY_EDGES), truth.share * score, len(total))
    (s, b), (s_error, b_error), total = binned.values[:, kept], binned.errors[:, kept], total[kept]
    return Reliability(sums[kept] / total, s / total, np.hypot(b * s_error, s * b_error) / total**2)
