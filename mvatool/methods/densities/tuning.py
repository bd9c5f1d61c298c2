"""Choose a method's own width or size on the validation events."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from scipy.optimize import minimize_scalar

from mvatool.events import Array, Events
from mvatool.methods.base import Context
from mvatool.methods.gaussian import signal_minus_background
from mvatool.methods.outputs import outputs_for
from mvatool.model.combinations import Chain
from mvatool.model.predictor import Predictor

Value = TypeVar("Value")

# Enough to tell neighbouring settings apart, since their errors are nearly the same.
JUDGING_EVENTS = 4000
# A step must save this much loss, summed over the effective events, or it may be only chance.
LEAST_GAIN = 0.25
PLATEAU = 3.0


def judged(predictor: Predictor, judges: Events, context: Context) -> float:
    return loss_of(outputs_for(predictor, judges, context.threads), judges, context)


def loss_of(raw: Array, events: Events, context: Context) -> float:
    """The summed loss of a predictor's outputs. A classifier's scale is left to calibration."""
    weight = events.weight
    if context.task == "density":
        return float(-raw[0] @ weight)
    if context.task == "regression":
        errors = np.square(raw - events.target) @ weight
        return float(np.log(errors + np.finfo(float).tiny).mean() * weight.sum() / 2)
    logits = raw if len(raw) > 1 else np.vstack([raw, np.zeros_like(raw)])
    logits = logits - logits.max(axis=0)
    own = logits[events.label, np.arange(len(events))] @ weight

    def entropy(log_factor: float) -> float:
        factor = np.exp(log_factor)
        return float(np.log(np.exp(factor * logits).sum(axis=0)) @ weight - factor * own)

    return float(minimize_scalar(entropy, bounds=(-6, 6), options={"xatol": 0.01}).fun)


def descend(
    loss: Callable[[Value], float], ladder: Sequence[Value], start: int, patience: int = 2
) -> tuple[Value, float]:
    """The best rung and its loss, walking each way from `start` until it stops getting better.

    Downwards it also crosses plateaus: to widths that are all too coarse, every loss is the same.
    """
    best = start = min(max(start, 0), len(ladder) - 1)
    least = loss(ladder[start])
    for step in (1, -1):
        rung, promising = start + step, best
        while 0 <= rung < len(ladder) and abs(rung - promising) <= patience:
            value = loss(ladder[rung])
            if value < least - LEAST_GAIN:
                best, least = rung, value
            if best == rung or (step < 0 and value < least + PLATEAU):
                promising = rung
            rung += step
    return ladder[best], least


def for_task(by_class: Predictor, context: Context) -> Predictor:
    """A predictor of each class's log density, as the task wants its outputs."""
    if context.task == "classification":
        return Chain.of(by_class, signal_minus_background())
    return by_class
