"""Ways down a network's loss. Each takes an epoch at a time, so that one loop can watch them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.kernels.backpropagation import Descent, Pace, Workspace, descend
from mvatool.kernels.matrices import aligned_zeros
from mvatool.methods.objective import Objective
from mvatool.methods.team import Team

# A batch is shared among threads in pieces of at least this many events.
EVENTS_PER_SHARE, MOST_SHARES = 128, 8
# With fewer events times parameters in a share, the threads would mostly wait for each other.
WORK_PER_SHARE = 300_000


def draw_by_weight(cumulative: Array, rng: np.random.Generator) -> Array:
    """Event numbers in random order, each as often as the step in `cumulative`, give or take 1."""
    counts = np.diff((cumulative + rng.random()).astype(np.int64), prepend=0)
    order = np.repeat(np.arange(len(counts)), counts)
    rng.shuffle(order)
    return order


class Stepper:
    """Gradient descent or Adam on batches. Use it in a `with` block, which ends its threads."""

    def __init__(
        self, objective: Objective, start: Array, batch: int, threads: int
    ) -> None:
        self.objective, self.batch, self.steps = objective, batch, 0
        shares = min(MOST_SHARES, batch // EVENTS_PER_SHARE, batch * len(start) // WORK_PER_SHARE)
        shares = max(1, shares)
        self.state = Descent.of(len(start), len(objective.target), shares)
        self.state.parameters[:] = self.state.average[:] = start
        self.team = Team(max(n for n in range(1, threads + 1) if shares % n == 0))
        self.workspaces = [Workspace.of(*objective.architecture.layout) for _ in range(self.team.size)]

    def __enter__(self) -> "Stepper":
        return self

    def __exit__(self, *exception: object) -> None:
        self.team.shutdown()

    def run(self, order: Array, pace: Pace) -> float:
        """Take a step for each batch of `order`, and return the summed loss on the way."""
        problem, state, team = self.objective.problem, self.state, self.team
        pace = pace._replace(steps_done=self.steps)
        state.losses[:] = 0
        team.together(lambda k: descend(problem, state, pace, order, self.workspaces[k], k, team.size))
        self.steps += -(-len(order) // pace.batch)
        return float(state.losses.sum())
