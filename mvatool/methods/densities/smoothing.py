"""Smooth the classes' shares of a row of bins, by penalised likelihood."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solveh_banded
from scipy.special import expit, log_expit, logsumexp

from mvatool.events import Array

# From a straight line to next to no smoothing.
PENALTIES = 5.0 ** np.arange(3, -12, -1)
# Weight of each class that is spread over the bins, so that separated classes have finite odds.
PRIOR_EVENTS = 0.5
LEAST_SPACING = 2e-3
NEWTON_STEPS, LONGEST_STEP, SHORTEST_STEP = 30, 2.0, 0.05
# The search for a penalty ends where the criterion has risen by this much.
HOPELESS = 10.0


def smooth_log_shares(position: Array, content: Array, penalty: float | None) -> Array:
    """The log of each class's share of each bin. `content` is (classes, bins)."""
    content = content + PRIOR_EVENTS / len(position)
    roughness, total = _roughness(position), content.sum(axis=0)
    penalties = [penalty] if penalty else PENALTIES.tolist()
    # Each class against the rest. Of two, the second is the first's mirror image.
    fitted = content[:1] if len(content) == 2 else content
    log_odds = [_smooth_log_odds(own, total, roughness, penalties) for own in fitted]
    shares = log_expit([log_odds[0], -log_odds[0]] if len(content) == 2 else log_odds)
    normalised: Array = shares - logsumexp(shares, axis=0)
    return normalised


def _roughness(position: Array) -> Array:
    """The diagonal and the two below it of the matrix R for which f . R . f integrates f''^2."""
    step = np.maximum(np.diff(position), LEAST_SPACING)
    slope = np.diff(np.eye(len(position)), axis=0) / step[:, None]
    bend = np.diff(slope, axis=0) / np.sqrt((step[1:] + step[:-1]) / 2)[:, None]
    return np.array([(bend * np.roll(bend, -k, axis=1)).sum(axis=0) for k in range(3)])


def _smooth_log_odds(
    own: Array, total: Array, roughness: Array, penalties: Sequence[float]
) -> Array:
    """The binomial fit whose penalty gives the least deviance + 2 * degrees of freedom."""
    best = log_odds = np.full(len(own), np.log(own.sum() / (total - own).sum()))
    least = np.inf
    for penalty in penalties:
        for _ in range(NEWTON_STEPS):
            share = expit(log_odds)
            curvature = penalty * roughness
            # The last term only damps the steps, where rounding would make the matrix singular.
            variance = total * share * (1 - share) + (1e-9 + 1e-14 * curvature[0])
            curvature[0] += variance
            pull = variance * log_odds + own - total * share
            step = solveh_banded(curvature, pull, lower=True) - log_odds
            log_odds = log_odds + step / max(1, np.abs(step).max() / LONGEST_STEP)
            if np.abs(step).max() < SHORTEST_STEP:
                break
        deviance = -2 * (own @ log_expit(log_odds) + (total - own) @ log_expit(-log_odds))
        criterion = deviance + 2 * solveh_banded(curvature, np.diag(variance), lower=True).trace()
        if criterion < least:
            best, least = log_odds, criterion
        elif criterion > least + HOPELESS:
            break
    return best
