"""Turn signed weights into positive ones that describe the same densities.

Training on signed weights is noisy, and on |w| it is biased. But |w| times the local mean sign,
E[w | x] / E[|w| | x], has the right expectation everywhere and a smaller variance than either.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from mvatool.events import Array, Events, uniform_from_key
from mvatool.kernels.grow_space import Rules
from mvatool.methods.base import Context
from mvatool.methods.outputs import outputs_for
from mvatool.methods.trees.boosting import Schedule, boost
from mvatool.methods.trees.losses import LogisticLoss

NegativeWeights = Literal["subtract", "abs", "drop"]

FOLDS = 5
MOST_EVENTS_PER_FIT = 200_000
# With fewer events of either sign there is no shape to learn, only the overall mean.
FEWEST_OF_A_SIGN = 20


def positive_weights(
    events: Events, pool: Array, treatment: NegativeWeights, context: Context
) -> Array:
    """The sign is learned within each `pool`; one without negative weights keeps its weights."""
    weight: Array = np.maximum(events.weight, 0) if treatment == "drop" else np.abs(events.weight)
    if treatment == "subtract":
        for number in np.unique(pool[events.weight < 0]):
            own = (pool == number) & (weight > 0)
            weight[own] *= np.maximum(local_mean_sign(events.take(own), context), 0)
    return weight


def local_mean_sign(events: Events, context: Context) -> Array:
    """The mean sign around each event, from small forests that never saw that event."""
    negative, size = events.weight < 0, np.abs(events.weight)
    mean_sign = np.full(len(events), events.weight.sum() / size.sum())
    if len(events.target):
        events = events.with_x(np.vstack([events.x, events.target]))
    # One class for now: the two signs must keep their proportions.
    signs = replace(replace(events, weight=size).balanced(), label=negative.astype(np.int32))
    part = signs.parts(FOLDS, context.seed)
    if np.bincount(2 * part + negative, minlength=2 * FOLDS).min() < FEWEST_OF_A_SIGN / FOLDS:
        return mean_sign
    rules = Rules(4, 10 / signs.weight.sum(), 5.0, 0.0, 1.0, len(signs.table), 255)
    schedule = Schedule(rules, bins=128, learning_rate=0.15, rounds=400, patience=20)
    # Not `thinned`, which would give both signs the same share.
    drawn = uniform_from_key(signs.key, context.seed + 1) < MOST_EVENTS_PER_FIT / len(signs)
    for fold in range(FOLDS):
        watched = part == (fold + 1) % FOLDS
        fitted = signs.take((part != fold) & ~watched & drawn)
        both = fitted.joined(signs.take(watched & drawn))
        forest = boost(both, len(fitted), LogisticLoss(both), schedule, context).forest
        log_odds = outputs_for(forest, signs.take(part == fold), context.threads)[0]
        mean_sign[part == fold] = np.tanh(log_odds / 2)
    return mean_sign
