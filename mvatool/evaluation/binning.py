"""Merge fine bins into those that give the best expected significance within a job's limits."""

import numpy as np

from mvatool.errors import UserError
from mvatool.evaluation.settings import Binning
from mvatool.evaluation.significance import asimov
from mvatool.events import Array

# More bins never lose significance; they must gain this share of it to be worth having.
WORTHWHILE = 0.002


def best_edges(
    signal: Array, backgrounds: Array, variance: Array, limits: Binning, background_error: float
) -> Array:
    """Positions among the fine edges, both ends included.

    `backgrounds` is (variations, fine bins) with the nominal first, and `variance` is the
    nominal's. Bins add in quadrature, so dynamic programming finds the exact optimum.
    """
    # Only edges with events between them differ.
    filled = np.flatnonzero((signal != 0) | (backgrounds != 0).any(axis=0))
    edges = np.concatenate([[0], filled[1:], [len(signal)]])

    def between(fine: Array) -> Array:
        """[i, j] is the content from edge i to edge j."""
        cumulative = np.append(0, np.cumsum(fine))[edges]
        sums: Array = cumulative[None, :] - cumulative[:, None]
        return sums

    s, b = between(signal), between(backgrounds[0])
    allowed = np.triu(b >= limits.min_background, 1)
    allowed &= between(variance) <= (limits.max_mc_error * b) ** 2
    for varied in backgrounds[1:]:
        allowed &= between(varied) > 0
    if not allowed[0, -1]:
        raise UserError(
            f"the whole background is {b[0, -1]:.3g} +- {variance.sum() ** 0.5:.2g} events, too "
            "little for even one bin: loosen `binning`"
        )
    gain = np.full(b.shape, -np.inf)
    gain[allowed] = asimov(np.maximum(s[allowed], 0), b[allowed], background_error) ** 2

    # best[k][j]: the most that k + 1 bins up to edge j give; start[k][j]: where the last starts.
    best, start = [gain[0]], [np.zeros(len(edges), int)]
    for _ in range(1, limits.max_bins):
        totals = best[-1][:, None] + gain
        best.append(totals.max(axis=0))
        start.append(totals.argmax(axis=0))
    reached = np.array(best)[:, -1]
    last = int(np.argmax(reached >= reached.max() * (1 - WORTHWHILE) ** 2))
    chosen = [len(edges) - 1]
    for starts in start[last::-1]:
        chosen.append(starts[chosen[-1]])
    positions: Array = edges[chosen[::-1]]
    return positions
