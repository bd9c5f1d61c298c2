"""Exact searches among the leaves of a k-d tree. All distances here are squared.

An event sweeps the leaves in their stored order, skips those whose bounding box is out of reach,
and collects the points within reach. Whenever it holds twice as many as it needs, its reach
shrinks. Several events sweep together, only so that they share a leaf while it is in the cache.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, uint64

from mvatool.events import Array
from mvatool.kernels.jit import inner, kernel
from mvatool.kernels.leaves import (
    LEAF,
    at_most,
    squared_box_distances,
    squared_distances,
)
from mvatool.kernels.vectors import lowest_bit

TOGETHER = 16
# Boxes and points are measured by different code, so leave room for its rounding.
ROUNDING = np.float32(1.001)
FAR = np.float32(3e38)


class Index(NamedTuple):
    leaves: Array  # (leaves, dimensions, LEAF) float32
    lower: Array  # (dimensions, leaves padded with infinity to a multiple of LEAF) float32
    upper: Array
    events: Array  # (leaves * LEAF,) int32: how many each point stands for
    values: Array  # (rows, leaves * LEAF) float32


class Scratch(NamedTuple):
    """A row for each of the events that sweep together."""

    gap: Array  # the distance to each leaf's box
    distance: Array  # these three describe the points collected so far
    point: Array
    events: Array
    held: Array  # how many those are
    room: Array  # how many there may be before the reach shrinks
    reach: Array
    wanted: Array  # a bit for each of LEAF leaves
    leaf: Array  # the distances to the points of the current leaf


def scratch_for(index: Index) -> Scratch:
    # All the points may be equally far, but only the pages that are written to take up memory.
    collected = (np.empty((TOGETHER, len(index.events)), kind) for kind in ("f4", "i4", "i4"))
    single = (np.empty(TOGETHER, kind) for kind in ("i8", "i8", "f4", "u8"))
    gap = np.empty((TOGETHER, index.lower.shape[1]), np.float32)
    return Scratch._make([gap, *collected, *single, np.empty(LEAF, np.float32)])


@kernel(allocates=False)
def neighbour_sums(
    index: Index,
    events: Array,
    k: int,
    reach: float,
    box: bool,
    taper: float,
    s: Scratch,
    sums: Array,
) -> None:
    """Sum the values within `reach`, or if k > 0 as far as the kth event, ties included.

    A point counts 1 - taper * distance / reach, and one event at distance zero is left out.
    """
    for first in range(0, len(events), TOGETHER):
        group = events[first : first + TOGETHER]
        for e in range(len(group)):
            _measure_gaps(index, group[e], box, s.gap[e])
            s.reach[e] = _first_reach(index, group[e], k, box, s, e) if k else reach
            s.held[e], s.room[e] = 0, 2 * k + LEAF
        _sweep(index, group, k, box, s)
        for e in range(len(group)):
            if k:
                _shrink(s, e, k, 0)
            _add_up(index, s, e, taper, sums[first + e])


@inner(allocates=False)
def _measure_gaps(index: Index, event: Array, box: bool, gap: Array) -> None:
    for leaf in range(len(gap)):
        gap[leaf] = 0
    for dimension in range(len(event)):
        value, lower, upper = event[dimension], index.lower[dimension], index.upper[dimension]
        for leaf in range(len(gap)):
            side = max(max(lower[leaf] - value, value - upper[leaf]), float32(0))
            gap[leaf] = max(gap[leaf], side * side) if box else gap[leaf] + side * side


@inner(allocates=False)
def _first_reach(index: Index, event: Array, k: int, box: bool, s: Scratch, e: int) -> float:
    """A distance that holds k events, from the nearest leaf and those stored beside it."""
    gap, leaf = s.gap[e], 0
    for start in range(0, len(gap), LEAF):
        nearer = at_most(gap, start, gap[leaf])
        while nearer:
            other = start + lowest_bit(nearer)
            leaf = other if gap[other] < gap[leaf] else leaf
            nearer &= nearer - uint64(1)
    s.held[e], s.reach[e] = 0, FAR
    left, right, seen, last = leaf, leaf, 0, len(index.leaves) - 1
    while True:
        seen += _collect(index, leaf, event, box, s, e)
        if seen >= 2 * k or right - left == last:
            break
        leftwards = right == last or (left > 0 and gap[left - 1] < gap[right + 1])
        leaf = left - 1 if leftwards else right + 1
        left, right = min(left, leaf), max(right, leaf)
    return _distance_holding(s.distance[e], s.events[e], s.held[e], k, k // 4)  # type: ignore[no-any-return]


@inner(allocates=False)
def _sweep(index: Index, group: Array, k: int, box: bool, s: Scratch) -> None:
    for start in range(0, len(index.leaves), LEAF):
        remaining = uint64(0)
        for e in range(len(group)):
            s.wanted[e] = at_most(s.gap[e], start, s.reach[e] * ROUNDING)
            remaining |= s.wanted[e]
        while remaining:
            bit = lowest_bit(remaining)
            remaining &= remaining - uint64(1)
            for e in range(len(group)):
                if s.wanted[e] >> uint64(bit) & uint64(1):
                    _collect(index, start + bit, group[e], box, s, e)
                    if k and s.held[e] > s.room[e]:
                        _shrink(s, e, k, k // 4)


@inner(allocates=False, forceinline=True)
def _collect(index: Index, leaf: int, event: Array, box: bool, s: Scratch, e: int) -> int:
    """Add a leaf's points that are within reach, and return how many events they stand for."""
    if box:
        squared_box_distances(s.leaf, 0, index.leaves, leaf, event)
    else:
        squared_distances(s.leaf, 0, index.leaves, leaf, event)
    near, held, events = at_most(s.leaf, 0, s.reach[e]), uint64(s.held[e]), 0
    while near:
        lane = uint64(lowest_bit(near))
        near &= near - uint64(1)
        point = uint64(leaf * LEAF) + lane
        count = max(index.events[point] - (s.leaf[lane] == 0), 0)
        s.distance[e, held], s.point[e, held], s.events[e, held] = s.leaf[lane], point, count
        held += uint64(count > 0)
        events += count
    s.held[e] = held
    return events


@inner(allocates=False)
def _shrink(s: Scratch, e: int, k: int, slack: int) -> None:
    distance, point, count, kept = s.distance[e], s.point[e], s.events[e], uint64(0)
    reach = _distance_holding(distance, count, s.held[e], k, slack)
    for j in range(s.held[e]):
        at = uint64(j)
        inside = distance[at] <= reach
        distance[kept], point[kept], count[kept] = distance[at], point[at], count[at]
        kept += uint64(inside)
    s.reach[e], s.held[e], s.room[e] = reach, kept, 2 * np.int64(kept) + LEAF


@inner(allocates=False)
def _distance_holding(distance: Array, count: Array, held: int, k: int, slack: int) -> float:
    """The distance of the kth event, or of one at most `slack` later, by bisection.

    Counting vectorises, and so is several times as fast as a heap or a partial sort.
    """
    # Floats that are not negative have the same order as their bits.
    bits = distance.view(np.int32)
    low, high = int32(2**31 - 1), int32(0)
    for j in range(held):
        low, high = min(low, bits[uint64(j)]), max(high, bits[uint64(j)])
    while low < high:
        middle = int32(low + (high - low) // 2)
        inside, below, above = int32(0), int32(0), high
        for j in range(held):
            value, events = bits[uint64(j)], count[uint64(j)]
            inside = int32(inside + (events if value <= middle else int32(0)))
            below = max(below, value if value <= middle else int32(0))
            above = min(above, high if value <= middle else value)
        if inside < k:
            low = above
        else:
            high = below
            if inside <= k + slack:
                break
    return np.int32(high).view(np.float32)  # type: ignore[return-value]


@inner(allocates=False)
def _add_up(index: Index, s: Scratch, e: int, taper: float, sums: Array) -> None:
    distance, point, count = s.distance[e], s.point[e], s.events[e]
    slope = taper / s.reach[e] if s.reach[e] > 0 else 0.0
    for row in range(len(sums)):
        values, total = index.values[row], 0.0
        for j in range(s.held[e]):
            at = uint64(j)
            share = 1 - slope * distance[at]
            if distance[at] == 0:
                share = count[at] / (count[at] + 1)
            total += share * values[uint64(point[at])]
        sums[row] = total
