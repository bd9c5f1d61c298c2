"""Figures of merit of a counting experiment that expects `s` signal and `b` background events."""

import numpy as np

from mvatool.events import Array


def asimov(s: Array | float, b: Array | float, relative_error: Array | float = 0.0) -> Array:
    """The median discovery significance, with the background known to `relative_error`.

    Cowan's formula, which without an error is sqrt(2 ((s + b) ln(1 + s/b) - s)). It is 0 unless
    both yields are positive.
    """
    s, b = np.asarray(s, float), np.asarray(b, float)
    with np.errstate(all="ignore"):
        ratio, excess = s / b, np.square(relative_error) * b  # the variance of b over b
        shift = ratio * excess / (1 + excess)
        constraint = np.where(shift > 0, np.log1p(shift) / shift, 1) * s / (1 + excess)
        half_square = (s + b) * np.log1p(ratio / (1 + (1 + ratio) * excess)) - constraint
        return np.where((s > 0) & (b > 0), np.sqrt(2 * np.maximum(half_square, 0)), 0.0)


def punzi(signal_efficiency: Array, b: Array, sigmas: float) -> Array:
    """Punzi's figure, which needs no signal cross section."""
    figure: Array = signal_efficiency / (sigmas / 2 + np.sqrt(b))
    return figure


def least_cost_threshold(signal_cost: float, background_cost: float, prior: float) -> float:
    """The D at which prior * D / (1 - D) is the ratio of the costs, for prior = p(S) / p(B)."""
    return background_cost / (background_cost + signal_cost * prior)
