"""Fits without the balancing and calibration around them, to compare with other implementations."""

import numpy as np

from mvatool.compose.registry import method_of
from mvatool.events import Events
from mvatool.formula import Variable
from mvatool.methods.base import Context


def plain_fit(kind, events, /, task="classification", **options):
    """The method's own `Fit`. The last fifth of the events validate, and then join the rest."""
    method, cut = method_of(kind), len(events) * 4 // 5
    variables = tuple(Variable(f"x{k}", f"x{k}") for k in range(len(events.table)))
    context = Context(task, variables, int(events.label.max()) + 1, seed=1)
    parts = events.take(slice(cut)), events.take(slice(cut, None))
    result = method.fit(*parts, method.options(**options), context)
    result.predictor.outputs(len(variables))
    return result


def blobs(count, variables=3, classes=2, seed=0):
    """Unit Gaussians, each class one step further along the first variable."""
    rng = np.random.default_rng(seed)
    label = np.arange(count) % classes
    x = rng.normal(size=(variables, count))
    x[0] -= label
    return Events.of(x, label)


def squared_distances(a, b):
    """(a's events, b's events), in float64."""
    return np.square(a.astype(float)[:, :, None] - b[:, None, :]).sum(axis=0)
