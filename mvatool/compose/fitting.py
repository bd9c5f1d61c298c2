"""The steps around every fit: hold-out, class balance, preprocessing and calibration."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mvatool.compose.calibrate import fit_calibration
from mvatool.compose.preprocess import fit_preprocessing
from mvatool.compose.recipe import Recipe
from mvatool.errors import UserError
from mvatool.events import SIGNAL, Array, Events, uniform_from_key
from mvatool.methods.base import Context, Fit
from mvatool.methods.outputs import outputs_for
from mvatool.methods.thinning import thinned_with_positions
from mvatool.methods.transforms import MIXING
from mvatool.model.combinations import Chain
from mvatool.model.findings import Findings
from mvatool.statistics import weighted_quantiles

# A fifth of the training events validate, but no more than are needed, in all and of each class.
VALIDATION_PARTS = 5
ENOUGH_VALIDATION_EVENTS, ENOUGH_OF_A_CLASS = 100_000, 10_000
MOST_CALIBRATION_EVENTS = 400_000
# From this many events on, one fit keeps the threads busy, and several would take too much memory.
LARGE_SAMPLE = 300_000
SIGNAL_QUANTILES = np.linspace(0, 1, 1001)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Threaded BLAS rounds differently for each number of threads."""
    limit: AbstractContextManager[Any] = threadpool_limits(1, "blas")
    return limit


def share_threads[Item, Result](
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
    held = _held_out(events, context)
    kept = np.flatnonzero(~held)
    # As two slices of one copy, they can be joined again without another.
    events = events.take(np.append(kept, np.flatnonzero(held)))
    train, validation = events.take(slice(len(kept))), events.take(slice(len(kept), None))
    if not all(np.bincount(p.label, minlength=context.classes).all() for p in (train, validation)):
        raise UserError("there are too few training events to set some of each class aside")
    return train.balanced(), validation.balanced()


def _held_out(events: Events, context: Context) -> Array:
    counts = np.bincount(events.label, minlength=context.classes)
    parts = min(len(events) // ENOUGH_VALIDATION_EVENTS, int(counts.min()) // ENOUGH_OF_A_CLASS)
    if parts > VALIDATION_PARTS:  # With so many, chance is as even as dealing, and spares a sort.
        return np.less(uniform_from_key(events.key, context.seed), 1 / parts)
    held: Array = events.parts(VALIDATION_PARTS, context.seed) == 0
    # A class too small to reach every part lends its first event.
    rarest = events.label == counts.argmin()
    return held if held[rarest].any() else held | np.isin(events.key, events.key[rarest][:1])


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
        held_out = outputs_for(fit.predictor, validation, context.threads)
    impossible = np.isneginf(held_out) & (context.task == "density")
    if not np.all(np.isfinite(held_out) | impossible):
        raise UserError("the fit diverged: some outputs are not finite")
    judges, positions = thinned_with_positions(validation, MOST_CALIBRATION_EVENTS)
    if fit.calibration != "none" and context.classes > 1:
        smooth = fit.calibration == "smooth"
        steps.append(fit_calibration(held_out[:, positions], judges, context, smooth))
        held_out = steps[-1].predict(held_out)
    quantiles = None
    if context.task == "classification":
        signal = judges.label == SIGNAL
        scores = held_out[0, positions[signal]]
        quantiles = weighted_quantiles(scores, judges.weight[signal], SIGNAL_QUANTILES)
    findings = _about_the_variables(fit.findings, recipe, context)
    return Fit(Chain.of(*steps), findings, "none", fit.extras, held_out, quantiles)


def _about_the_variables(findings: Findings, recipe: Recipe, context: Context) -> Findings:
    """A ranking of flags, or of mixtures of the variables, is no ranking of the variables."""
    if findings.importance is None or MIXING.intersection(recipe.options.transform):
        return replace(findings, importance=None)
    return replace(findings, importance=findings.importance[: len(context.variables)])
