"""Smooth the classes' shares of a row of bins, by penalised likelihood."""

import numpy as np
from scipy.special import expit, log_expit, logsumexp

from mvatool.events import Array

# From a straight line to next to no smoothing.
PENALTIES = 4.0 ** np.arange(6, -9, -1)
# Weight of each class that is spread over the bins, so that separated classes have finite odds.
PRIOR_EVENTS = 0.5
LEAST_STEP = 1e-3
NEWTON_STEPS = 30


def smooth_log_shares(position: Array, content: Array, penalty: float | None) -> Array:
    """The log of each class's share of each bin. `content` is (classes, bins)."""
    content = content + PRIOR_EVENTS / len(position)
    roughness, total = _roughness(position), content.sum(axis=0)
    penalties = [penalty] if penalty else PENALTIES.tolist()
    if len(content) == 2:
        log_odds = _smooth_log_odds(content[0], total, roughness, penalties)
        return log_expit(np.array([log_odds, -log_odds]))  # type: ignore[no-any-return]
    shares = log_expit([_smooth_log_odds(own, total, roughness, penalties) for own in content])
    return shares - logsumexp(shares, axis=0)  # type: ignore[no-any-return]


def _roughness(position: Array) -> Array:
    """The matrix R for which f . R . f is the integral of f''^2."""
    step = np.maximum(np.diff(position), LEAST_STEP)
    slope = np.diff(np.eye(len(position)), axis=0) / step[:, None]
    bend = np.diff(slope, axis=0) / np.sqrt((step[1:] + step[:-1]) / 2)[:, None]
    matrix: Array = bend.T @ bend
    return matrix


def _smooth_log_odds(own: Array, total: Array, roughness: Array, penalties: list[float]) -> Array:
    """The binomial fit whose penalty gives the least deviance + 2 * degrees of freedom."""
    log_odds = np.full(len(own), np.log(own.sum() / (total - own).sum()))
    fits = []
    for penalty in penalties:
        for _ in range(NEWTON_STEPS):
            share = expit(log_odds)
            variance = total * share * (1 - share) + 1e-6
            inverse = np.linalg.inv(np.diag(variance) + penalty * roughness)
            step = inverse @ (variance * log_odds + own - total * share) - log_odds
            largest = np.abs(step).max()
            log_odds = log_odds + step / max(1, largest / 2)
            if largest < 0.05:
                break
        deviance = -2 * (own @ log_expit(log_odds) + (total - own) @ log_expit(-log_odds))
        fits.append((deviance + 2 * inverse.diagonal() @ variance, log_odds))
    return min(fits, key=lambda fit: fit[0])[1]
