"""Samples with known answers for the networks' tests."""

import numpy as np
from scipy.stats import beta, gamma, laplace, lognorm, norm, t

from mvatool.events import Events


def two_gaussians(count, seed=0, noise=1):
    """Events whose exact log-odds are `linear_log_odds`, with some variables of pure noise."""
    rng = np.random.default_rng(seed)
    label = np.arange(count) % 2
    x = rng.standard_normal((2 + noise, count))
    x[:2] += np.outer([1.2, 0.6], 0.5 - label)
    return Events.of(x, label)


def linear_log_odds(x):
    return 1.2 * x[0] + 0.6 * x[1]


def six_variables(count, seed):
    """Events of skewed, long-tailed, two-peaked, bounded and correlated variables, and their D."""
    signal = (
        gamma(3),
        lognorm(0.5, scale=1.3),
        t(4, 0.4),
        beta(3, 2),
        laplace(0, 0.7),
        norm(1.5, 0.7),
    )
    background = gamma(2), lognorm(0.8), t(3), beta(2, 2), laplace(0.3, 1), norm(1, 1)
    rng, label = np.random.default_rng(seed), np.arange(count) % 2
    pairs = list(zip(signal, background, strict=True))
    z = np.array(
        [
            np.where(label, b.rvs(count, random_state=rng), s.rvs(count, random_state=rng))
            for s, b in pairs
        ]
    )
    z[5] *= rng.choice([-1, 1], count)
    odds = np.prod(
        [s.pdf(v) / b.pdf(v) for (s, b), v in zip(pairs[:5], z[:5], strict=True)], axis=0
    )
    odds *= np.divide(*(peak.pdf(z[5]) + peak.pdf(-z[5]) for peak in pairs[5]))
    x = np.array([z[0], z[1] * z[0], z[2] + z[0] / 2, z[3], z[4] - z[3], z[5] + z[4] / 2])
    return Events.of(x, label), odds / (1 + odds)


def noisy_curve(count, seed=0):
    """A target of 1000 + 50 sin(2 x0), plus exponential noise of mean 10."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (2, count))
    return Events.of(x, target=curve(x) + rng.exponential(10, count))


def curve(x):
    return 1000 + 50 * np.sin(2 * x[0])


def rms(values):
    return np.sqrt(np.mean(np.square(values)))
