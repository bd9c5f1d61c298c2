"""Prepare the variables for a method: the job's transforms, and stand-ins for missing values."""

from dataclasses import replace

import numpy as np

from mvatool.compose.recipe import Recipe
from mvatool.errors import UserError
from mvatool.events import Events
from mvatool.formula import Variable
from mvatool.methods.base import Context
from mvatool.methods.transforms import MIXING, TRANSFORMS
from mvatool.model.combinations import Chain
from mvatool.model.fill import Fill
from mvatool.model.predictor import Predictor
from mvatool.statistics import weighted_quantiles

MEDIAN_SAMPLE = 20_000


def fit_preprocessing(
    recipe: Recipe, train: Events, validation: Events, context: Context
) -> tuple[list[Predictor], Events, Events, Context]:
    """The steps, fitted on `train`, and the events and context as they are after those steps."""
    steps: list[Predictor] = []
    transforms, missing = recipe.options.transform, recipe.method.missing
    flags: tuple[Variable, ...] = ()
    if missing != "keep" or MIXING.intersection(transforms) or context.task == "density":
        flag = missing != "fill" and context.task != "density"
        fill, needed = fit_fill(train, flag)
        steps.append(fill)
        if context.task == "density":  # Stand-ins would be learned as spikes.
            train, validation = _complete(train, validation)
        elif needed or np.isnan(validation.x).any():
            names = (f"{context.variables[k].name} is missing" for k in fill.flagged)
            flags = tuple(Variable(name, name) for name in names)
            train, validation = _through(fill, train, validation)
    # Always from the start, so that the events are rounded once, as they are in scoring.
    filled, fitted = (train, validation), len(steps)
    for transform in transforms:
        steps.append(TRANSFORMS[transform](train))
        train, validation = _through(Chain.of(*steps[fitted:]), *filled)
    return steps, train, validation, replace(context, variables=(*context.variables, *flags))


def _complete(train: Events, validation: Events) -> tuple[Events, Events]:
    """The events that have all their variables."""
    kept = [part.take(np.isnan(part.x).sum(axis=0) == 0) for part in (train, validation)]
    if not all(kept):
        raise UserError("a density is learned from events that have all variables, and too few do")
    learned = kept[0].balanced()
    return learned, learned if validation is train else kept[1].balanced()


def fit_fill(events: Events, flag: bool) -> tuple[Fill, bool]:
    """The medians, a flag for each distinct pattern of absence, and whether anything is missing."""
    medians = np.zeros(len(events.table), np.float32)
    patterns: dict[bytes, int] = {}
    any_missing = False
    for variable in range(len(medians)):
        values = events.column(variable)
        missing = np.isnan(values)
        present = np.flatnonzero(~missing)
        any_missing |= len(present) < len(values)
        if len(present):
            sample = present[:: -(-len(present) // MEDIAN_SAMPLE)]
            medians[variable] = weighted_quantiles(values[sample], events.weight[sample], 0.5)
        if flag and 0 < len(present) < len(values):
            patterns.setdefault(np.packbits(missing).tobytes(), variable)
    return Fill(medians, np.array(list(patterns.values()), np.int32)), any_missing


def _through(step: Predictor, train: Events, validation: Events) -> tuple[Events, Events]:
    """Both sets after the step, still as rows of one table."""
    events = train if validation is train else train.joined(validation)
    events = events.with_x(step.predict(events.x))
    if validation is train:
        return events, events
    return events.take(slice(len(train))), events.take(slice(len(train), None))
