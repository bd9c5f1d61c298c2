"""Hamiltonian Monte Carlo (Neal, arXiv:1206.1901) that tunes itself during a warm-up.

A trajectory keeps most of the last one's momentum, so that the chain travels instead of diffusing.
A rejection must then turn it back. To make those rare, they are gathered into runs, by a slowly
drifting number in place of the test's random one (Neal, arXiv:2001.11950). The chain stays exact.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from mvatool.events import Array

PERSISTENCE, DRIFT = 0.8, 0.1
# The step size aims for this typical error of the energy, at which nine in ten are accepted.
ENERGY_ERROR = 0.15
FIRST_STEP_SIZE = 0.1
# The masses are measured anew at these fractions of the warm-up.
WINDOWS = (0.15, 0.4)
# A trajectory whose energy is off by this much is given up.
DIVERGENCE = 1000.0


class Metric(NamedTuple):
    """A matrix R for which R.T @ R is the inverse of the mass.

    The first coordinates form a table, whose rows `matrix` mixes. The rest have a factor each.
    """

    matrix: Array
    factors: Array

    def times(self, vector: Array) -> Array:
        table, rest = vector[: -len(self.factors)], vector[-len(self.factors) :]
        mixed = self.matrix @ table.reshape(len(self.matrix), -1)
        return np.concatenate([mixed.ravel(), self.factors * rest])


class Distribution(Protocol):
    """Proportional to exp(-misfit(position) - precision @ position^2 / 2)."""

    precision: Array
    gain: Array  # what the misfit's curvature in each coordinate is roughly proportional to

    def misfit(self, position: Array) -> tuple[float, Array]:
        """The value, which is not negative, and the gradient."""

    def metric(self, curvature: Array) -> Metric:
        """For a mass that is close to the whole curvature, given the diagonal of the misfit's."""

    def redraw(self, position: Array, rng: np.random.Generator) -> None:
        """A Gibbs update of the hyperparameters, on which all the rest may depend."""


class MarkovChain:
    """The warm-up measures the curvature as the mean square of the misfit's gradient."""

    def __init__(
        self, distribution: Distribution, start: Array, curvature: float, rng: np.random.Generator
    ) -> None:
        self.distribution, self.position, self.rng = distribution, start, rng
        self.curvature, self.step_size = np.full(len(start), curvature), FIRST_STEP_SIZE
        self._momentum, self._slack = rng.standard_normal(len(start)), rng.uniform(-1, 1)
        self._squares, self._accepted = np.zeros(len(start)), 0

    def warm_up(self, trajectories: int, leaps: int) -> Iterator[None]:
        """Tune the masses and the step size, yielding after each trajectory."""
        windows, tried = [round(end * trajectories) for end in WINDOWS], 0
        for done in range(1, trajectories + 1):
            # The error grows as the step's square, so this keeps a running mean of log(best step).
            excess = np.clip(abs(self.advance(leaps)) / ENERGY_ERROR, 0.1, 20)
            self.step_size *= excess ** (-1 / (tried + 2))
            tried += 1
            if done in windows and self._accepted:
                self.curvature = self._squares / self._accepted
                self._squares[:] = self._accepted = tried = 0
            yield

    def advance(self, leaps: int) -> float:
        """Follow one trajectory and perhaps move to its end. Returns the error of its energy."""
        target, rng = self.distribution, self.rng
        target.redraw(self.position, rng)
        fresh = rng.standard_normal(len(self.position))
        self._momentum = PERSISTENCE * self._momentum + np.sqrt(1 - PERSISTENCE**2) * fresh
        error, position, momentum, squares = self._trajectory(leaps)
        self._slack = (self._slack + DRIFT + 1) % 2 - 1
        if abs(self._slack) < acceptance(error):
            self.position, self._momentum = position, momentum
            self._slack *= np.exp(error)
            self._squares += squares / (leaps * target.gain)
            self._accepted += 1
        else:
            self._momentum = -self._momentum
        return error

    def _trajectory(self, leaps: int) -> tuple[float, Array, Array, Array]:
        """The energy's error, the last position and momentum, and the sum of squared gradients."""
        target, position = self.distribution, self.position
        # A random size avoids resonances, and lets the chain out of narrow places.
        size = self.step_size * self.rng.uniform(0.5, 1.3)
        matrix, factors = target.metric(self.curvature * target.gain)
        kick, drift = Metric(size * matrix, size * factors), Metric(size * matrix.T, size * factors)

        def energy(misfit: float, position: Array, momentum: Array) -> float:
            return float(misfit + (target.precision @ position**2 + momentum @ momentum) / 2)

        misfit, gradient = target.misfit(position)
        start, squares = energy(misfit, position, self._momentum), np.zeros(len(position))
        momentum = self._momentum - kick.times(gradient + target.precision * position) / 2
        for leap in range(leaps):
            if not momentum @ momentum / 2 < start + DIVERGENCE:
                return DIVERGENCE, position, momentum, squares
            position = position + drift.times(momentum)
            misfit, gradient = target.misfit(position)
            squares += gradient * gradient
            change = kick.times(gradient + target.precision * position)
            momentum -= change if leap < leaps - 1 else change / 2
        error = energy(misfit, position, momentum) - start
        return error if error < DIVERGENCE else DIVERGENCE, position, momentum, squares


def acceptance(error: float) -> float:
    """The chance that a trajectory is accepted, from the error of its energy."""
    return float(np.exp(-max(error, 0)))
