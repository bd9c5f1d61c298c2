"""Choose a method's own settings on the validation events."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtri

from mvatool.events import Events
from mvatool.methods.base import Context
from mvatool.methods.loss import fit_blend
from mvatool.methods.outputs import outputs_for
from mvatool.methods.transforms import mid_ranks
from mvatool.model.combinations import Chain
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor

# Enough to tell neighbouring settings apart, since their errors are nearly the same.
JUDGING_EVENTS = 4000
# A step must save this much loss, summed over the effective events, or it may be only chance.
LEAST_GAIN = 0.25
PLATEAU = 3.0
# Some setting will separate a handful of events by luck, so with so few their verdict counts half.
FEW_JUDGES = 50


def judged(predictor: Predictor, judges: Events, context: Context) -> float:
    """The summed loss of a predictor's outputs, about as it will be after calibration."""
    raw, weight = outputs_for(predictor, judges, context.threads), judges.weight
    if context.task == "density":
        return float(-raw[0] @ weight)
    if context.task == "regression":
        errors = np.square(raw - judges.target) @ weight
        return float(np.log(errors + np.finfo(float).tiny).mean() * weight.sum() / 2)
    if context.task == "multiclass":
        logits = np.array([raw - raw.max(axis=0)])
    else:  # The calibration can bend the scale, as a blend with the ranks' normal scores does.
        logits = np.array([raw, [ndtri(mid_ranks(raw[0], weight).clip(1e-6, 1 - 1e-6))]])
    logits /= np.maximum(logits.std(axis=(1, 2), keepdims=True), 1e-300)
    loss = fit_blend(logits, judges, context, tolerance=1e-6)[2] * weight.sum()
    return float(loss * weight.sum() / (weight.sum() + FEW_JUDGES))


def descend[Value](
    loss: Callable[[Value], float], ladder: Sequence[Value], start: int, patience: int = 2
) -> tuple[Value, float]:
    """The best rung and its loss, walking each way from `start` until it stops getting better.

    Downwards it also crosses plateaus: to widths that are all too coarse, every loss is the same.
    """
    best = start = min(max(start, 0), len(ladder) - 1)
    first = least = loss(ladder[start])
    for step in (1, -1):
        rung, promising, lowest = start + step, start, first
        while 0 <= rung < len(ladder) and abs(rung - promising) <= patience:
            value = loss(ladder[rung])
            if value < least - LEAST_GAIN * abs(rung - best):
                best, least = rung, value
            if best == rung or (step < 0 and value < lowest + PLATEAU):
                promising, lowest = rung, min(lowest, value)
            rung += step
    return ladder[best], least


def for_task(by_class: Predictor, context: Context) -> Predictor:
    """A predictor of each class's log density, as the task wants its outputs."""
    if context.task == "classification":
        return Chain.of(by_class, Affine(np.array([[1.0, -1.0]]), np.zeros(1)))
    return by_class
