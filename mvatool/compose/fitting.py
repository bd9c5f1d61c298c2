"""The steps around every fit: hold-out, class balance, preprocessing and calibration."""

from dataclasses import replace

import numpy as np

from mvatool.compose.calibrate import fit_calibration
from mvatool.compose.preprocess import fit_preprocessing
from mvatool.compose.recipe import Recipe
from mvatool.errors import UserError
from mvatool.events import Events
from mvatool.methods.base import Context, Fit
from mvatool.model.combinations import Chain
from mvatool.model.predictor import predict_in_blocks

# A fifth of the training events validate, but no more than are needed.
VALIDATION_PARTS = 5
ENOUGH_VALIDATION_EVENTS = 100_000


def hold_out(events: Events, context: Context) -> tuple[Events, Events]:
    """Training and validation events, each with balanced classes."""
    parts = max(VALIDATION_PARTS, len(events) // ENOUGH_VALIDATION_EVENTS)
    held = events.parts(parts, context.seed) == 0
    fewest = np.bincount(events.label, minlength=context.classes).argmin()
    # A class too small to reach every part lends its first event.
    if not held[events.label == fewest].any():
        held |= np.isin(events.key, events.key[events.label == fewest][:1])
    train, validation = events.take(~held), events.take(held)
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
    return Fit(Chain.of(*steps), findings, "none", fit.extras, held_out)
