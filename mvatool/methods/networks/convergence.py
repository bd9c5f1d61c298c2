"""Whether Markov chains have mixed, as in Vehtari et al. (arXiv:1903.08008), section 3.

`draws` has the shape (chains, draws, quantities). Each chain counts as its two halves, which
shows up one that is still drifting.
"""

import numpy as np

from mvatool.events import Array


def _halves_and_variances(draws: Array) -> tuple[Array, Array, Array]:
    """The centred half-chains, the variance within them, and an estimate of the whole variance."""
    length = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :length], draws[:, -length:]])
    means = halves.mean(axis=1)
    within = halves.var(axis=1, ddof=1).mean(axis=0) + 1e-300
    return halves - means[:, None], within, within * (1 - 1 / length) + means.var(axis=0, ddof=1)


def r_hat(draws: Array) -> Array:
    """The factor by which all the chains together are wider than each one: 1 once they mix."""
    _, within, whole = _halves_and_variances(draws)
    ratio: Array = np.sqrt(whole / within)
    return ratio


def effective_sample_size(draws: Array) -> Array:
    """How many independent draws would give the mean as precisely."""
    centred, within, whole = _halves_and_variances(draws)
    chains, length, _ = centred.shape
    power = np.abs(np.fft.rfft(centred, 2 * length, axis=1)) ** 2
    covariance = np.fft.irfft(power, axis=1)[:, : length - length % 2].mean(axis=0) / length
    correlation = 1 - (within - covariance) / whole
    correlation[0] = 1
    # Geyer: the sums of neighbouring lags are positive and falling, until the noise takes over.
    pairs = np.minimum.accumulate(np.maximum(correlation[::2] + correlation[1::2], 0))
    size: Array = chains * length / np.maximum(2 * pairs.sum(axis=0) - 1, 0.5)
    return size
