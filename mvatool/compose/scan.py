"""Try the points of a scan, and keep the best on the validation events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mvatool.compose.fitting import fit_events, fit_recipe, hold_out
from mvatool.compose.preprocess import complete
from mvatool.compose.recipe import Recipe
from mvatool.events import Array, Events
from mvatool.methods.base import Context, Fit
from mvatool.methods.loss import mean_loss
from mvatool.methods.outputs import outputs_for
from mvatool.methods.thinning import thinned
from mvatool.model.findings import ScanResult

TRAINING_ERROR_EVENTS = 20_000


@dataclass(frozen=True, eq=False)
class Trial:
    fit: Fit
    training_error: float
    validation_error: float
    measure: str


def try_point(recipe: Recipe, events: Events, context: Context) -> Trial:
    """All points of a scan get the same validation events and the same random numbers."""
    train, validation = hold_out(events, context)
    fit = fit_recipe(recipe, train, validation, context)
    if context.task == "density":
        train, validation = complete(train, validation)
    some = thinned(train, TRAINING_ERROR_EVENTS)
    seen = outputs_for(fit.predictor, some, context.threads)
    assert fit.held_out is not None
    scores = len(seen) // (1 + len(fit.extras))
    training_error, measure = _error(recipe, seen[:scores], some, context)
    validation_error, _ = _error(recipe, fit.held_out[:scores], validation, context)
    if not recipe.method.holds_out:
        fit = fit_events(recipe, events, context)
    return Trial(fit, training_error, validation_error, measure)


def best_of(recipe: Recipe, trials: Sequence[Trial]) -> Fit:
    assert recipe.scan is not None
    training = np.array([trial.training_error for trial in trials])
    validation = np.array([trial.validation_error for trial in trials])
    chosen = int(validation.argmin())
    result = ScanResult(recipe.scan.points, training, validation, chosen, trials[0].measure)
    point, fit = recipe.scan.points[chosen], trials[chosen].fit
    values = ", ".join(f"{name}: {value}" for name, value in point.items())
    findings = replace(
        fit.findings,
        numbers=fit.findings.numbers | {"chosen": point},
        notes=(f"Of {len(trials)} scanned points the best has {values}.", *fit.findings.notes),
        scan=result,
    )
    return replace(fit, findings=findings)


def _error(recipe: Recipe, raw: Array, events: Events, context: Context) -> tuple[float, str]:
    if context.task != "regression":
        name = "negative log-likelihood" if context.task == "density" else "log loss"
        return mean_loss(raw, events, context)[0], name
    residual, options = events.target - raw, recipe.options.model_dump()
    if options.get("loss") == "quantile":
        pinball = residual * (options["quantile"] - (residual < 0))
        errors, name = np.average(pinball, axis=1, weights=events.weight), "quantile loss"
    else:
        errors, name = np.sqrt(np.average(residual**2, axis=1, weights=events.weight)), "RMSE"
    # The geometric mean weighs several targets alike, whatever their units.
    return float(np.prod(errors) ** (1 / len(errors))), name
