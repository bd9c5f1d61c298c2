"""Solve the soft-margin dual, a working set at a time.

With beta = y * alpha it is: maximise y . beta - beta . K . beta / 2, where beta sums to zero and
each y * beta lies between 0 and that event's cost. Only a working set's part of K is ever stored.
"""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.kernels.kernel_sums import similarity_matrix
from mvatool.kernels.smo import optimise_pairs
from mvatool.model.kernel_sum import add_similarities
from mvatool.model.points import as_leaves, whole_leaves
from mvatool.threads import blocks, map_threads

WORKING_SET = 256
# A working set is left once its own violation has fallen to this share of the overall one.
INNER_SHARE = 0.1
# The solver gives up after this many working sets for each one that the events would fill.
MOST_PASSES = 30
EVENTS_PER_TASK = 4096


@dataclass(frozen=True, eq=False)
class Solution:
    beta: Array
    offset: float
    converged: bool


def solve_dual(
    events: Array, y: Array, cost: Array, degree: int, tolerance: float, start: Array, threads: int
) -> Solution:
    """`events` is (events, coordinates) float32, y is +-1, and `start` is any allowed beta."""
    lower, upper = np.minimum(y * cost, 0), np.maximum(y * cost, 0)
    beta, residual = start.copy(), y.astype(float)

    def subtract(which: Array, change: Array) -> None:
        """Take the change of these coefficients out of every event's residual, y - K beta."""
        leaves, values = as_leaves(events[which].T), whole_leaves(-change[None].astype(np.float32))
        map_threads(
            lambda rows: add_similarities(
                leaves, values, degree, events[rows], residual[rows, None]
            ),
            blocks(len(events), EVENTS_PER_TASK),
            threads,
        )

    subtract(np.flatnonzero(beta), beta[beta != 0])
    recent = np.empty(0, int)
    for _ in range(MOST_PASSES * (len(y) // WORKING_SET + 4)):
        # At the optimum no coefficient that may rise has a larger residual than one that may fall.
        rising = np.where(beta < upper, residual, -np.inf)
        falling = np.where(beta > lower, residual, np.inf)
        violation = rising.max() - falling.min()
        if violation < tolerance:
            break
        work = _working_set(rising, falling, recent)
        some, improved = events[work], beta[work]
        leaves = as_leaves(some.T)
        matrix = np.empty((len(work), leaves[:, 0].size), np.float32)
        similarity_matrix(leaves, degree, some, matrix)
        state = improved, lower[work], upper[work], residual[work].astype(np.float32)
        enough = max(INNER_SHARE * violation, tolerance / 2)
        optimise_pairs(matrix, *state, enough, 8 * len(work), np.empty((4, len(work)), np.float32))
        change, beta[work] = improved - beta[work], improved
        subtract(work[change != 0], change[change != 0])
        recent = work[(improved > lower[work]) & (improved < upper[work])]
    return Solution(beta, float(rising.max() + falling.min()) / 2, bool(violation < tolerance))


def _working_set(rising: Array, falling: Array, recent: Array) -> Array:
    """The worst violators on each side, and some that the last set left between their bounds.

    Without those, successive sets would keep undoing each other's work.
    """
    if len(rising) <= WORKING_SET:
        return np.arange(len(rising))
    recent = recent[:: len(recent) // (WORKING_SET // 2) + 1]
    each = (WORKING_SET - len(recent)) // 2
    worst = (np.argpartition(side, each)[:each] for side in (-rising, falling))
    return np.unique(np.concatenate([recent, *worst]))
