"""Weighted histograms. The outer bins take what lies beyond them; missing values are left out."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.threads import blocks

# The share of the values, at each end, that does not widen the range.
TAIL = 0.005
NEARBY = 0.2
# Nor do values that lie this many times the width of the central nine tenths beyond it.
FAR = 2
ENOUGH_VALUES = 20_000
VALUES_IN_CACHE = 32768


@dataclass(frozen=True, eq=False)
class Histograms:
    """Several with the same bins."""

    edges: Array
    values: Array  # (histograms, bins)
    errors: Array

    def normalised(self) -> Histograms:
        total = self.values.sum(axis=1, keepdims=True)
        total = np.where(total > 0, total, np.inf)
        return Histograms(self.edges, self.values / total, self.errors / total)


def edges_for(values: Array, bins: int, label: Array | None = None) -> Array:
    """Equal bins over the bulk of the values, or of each class's, however few its events are.

    Whole numbers get bins of whole widths.
    """
    groups = [values] if label is None else (values[label == k] for k in range(label.max() + 1))
    thinned = (each[:: len(each) // ENOUGH_VALUES + 1].astype(float) for each in groups)
    finite = [kept for each in thinned if len(kept := each[np.isfinite(each)])]
    if not finite:
        return np.array([0.0, 1.0])
    bulks, some = np.array(list(map(_bulk, finite))), np.concatenate(finite)
    low, high = bulks.min(), bulks.max()
    # A bound nearby is taken in: its overflow would make a false spike.
    reach = NEARBY * (high - low) or np.inf
    low = some.min() if low - some.min() < reach else low
    high = some.max() if some.max() - high < reach else high
    if np.all(some == np.rint(some)) and np.abs(some).max() < 2**24:
        width = np.ceil((high - low + 1) / bins)
        return np.arange(low - 0.5, high + width, width)
    margin = 0 if low < high else abs(low) / 2
    return np.linspace(low - margin, high + margin, bins + 1)


def _bulk(values: Array) -> tuple[float, float]:
    low, first, last, high = np.quantile(values, [TAIL, 0.05, 0.95, 1 - TAIL], method="nearest")
    far = FAR * (last - first) or np.inf
    return max(low, first - far), min(high, last + far)


def bin_numbers(values: Array, edges: Array) -> Array:
    """For equal bins. Missing values get the number after the last bin's."""
    bins = len(edges) - 1
    position = (values - edges[0]) * (bins / (edges[-1] - edges[0]))
    return np.where(np.isfinite(values), position.clip(0, bins - 1), bins).astype(np.intp)


def fill(
    values: Array, weight: Array, edges: Array, row: Array | int = 0, rows: int = 1
) -> Histograms:
    """`row` says which of the `rows` histograms each value goes to."""
    totals, row = np.zeros((2, rows * len(edges))), np.broadcast_to(row, len(values))
    for block in blocks(len(values), VALUES_IN_CACHE):
        cell = bin_numbers(values[block], edges) + row[block] * np.intp(len(edges))
        totals += [np.bincount(cell, weight[block] ** power, totals.shape[1]) for power in (1, 2)]
    sums, squares = totals.reshape(2, rows, -1)[..., :-1]
    return Histograms(edges, sums, np.sqrt(squares))
