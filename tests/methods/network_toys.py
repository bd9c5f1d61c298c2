"""Samples with known answers for the networks' tests."""

import numpy as np
from scipy.special import expit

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
    """Skewed, long-tailed, bimodal, bounded and discrete variables, and the exact D(x).

    The log-odds are odd under a symmetry of the events' distribution, so the classes are balanced.
    """
    rng = np.random.default_rng(seed)
    z = rng.standard_normal((5, count))
    z[2] = z[2] / 2 + rng.choice([-1, 1], count)
    jets = rng.integers(5, size=count)
    log_odds = z[0] * (0.5 + z[1] ** 2 / 2) + 1.5 * np.sin(2 * z[2]) + z[3] * np.cos(z[4])
    log_odds += 0.4 * (jets - 2) * np.abs(z[4])
    x = [np.exp(z[0]), np.sinh(z[1] + z[0] / 2), 100 * z[2], np.tanh(z[3] / 2), z[4] ** 3 + z[4], jets]
    return Events.of(np.array(x), rng.random(count) > expit(log_odds)), expit(log_odds)


def noisy_curve(count, seed=0):
    """A target of 1000 + 50 sin(2 x0), plus exponential noise of mean 10."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (2, count))
    return Events.of(x, target=curve(x) + rng.exponential(10, count))


def curve(x):
    return 1000 + 50 * np.sin(2 * x[0])


def rms(values):
    return np.sqrt(np.mean(np.square(values)))
