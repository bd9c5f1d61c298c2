"""Hamiltonian Monte Carlo (Neal, arXiv:1206.1901) that tunes itself during a warm-up."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from mvatool.events import Array

ACCEPTANCE = 0.8
# The masses are measured anew at these fractions of the warm-up.
WINDOWS = (0.2, 0.4, 0.65)
# A trajectory whose energy is off by this much is given up.
DIVERGENCE = 1000.0


class Distribution(Protocol):
    """Proportional to exp(-misfit(position) - precision @ position^2 / 2)."""

    precision: Array
    gain: Array  # what the misfit's curvature in each coordinate is roughly proportional to

    def misfit(self, position: Array) -> tuple[float, Array]:
        """The value and the gradient."""

    def redraw(self, position: Array, rng: np.random.Generator) -> None:
        """A Gibbs update of the hyperparameters, on which all the rest may depend."""


class StepSize:
    """Dual averaging, from Hoffman and Gelman (arXiv:1111.4246), section 3.2."""

    def __init__(self, guess: float) -> None:
        self.trial = self.settled = guess
        self._centre, self._shortfall, self._count = np.log(2 * guess), 0.0, 0

    def learn(self, acceptance: float) -> None:
        self._count += 1
        self._shortfall += (ACCEPTANCE - acceptance - self._shortfall) / (self._count + 10)
        self.trial = np.exp(self._centre - np.sqrt(self._count) * self._shortfall / 0.1)
        self.settled *= (self.trial / self.settled) ** self._count**-0.75


class MarkovChain:
    """Each coordinate's mass is its prior's precision plus the misfit's curvature.

    That curvature is measured in the warm-up, as the mean square of the misfit's gradient, starting
    from the guess that is given. Then one step size suits all the coordinates.
    """

    def __init__(
        self, distribution: Distribution, start: Array, curvature: float, rng: np.random.Generator
    ) -> None:
        self.distribution, self.position, self.rng = distribution, start, rng
        self.curvature, self.step_size = np.full(len(start), curvature), 0.1
        self._squares, self._squared = np.zeros(len(start)), 0

    def warm_up(self, trajectories: int, leaps: int) -> Iterator[float]:
        """Tune the masses and the step size. Yields each trajectory's chance of acceptance."""
        step, windows = StepSize(self.step_size), {round(end * trajectories) for end in WINDOWS}
        for done in range(1, trajectories + 1):
            self.step_size = step.trial
            step.learn(acceptance := self.advance(leaps))
            if done in windows and self._squared:
                self.curvature = self._squares / self._squared
                self._squares, self._squared = np.zeros_like(self._squares), 0
                step = StepSize(step.settled if done > min(windows) else 0.1)
            self.step_size = step.settled
            yield acceptance

    def advance(self, leaps: int) -> float:
        """Follow one trajectory and perhaps move to its end. Returns the chance that it did."""
        target, rng, position = self.distribution, self.rng, self.position
        target.redraw(position, rng)
        mass = self.curvature * target.gain + target.precision
        # A random size avoids resonances, and lets the chain out of narrow places.
        step = self.step_size * rng.uniform(0.5, 1.3) / np.sqrt(mass)
        momentum, squares = rng.standard_normal(len(position)), np.zeros(len(position))
        misfit, gradient = target.misfit(position)
        pull = target.precision * position
        start = misfit + (pull @ position + momentum @ momentum) / 2
        kick = step / 2 * (gradient + pull)
        for _ in range(leaps):
            momentum -= kick
            position = position + step * momentum
            misfit, gradient = target.misfit(position)
            pull = target.precision * position
            kick = step / 2 * (gradient + pull)
            momentum -= kick
            squares += gradient * gradient
            error = misfit + (pull @ position + momentum @ momentum) / 2 - start
            if not abs(error) < DIVERGENCE:
                return 0.0
        acceptance = float(np.exp(-max(error, 0)))
        if rng.random() < acceptance:
            self.position = position
            self._squares += squares / (leaps * target.gain)
            self._squared += 1
        return acceptance
