"""From a predictor's raw outputs to the scores that users see."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from mvatool.events import Array

Link = Literal["identity", "logistic", "softmax", "exp"]

# Log-odds beyond this grow only logarithmically, since from 37 on every D would round to 1.
SOFT_LIMIT = 20.0


def soft_limit(log_odds: Array) -> Array:
    """The identity within +-SOFT_LIMIT, and smoothly increasing beyond."""
    inside = np.clip(log_odds, -SOFT_LIMIT, SOFT_LIMIT)
    excess = log_odds - inside
    limited: Array = inside + np.copysign(np.log1p(np.abs(excess)), excess)
    return limited


def logistic(log_odds: Array) -> Array:
    if np.abs(log_odds).max(initial=0) > SOFT_LIMIT:
        log_odds = soft_limit(log_odds)
    with np.errstate(over="ignore"):
        probability: Array = 1 / (1 + np.exp(-log_odds))
    return probability


def softmax(logits: Array) -> Array:
    exponentials = np.exp(soft_limit(logits - logits.max(axis=0)))
    # Python's sum adds row by row; NumPy's order would depend on the number of events.
    probabilities: Array = exponentials / sum(exponentials)
    return probabilities


LINKS: dict[Link, Callable[[Array], Array]] = {
    "identity": np.asarray,
    "logistic": logistic,
    "softmax": softmax,
    "exp": np.exp,
}
