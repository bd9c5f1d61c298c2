"""Prepare the variables for a method: the job's transforms, and stand-ins for missing values."""

from dataclasses import replace

import numpy as np

from mvatool.compose.recipe import Recipe
from mvatool.errors import UserError
from mvatool.events import Array, Events
from mvatool.formula import Variable
from mvatool.methods.base import Context
from mvatool.methods.outputs import both_transformed
from mvatool.methods.thinning import thinned
from mvatool.methods.transforms import MIXING, TRANSFORMS, present_in_sample
from mvatool.model.combinations import Chain
from mvatool.model.fill import Fill
from mvatool.model.predictor import Predictor
from mvatool.statistics import weighted_quantiles
from mvatool.threads import map_threads

MEDIAN_SAMPLE = 10_000


def fit_preprocessing(
    recipe: Recipe, train: Events, validation: Events, context: Context
) -> tuple[list[Predictor], Events, Events, Context]:
    """The steps, fitted on `train`, and the events and context as they are after those steps."""
    steps: list[Predictor] = []
    transforms, missing = recipe.options.transform, recipe.method.missing
    flags: tuple[Variable, ...] = ()
    if missing != "keep" or MIXING.intersection(transforms) or context.task == "density":
        fill, needed = fit_fill(train, context.task != "density", context)
        steps.append(fill)
        if context.task == "density":  # Stand-ins would be learned as spikes.
            train, validation = complete(train, validation)
        elif needed or (validation is not train and _incomplete(validation).any()):
            names = (f"{context.variables[k].name} is missing" for k in fill.flagged)
            flags = tuple(Variable(name, name) for name in names)
            train, validation = both_transformed(fill, train, validation, context.threads)
    # Always from the start, so that the events are rounded once, as they are in scoring.
    filled, fitted = (train, validation), len(steps)
    for transform in transforms:
        steps.append(TRANSFORMS[transform](train))
        train, validation = both_transformed(Chain.of(*steps[fitted:]), *filled, context.threads)
    return steps, train, validation, replace(context, variables=(*context.variables, *flags))


def complete(train: Events, validation: Events) -> tuple[Events, Events]:
    """The events that have all their variables."""
    kept = [part.take(~_incomplete(part)) for part in (train, validation)]
    if not all(kept):
        raise UserError("a density is learned from events that have all variables, and too few do")
    learned = kept[0].balanced()
    return learned, learned if validation is train else kept[1].balanced()


def _incomplete(events: Events) -> Array:
    incomplete = np.zeros(len(events), bool)
    for values in events.table:
        if _has_gaps(values):
            incomplete |= np.isnan(values.take(events.rows))
    return incomplete


def _has_gaps(values: Array) -> bool:
    return bool(np.isnan(values.min()))


def fit_fill(events: Events, flag: bool, context: Context) -> tuple[Fill, bool]:
    """The medians, a flag for each distinct pattern of absence, and whether anything is missing."""
    some = thinned(events, MEDIAN_SAMPLE)

    def survey(variable: int) -> tuple[float, bytes | None]:
        """Its median, and which events lack it: None if none do, and empty if all do."""
        missing = _has_gaps(events.table[variable]) and np.isnan(events.column(variable))
        if np.all(missing):
            return 0.0, b""
        pattern = np.packbits(missing).tobytes() if np.any(missing) else None
        return float(weighted_quantiles(*present_in_sample(some, events, variable), 0.5)), pattern

    surveys = map_threads(survey, range(len(events.table)), context.threads)
    medians, patterns = zip(*surveys, strict=True)
    distinct = [pattern for pattern in dict.fromkeys(patterns) if pattern and flag]
    flagged = np.array([patterns.index(pattern) for pattern in distinct], np.int32)
    return Fill(np.array(medians, np.float32), flagged), set(patterns) != {None}
