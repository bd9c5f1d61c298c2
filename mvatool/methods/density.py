"""A density from any classifier, by Prosper's eq. 3.13.

The sample is trained against a reference that is uniform in a box, so that the odds are the
density. The reference is uniform in coordinates that spread each variable's events about evenly;
in the variables' own, a long tail would leave it next to no events where the sample lies.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mvatool.errors import UserError
from mvatool.events import BACKGROUND, SIGNAL, Array, Events
from mvatool.methods.base import Context, Fit, Options
from mvatool.model.combinations import Chain, Stack
from mvatool.model.density import BoxDensity
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor, predict_in_blocks
from mvatool.model.transforms import QuantileMap
from mvatool.statistics import weighted_quantiles

# The box reaches beyond the last event by twice the span of this many outermost events. That is
# next to nothing at a sharp edge, and in an exponential tail it loses one event in 900 samples.
OUTERMOST = 30
FEWEST_REFERENCE_EVENTS = 10_000
STEPS_PER_SEGMENT = 64
# The integral is taken in rounds, until its relative error is small enough.
POINTS_PER_ROUND, MOST_ROUNDS, WANTED_ERROR, TOLERABLE_ERROR = 200_000, 10, 0.002, 0.01


@dataclass(frozen=True, eq=False)
class Coordinate:
    """A map u(x) from one side of the box to [0, 1], with log du/dx linear between knots."""

    knots: Array
    log_slope: Array
    x: Array  # the map itself, finely tabulated
    u: Array

    @classmethod
    def spreading(cls, values: Array, weight: Array) -> Coordinate:
        ordered = np.sort(values).astype(float)
        outermost = min(OUTERMOST, len(ordered) // 4 + 1)
        lower = ordered[0] - 2 * (ordered[outermost] - ordered[0])
        upper = ordered[-1] + 2 * (ordered[-1] - ordered[-1 - outermost])
        bins = int(np.clip(weight.sum() ** (1 / 3) / 1.5, 2, 24))
        # Finer towards the ends, to follow the tails.
        fractions = (1 - np.cos(np.pi * np.arange(1, bins) / bins)) / 2
        edges = np.unique([lower, *weighted_quantiles(values, weight, fractions), upper])
        content = np.histogram(values, edges, weights=weight)[0] + 1
        knots = np.concatenate([[lower], (edges[1:] + edges[:-1]) / 2, [upper]])
        log_slope = np.pad(np.log(content / np.diff(edges)), 1, mode="edge")
        steps = np.arange((len(knots) - 1) * STEPS_PER_SEGMENT + 1) / STEPS_PER_SEGMENT
        x = np.interp(steps, np.arange(len(knots)), knots)
        slope = np.exp(np.interp((x[1:] + x[:-1]) / 2, knots, log_slope))
        u = np.append(0, np.cumsum(slope * np.diff(x)))
        return cls(knots, log_slope - np.log(u[-1]), x, u / u[-1])


def fit_density[OwnOptions: Options](
    fit: Callable[[Events, Events, OwnOptions, Context], Fit],
    train: Events,
    validation: Events,
    options: OwnOptions,
    context: Context,
) -> Fit:
    """The log of the normalised density, from a `fit` that gives calibrated log-odds."""
    rng, events = context.reseeded(0).rng(), train.joined(validation)
    for k, variable in enumerate(context.variables):
        if not np.ptp(events.column(k)):
            raise UserError(f"'{variable.name}' is constant or always missing: it has no density")
    box = [Coordinate.spreading(values, events.weight) for values in events.x]
    classifying = replace(context, task="classification", classes=2)
    odds = fit(*_with_reference(train, validation, box, rng), options, classifying)
    integral, error = _integrate(odds.predictor, box, rng, context.threads)

    jacobian = QuantileMap(tuple(c.knots for c in box), tuple(c.log_slope for c in box))
    total = Affine(np.ones((1, 1 + len(box))), -np.log([integral]))
    lower, upper = np.array([c.knots[[0, -1]] for c in box]).T
    density = BoxDensity(Chain.of(Stack((odds.predictor, jacobian)), total), lower, upper)
    held_out = odds.held_out
    if held_out is not None:
        terms = np.vstack([held_out[:, : len(validation)], jacobian.predict(validation.x)])
        held_out = total.predict(terms)

    numbers = {"box": np.transpose([lower, upper]).tolist(), "normalisation_error": error}
    findings = replace(odds.findings, numbers=odds.findings.numbers | numbers, importance=None)
    if error > TOLERABLE_ERROR:
        warning = (
            f"The density's normalisation is uncertain by {error:.1%}, since the events fill very "
            "little of the box. Use fewer variables, or less strongly correlated ones."
        )
        findings = replace(findings, warnings=(*findings.warnings, warning))
    return Fit(density, findings, held_out=held_out)


def _draw(box: list[Coordinate], count: int, rng: np.random.Generator) -> Array:
    """Reference events. Each coordinate has one in each of `count` equal steps."""
    uniform = ((np.arange(count) + rng.random(count)) / count for _ in box)
    points = [rng.permutation(np.interp(u, c.u, c.x)) for u, c in zip(uniform, box, strict=True)]
    return np.array(points, np.float32)


def _with_reference(
    train: Events, validation: Events, box: list[Coordinate], rng: np.random.Generator
) -> tuple[Events, Events]:
    """Each set as signal, followed by reference events as background, in one table."""
    per_event = max(2, FEWEST_REFERENCE_EVENTS // len(train))
    x, label, weight = [], [], []
    for part in (train, validation):
        count = per_event * len(part)
        x += [part.x, _draw(box, count, rng)]
        label += [np.full(len(part), SIGNAL), np.full(count, BACKGROUND)]
        weight += [part.weight, np.ones(count)]
    both = Events.of(np.hstack(x), np.concatenate(label), np.concatenate(weight))
    first = (1 + per_event) * len(train)
    return both.take(slice(first)).balanced(), both.take(slice(first, None)).balanced()


def _integrate(
    log_odds: Predictor, box: list[Coordinate], rng: np.random.Generator, threads: int
) -> tuple[float, float]:
    """The mean odds over the box, which are 1 for a perfect fit, and their relative error."""
    odds = np.empty(0)
    for _ in range(MOST_ROUNDS):
        points = _draw(box, POINTS_PER_ROUND, rng)
        odds = np.append(odds, np.exp(predict_in_blocks(log_odds, points, threads)[0], dtype=float))
        error = odds.std() / odds.mean() / np.sqrt(len(odds))
        if error < WANTED_ERROR:
            break
    return float(odds.mean()), float(error)
