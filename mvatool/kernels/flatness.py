"""Histograms of the score in overlapping cells, and what they say about each event.

An event is shared between the corners of its cell on a grid, and between two score levels, in
proportion to its nearness: the cloud-in-cell scheme, which makes the penalty smooth.
"""

from mvatool.events import Array
from mvatool.kernels.jit import kernel


@kernel(allocates=False)
def spread_scores(position: Array, corner: Array, share: Array, histograms: Array) -> None:
    """Add each event's `share` (events, corners) at its `position` along the score levels."""
    for event in range(len(position)):
        level = int(position[event])
        upper = position[event] - level
        for k in range(corner.shape[1]):
            histograms[corner[event, k], level] += share[event, k] * (1 - upper)
            histograms[corner[event, k], level + 1] += share[event, k] * upper


@kernel(allocates=False)
def gather_cells(position: Array, corner: Array, share: Array, table: Array, sums: Array) -> None:
    """Each event's sum of `share` times `table[corner, level]`."""
    for event in range(len(position)):
        level, total = int(position[event]), 0.0
        for k in range(corner.shape[1]):
            total += share[event, k] * table[corner[event, k], level]
        sums[event] = total
