"""Rectangular cuts: a table of nested working points."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import compress
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.optimize import isotonic_regression

from mvatool.errors import UserError
from mvatool.events import SIGNAL, Array, Events
from mvatool.formula import Variable
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.cut_nesting import nested
from mvatool.methods.cut_search import (
    BATCH,
    Front,
    at_signal_events,
    grid,
    grid_size,
    mutated,
    offspring,
)
from mvatool.methods.cut_space import CutSpace
from mvatool.methods.cut_strings import beyond_root, for_root, readable
from mvatool.model.boxes import Boxes
from mvatool.model.findings import Findings, WorkingPoints
from mvatool.threads import blocks

MOST_TRIES = 20_000_000
MOST_BINS, DEFAULT_BINS = 255, 128
VARIATIONS = 100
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
    generations: int = Field(60, ge=1, le=1000, description="Of the genetic search.")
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


def fit(train: Events, validation: Events, options: CutsOptions, context: Context) -> Fit:
    (bins, tries), rng = options.plan(len(train.table)), context.rng()
    space = CutSpace(train, bins, options.shape == "two-sided", context.threads)
    front = Front(space, options.boxes, tries)
    for selections in _proposals(front, options, rng):
        front.offer(selections)
        context.progress(min(1, front.tried / tries))

    def vary(selection: Array) -> Array:
        return mutated(selection[None].repeat(VARIATIONS, axis=0), space, rng)

    chain = nested(space, front.best, options.points, vary if options.search == "genetic" else None)
    if not len(chain):
        raise UserError("no cut separates the classes, so all scores would be equal")
    low, high = space.boxes(chain)
    shells = np.array([_shells(low, high, events) for events in (train, validation)])
    log_odds = _log_odds(*shells)
    efficiency = np.cumsum(shells.sum(axis=0)[:, ::-1], axis=1)[:, ::-1]
    findings = Findings(
        {"points": len(chain), "tried": front.tried},
        listing=_listing(low, high, efficiency[:, 1:] / efficiency[:, :1], context),
    )
    if options.transform:
        note = "The cuts are on the transformed variables, so there are no cut strings for ROOT."
        return Fit(_boxes(low, high, log_odds), replace(findings, notes=(note,)))
    definitions, is_cut = context.definitions, np.isfinite([low, high]).any(axis=(0, 1, 2))
    cuts = (for_root(*box, context.variables, definitions) for box in zip(low, high, strict=True))
    findings = replace(
        findings,
        warnings=tuple(beyond_root(list(compress(context.variables, is_cut)), definitions)),
        working_points=WorkingPoints(tuple(cuts), log_odds[1:], front.cloud),
    )
    return Fit(_boxes(low, high, log_odds), findings)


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
    bounds = (bound.reshape(-1, variables) for bound in (low, high))
    return Boxes(*bounds, values[1:].repeat(steps), float(values[0]))


def _shells(low: Array, high: Array, events: Events) -> Array:
    """(2, points + 1) signal and background weight, by the number of working points passed."""
    passed = _boxes(low, high, np.arange(len(low) + 1.0)).predict(events.x)[0].astype(int)
    signal = events.weight * (events.label == SIGNAL)
    return np.array([np.bincount(passed, w, len(low) + 1) for w in (signal, events.weight - signal)])


def _log_odds(searched: Array, held: Array) -> Array:
    """Rising log-odds of the shells, tempered as far as the events set aside ask for."""
    signal, background = searched + 0.5
    share = isotonic_regression(signal / (signal + background), weights=signal + background).x
    log_odds = np.log(share / (1 - share))
    tempered = np.linspace(0.02, 1, 50)[:, None] * log_odds
    loss = np.logaddexp(0, -tempered) @ held[0] + np.logaddexp(0, tempered) @ held[1]
    rising: Array = tempered[loss.argmin()] + LEAST_RISE * np.arange(len(log_odds))
    return rising


def _listing(low: Array, high: Array, efficiency: Array, context: Context) -> str:
    rows = (
        f"{signal:6.3f}  {background:10.4f}  {readable(a, b, context.variables)}"
        for a, b, (signal, background) in zip(low, high, efficiency.T, strict=True)
    )
    return "\n".join(["signal  background  cut (efficiencies of the training events)", *rows])


METHOD = Method(CutsOptions, fit, missing="keep")
