"""ROC curves with signed weights."""

import numpy as np

from mvatool.events import Array


def area_under_roc(score: Array, is_signal: Array, weight: Array) -> float:
    """The weighted chance that a signal event outscores a background event; ties count half."""
    _, rank = np.unique(score, return_inverse=True)
    signal, background = (
        np.bincount(rank, weight * is_signal),
        np.bincount(rank, weight * ~is_signal),
    )
    beaten = np.cumsum(background) - background / 2
    return float((signal * beaten).sum() / (signal.sum() * background.sum()))
