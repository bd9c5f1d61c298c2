"""How wrong a predictor's outputs are, and the blend of several that is least wrong."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from mvatool.events import SIGNAL, Array, Events
from mvatool.methods.base import Context

# An event that a density rules out counts as one this unlikely, in log units below the median.
WORST_LOG_DENSITY = 20.0


def mean_loss(raw: Array, events: Events, context: Context) -> tuple[float, Array]:
    """The weighted mean loss of raw outputs, and its gradient.

    It is the cross-entropy for classes, the negative log-likelihood for a density, and for targets
    the squared error in units of each one's variance.
    """
    share = events.weight / events.weight.sum()
    # Truth just short of 0 and 1 keeps a fit finite where the classes are separable.
    doubt = 1 / (events.weight.sum() + 2)
    if context.task == "classification":
        truth = np.where(events.label == SIGNAL, 1 - doubt, doubt)
        loss, slope = np.logaddexp(0, raw) - truth * raw, expit(raw) - truth
    elif context.task == "multiclass":
        truth = (1 - doubt) * np.eye(len(raw))[:, events.label] + doubt / len(raw)
        log_p = log_softmax(raw, axis=0)
        loss, slope = -truth * log_p, np.exp(log_p) - truth
    elif context.task == "regression":
        variance = target_spread(events)[:, None] ** 2
        loss, slope = (raw - events.target) ** 2 / variance, 2 * (raw - events.target) / variance
    else:
        loss, slope = -np.maximum(raw, np.median(raw) - WORST_LOG_DENSITY), -np.ones_like(raw)
    return float((loss * share).sum()), slope * share


def target_spread(events: Events) -> Array:
    mean = np.average(events.target, axis=1, weights=events.weight, keepdims=True)
    variance = np.average((events.target - mean) ** 2, axis=1, weights=events.weight)
    return np.where(variance > 0, np.sqrt(variance), 1.0)


def fit_blend(
    outputs: Array,
    events: Events,
    context: Context,
    least: float = 0.0,
    prior: float = 0.0,
    tolerance: float = 1e-14,
) -> tuple[Array, Array, float]:
    """Factors and offsets that make `factors @ outputs + offsets` best, and the loss there.

    `outputs` is (members, outputs, events). No factor is below `least`, and they are drawn towards
    equal shares with the strength of `prior` events.
    """
    members, width = outputs.shape[:2]
    centre = np.average(outputs, axis=2, weights=events.weight)
    centred, even = outputs - centre[:, :, None], np.full(members, 1 / members)
    unit = target_spread(events) if context.task == "regression" else np.ones(width)
    start, pull = even @ centre, prior / events.weight.sum()

    def loss(parameters: Array) -> tuple[float, Array]:
        factors, offsets = parameters[:members], start + parameters[members:] * unit
        blend = np.tensordot(factors, centred, 1) + offsets[:, None]
        value, slope = mean_loss(blend, events, context)
        by_factor = np.tensordot(centred, slope, 2) + pull * (factors - even)
        penalty = pull * np.square(factors - even).sum() / 2
        return value + penalty, np.append(by_factor, slope.sum(axis=1) * unit)

    bounds = [(least, None)] * members + [(None, None)] * width
    precise = {"ftol": tolerance, "gtol": 1e-9}
    best = minimize(
        loss, np.append(even, np.zeros(width)), jac=True, bounds=bounds, options=precise
    )
    factors, offsets = best.x[:members], start + best.x[members:] * unit
    return factors, offsets - factors @ centre, float(best.fun)
