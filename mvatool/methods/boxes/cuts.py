"""Rectangular cuts: a table of nested working points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.optimize import isotonic_regression
from scipy.special import logit

from mvatool.errors import UserError
from mvatool.events import SIGNAL, Array, Events
from mvatool.formula import Variable
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.boxes.nesting import nested
from mvatool.methods.boxes.search import (
    BATCH,
    Front,
    at_signal_events,
    grid,
    grid_size,
    mutated,
    offspring,
)
from mvatool.methods.boxes.space import CutSpace
from mvatool.methods.boxes.strings import beyond_root, for_root, readable
from mvatool.model.boxes import Boxes
from mvatool.model.findings import Findings, WorkingPoints
from mvatool.threads import blocks

MOST_TRIES = 20_000_000
MOST_BINS, DEFAULT_BINS = 255, 128
VARIATIONS = 150
# Up to this many effective events, the last fifth of them is worth a second search.
SMALL_SAMPLE = 30_000
# Tighter working points score at least this much higher, so that a score names just one.
LEAST_RISE = 1e-4


class CutsOptions(Options):
    """Rectangular cuts. The result is a table of nested working points, as ROOT cut strings."""

    search: Literal["genetic", "random", "grid"] = Field(
        "genetic",
        description="Breed the best cuts of each efficiency, put the cuts at signal events, or "
        "try every point of a grid.",
    )
    shape: Literal["two-sided", "one-sided", "staircase"] = Field(
        "two-sided",
        description="A range of each variable; one bound, whose direction is found by itself; or "
        "the OR of `steps` one-sided boxes.",
    )
    steps: int = Field(3, ge=2, le=10, description="Boxes in a staircase.")
    tries: int = Field(
        200_000,
        ge=1,
        le=MOST_TRIES,
        description="Cuts that the random search tries, and the size of a grid without `bins`.",
    )
    population: int = Field(1000, ge=10, le=BATCH, description="Of the genetic search.")
    generations: int = Field(25, ge=1, le=1000, description="Of the genetic search.")
    bins: int | None = Field(
        None,
        ge=2,
        le=MOST_BINS,
        description=f"Equally filled bins per variable; cuts lie between them. Default: "
        f"{DEFAULT_BINS}, or for a grid as many as `tries` allows.",
    )
    points: int = Field(30, ge=1, le=200, description="The most working points.")

    @property
    def boxes(self) -> int:
        return self.steps if self.shape == "staircase" else 1

    def inputs(self, variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
        self.plan(len(variables))  # A hopeless grid is refused before any event is read.
        return variables

    def plan(self, variables: int) -> tuple[int, int]:
        """The bins per variable, and the number of selections that will be tried."""
        if self.search != "grid":
            tries = self.tries if self.search == "random" else self.population * self.generations
            return self.bins or DEFAULT_BINS, tries
        sizes = {
            bins: grid_size(bins, variables, self.shape == "two-sided", self.boxes)
            for bins in range(2, MOST_BINS + 1)
        }
        bins = self.bins or max(2, 1 + sum(size <= self.tries for size in sizes.values()))
        if sizes[bins] > MOST_TRIES:
            raise UserError(
                f"a {self.shape} grid of {bins} bins in {variables} variables has "
                f"{Decimal(sizes[bins]):.3g} points; the limit is {MOST_TRIES:,}. "
                "Use fewer bins or variables, or `search: genetic`."
            )
        return bins, sizes[bins]


@dataclass(frozen=True, eq=False)
class Found:
    """Nested working points, loosest first."""

    low: Array  # (points, steps, variables)
    high: Array
    shells: Array  # (2, points + 1) signal and background weight, by the number of points passed
    tried: int
    cloud: Array

    @property
    def log_odds(self) -> Array:
        """Of each shell, made to rise with the tightness."""
        signal, total = self.shells[0] + 0.5, self.shells.sum(axis=0) + 1
        log_odds: Array = logit(isotonic_regression(signal / total, weights=total).x)
        return log_odds

    def scores(self, tempering: float) -> Array:
        return tempering * self.log_odds + LEAST_RISE * np.arange(len(self.low) + 1)


def fit(train: Events, validation: Events, options: CutsOptions, context: Context) -> Fit:
    found = _search(train, options, context)
    tempering = _tempering(found.log_odds, _shells(found.low, found.high, validation))
    held_out = _boxes(found.low, found.high, found.scores(tempering)).predict(validation.x)
    if train.weight.sum() < SMALL_SAMPLE:
        # The validation events have served, and the search can learn from them too.
        found = _search(train.joined(validation), options, context)
    scores = found.scores(tempering)
    findings = _findings(found, scores, options, context)
    return Fit(_boxes(found.low, found.high, scores), findings, held_out=held_out)


def _search(events: Events, options: CutsOptions, context: Context) -> Found:
    (bins, tries), rng = options.plan(len(events.table)), context.rng()
    space = CutSpace(events, bins, options.shape == "two-sided", context.threads)
    front = Front(space, options.boxes, tries)
    for selections in _proposals(front, options, rng):
        front.offer(selections)
        context.progress(min(1, front.tried / tries))

    def vary(selection: Array) -> Array:
        return mutated(np.broadcast_to(selection, (VARIATIONS, *selection.shape)), space, rng)

    chain = nested(space, front.best, options.points, vary if options.search == "genetic" else None)
    if not len(chain):
        raise UserError("no cut separates the classes, so all scores would be equal")
    low, high = space.boxes(chain)
    return Found(low, high, _shells(low, high, events), front.tried, front.cloud)


def _proposals(front: Front, options: CutsOptions, rng: np.random.Generator) -> Iterator[Array]:
    space = front.space
    if options.search == "grid":
        yield from grid(space, options.boxes)
    elif options.search == "random":
        for batch in blocks(options.tries, BATCH):
            yield at_signal_events(space, batch.stop - batch.start, options.boxes, rng)
    else:
        yield at_signal_events(space, options.population, options.boxes, rng)
        for _ in range(options.generations - 1):
            yield offspring(front.best, options.population, space, rng)


def _boxes(low: Array, high: Array, values: Array) -> Boxes:
    """`values` has one for the events that fail every working point, then one for each."""
    _, steps, variables = low.shape
    low, high = (bound.reshape(-1, variables) for bound in (low, high))
    return Boxes(low, high, values[1:].repeat(steps), float(values[0]))


def _shells(low: Array, high: Array, events: Events) -> Array:
    passed = _boxes(low, high, np.arange(len(low) + 1.0)).predict(events.x)[0].astype(int)
    signal = events.weight * (events.label == SIGNAL)
    return np.array(
        [np.bincount(passed, w, len(low) + 1) for w in (signal, events.weight - signal)]
    )


def _tempering(log_odds: Array, held: Array) -> float:
    """The factor that suits new events best: a search flatters the events that it saw."""
    factors = np.linspace(0.02, 1, 50)
    tempered = factors[:, None] * log_odds
    loss = np.logaddexp(0, -tempered) @ held[0] + np.logaddexp(0, tempered) @ held[1]
    return float(factors[loss.argmin()])


def _findings(found: Found, scores: Array, options: CutsOptions, context: Context) -> Findings:
    variables, selections = context.variables, list(zip(found.low, found.high, strict=True))
    passing = np.cumsum(found.shells[:, ::-1], axis=1)[:, ::-1]
    lines = ["signal  background  cut (efficiencies of the training events)"] + [
        f"{signal:6.3f}  {background:10.4f}  {readable(*bounds, variables)}"
        for bounds, (signal, background) in zip(
            selections, passing.T[1:] / passing.T[0], strict=True
        )
    ]
    findings = Findings(
        {"selections": len(selections), "tried": found.tried}, listing="\n".join(lines)
    )
    if options.transform:
        note = "The cuts are on the transformed variables, so there are no cut strings for ROOT."
        return replace(findings, notes=(note,))
    used = np.unique(np.nonzero(np.isfinite(found.low) | np.isfinite(found.high))[2])
    cuts = for_root(found.low, found.high, variables, context.definitions)
    return replace(
        findings,
        warnings=tuple(beyond_root([variables[k] for k in used], context.definitions)),
        working_points=WorkingPoints(cuts, scores[1:], found.cloud),
    )


METHOD = Method(CutsOptions, fit, missing="keep")
