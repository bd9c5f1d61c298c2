"""The steps around every fit: hold-out, class balance, preprocessing and calibration."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from mvatool.compose.calibrate import fit_calibration
from mvatool.compose.preprocess import fit_preprocessing
from mvatool.compose.recipe import Recipe
from mvatool.errors import UserError
from mvatool.events import SIGNAL, Events
from mvatool.methods.base import Context, Fit
from mvatool.model.combinations import Chain
from mvatool.model.predictor import predict_in_blocks
from mvatool.statistics import weighted_quantiles

Item = TypeVar("Item")
Result = TypeVar("Result")

# A fifth of the training events validate, but no more than are needed.
VALIDATION_PARTS = 5
ENOUGH_VALIDATION_EVENTS = 100_000
# From this many events on, one fit keeps the threads busy, and several would take too much memory.
LARGE_SAMPLE = 300_000
SIGNAL_QUANTILES = np.linspace(0, 1, 1001)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Threaded BLAS rounds differently for each number of threads."""
    limit: AbstractContextManager[Any] = threadpool_limits(1, "blas")
    return limit


def share_threads(
    fit: Callable[[Item, Context], Result], items: Sequence[Item], events: int, context: Context
) -> Iterator[Result]:
    """`fit(item, context)` for each item in order: side by side, or each with all the threads."""
    together = 1 if events >= LARGE_SAMPLE else max(1, min(context.threads, len(items)))
    own = replace(context, threads=context.threads // together)
    if together == 1:
        yield from (fit(item, own) for item in items)
        return
    pool = ThreadPoolExecutor(together)
    try:
        yield from pool.map(lambda item: fit(item, own), items)
    finally:
        pool.shutdown(cancel_futures=True)


def hold_out(events: Events, context: Context) -> tuple[Events, Events]:
    """Training and validation events, each with balanced classes."""
    parts = max(VALIDATION_PARTS, len(events) // ENOUGH_VALIDATION_EVENTS)
    held = events.parts(parts, context.seed) == 0
    fewest = np.bincount(events.label, minlength=context.classes).argmin()
    # A class too small to reach every part lends its first event.
    if not held[events.label == fewest].any():
        held |= np.isin(events.key, events.key[events.label == fewest][:1])
    # As two slices of one copy, they can be joined again without another.
    events, count = events.take(np.argsort(held, kind="stable")), np.count_nonzero(~held)
    train, validation = events.take(slice(count)), events.take(slice(count, None))
    if any(len(np.unique(part.label)) < context.classes for part in (train, validation)):
        raise UserError("there are too few training events to set some of each class aside")
    return train.balanced(), validation.balanced()


def fit_events(recipe: Recipe, events: Events, context: Context) -> Fit:
    """Fit on events with positive weights in any units, holding some out if the method needs it."""
    if recipe.method.holds_out:
        return fit_recipe(recipe, *hold_out(events, context), context)
    events = events.balanced()
    return fit_recipe(recipe, events, events, context)


def fit_recipe(recipe: Recipe, train: Events, validation: Events, context: Context) -> Fit:
    """A method's fit, as one predictor from the job's variables to calibrated outputs.

    Its `held_out` is always set: the outputs for `validation`, from before it learned from them.
    """
    steps, train, validation, prepared = fit_preprocessing(recipe, train, validation, context)
    fit = recipe.method.fit(train, validation, recipe.options, prepared)
    steps.append(fit.predictor)
    held_out = fit.held_out
    if held_out is None:
        held_out = predict_in_blocks(fit.predictor, validation.x, context.threads)
    impossible = np.isneginf(held_out) & (context.task == "density")
    if not np.all(np.isfinite(held_out) | impossible):
        raise UserError("the fit diverged: some outputs are not finite")
    if fit.calibration != "none" and context.classes > 1:
        steps.append(fit_calibration(held_out, validation, context, fit.calibration == "smooth"))
        held_out = steps[-1].predict(held_out)

    # A ranking of mixtures of the variables is no ranking of the variables.
    importance = fit.findings.importance
    if importance is not None:
        mixed = {"decorrelate", "pca"} & set(recipe.options.transform)
        importance = None if mixed else importance[: len(context.variables)]
    findings = replace(fit.findings, importance=importance)
    quantiles = None
    if context.task == "classification":
        signal = validation.label == SIGNAL
        quantiles = weighted_quantiles(
            held_out[0, signal], validation.weight[signal], SIGNAL_QUANTILES
        )
    return Fit(Chain.of(*steps), findings, "none", fit.extras, held_out, quantiles)
