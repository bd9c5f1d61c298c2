"""Score a forest on blocks of events, without a branch per event.

The events are binned at the forest's thresholds, so one instruction compares 32 of them. A *pass*
takes the whole block through three levels of a tree and leaves each event in one of eight *slots*.
Passes further down take over the events of one slot. Where a tree has more passes than a byte can
number, the events walk the rest of the way.
"""

from typing import NamedTuple

import numpy as np
from numba import int8, uint8, uint64

from mvatool.events import Array
from mvatool.kernels.binning import bin_block
from mvatool.kernels.intrinsics import add_from_table_8
from mvatool.kernels.jit import inner, kernel

BLOCK = 256
MAX_PASSES = 32
# Leaves are added in float32, and moved to the float64 sum before the rounding adds up.
TREES_PER_FLUSH = 16


class Plan(NamedTuple):
    """A forest, laid out for scoring. Trees are ordered by their output."""

    variable: Array  # (tables,) the variable that each table of edges bins
    edges: Array  # (tables, 272)
    # Table t fills two rows of bins: 2t with missing values lowest, and 2t + 1 with them highest.
    nodes: Array  # (nodes, 4) row of bins, highest bin that goes left, left and right child
    value: Array  # (nodes,)
    output: Array  # (trees,)
    unfinished: Array  # (trees,) whether the passes stop short of the leaves
    first_pass: Array  # (trees + 1,)
    entry: Array  # (passes,) the slot whose events the pass takes
    rows: Array  # (passes, 7) for its nodes, level by level
    cuts: Array  # (passes, 7)
    slot_node: Array  # (passes * 8,)
    slot_value: Array  # (passes * 8,)


class Scratch(NamedTuple):
    """Working space for one block, to be made once per thread."""

    bins: Array
    slot: Array
    partial: Array
    node: Array
    walking: Array


def make_scratch(plan: Plan) -> Scratch:
    return Scratch(
        np.zeros(max(1, 2 * len(plan.variable)) * BLOCK, np.int8),
        np.zeros(BLOCK, np.uint8),
        np.zeros(BLOCK, np.float32),
        np.zeros(BLOCK, np.uint32),
        np.zeros(BLOCK, np.uint32),
    )


@kernel(allocates=False)
def add_forest(plan: Plan, scratch: Scratch, x: Array, stride: int, sums: Array) -> None:
    """Add each event's leaves to `sums` (outputs, events); variable v starts at `x[v * stride]`."""
    bins, slot, partial = scratch.bins, scratch.slot, scratch.partial
    trees = len(plan.output)
    for start in range(0, sums.shape[1], BLOCK):
        events = min(BLOCK, sums.shape[1] - start)
        for table in range(len(plan.variable)):
            values, edges = x[plan.variable[table] * stride + start :], plan.edges[table]
            low, high = bins[2 * table * BLOCK :], bins[(2 * table + 1) * BLOCK :]
            bin_block(values, events, edges, low, -128)
            for i in range(events):
                high[uint64(i)] = 127 if low[uint64(i)] == -128 else low[uint64(i)]

        for tree in range(trees):
            first, passes = plan.first_pass[tree], plan.first_pass[tree + 1] - plan.first_pass[tree]
            for k in range(passes):
                entry = plan.entry[first + k]
                _three_levels(bins, plan.rows[first + k], plan.cuts[first + k], slot, entry, k)
            if passes == 1:
                for i in range(0, events, 8):
                    add_from_table_8(partial, i, slot, i, plan.slot_value, 8 * first)
            elif plan.unfinished[tree]:
                _walk(plan.nodes, plan.value, plan.slot_node[8 * first :], scratch, events)
            else:
                leaves = plan.slot_value[8 * first :]
                for i in range(events):
                    partial[uint64(i)] += leaves[slot[uint64(i)]]

            last = tree + 1 == trees or plan.output[tree + 1] != plan.output[tree]
            if last or (tree + 1) % TREES_PER_FLUSH == 0:
                total = sums[plan.output[tree], start:]
                for i in range(events):
                    total[uint64(i)] += partial[uint64(i)]
                    partial[uint64(i)] = 0


@inner(allocates=False, forceinline=True)
def _three_levels(bins: Array, rows: Array, cuts: Array, slot: Array, entry: int, k: int) -> None:
    r0, r1, r2, r3, r4, r5, r6 = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6]
    c0, c1, c2, c3, c4, c5, c6 = cuts[0], cuts[1], cuts[2], cuts[3], cuts[4], cuts[5], cuts[6]
    for event in range(BLOCK):
        i = uint64(event)
        top, left, right = bins[r0 + i] > c0, bins[r1 + i] > c1, bins[r2 + i] > c2
        a, b, c, d = bins[r3 + i] > c3, bins[r4 + i] > c4, bins[r5 + i] > c5, bins[r6 + i] > c6
        on_left = 2 + b if left else 0 + a
        on_right = 6 + d if right else 4 + c
        reached = uint8(on_right if top else on_left)
        if k == 0:
            slot[i] = reached
        else:
            slot[i] = uint8(8 * k + reached) if int8(slot[i]) == int8(entry) else slot[i]


@inner(allocates=False)
def _walk(nodes: Array, value: Array, slot_node: Array, scratch: Scratch, events: int) -> None:
    """Step all events down a level at a time, so that no step waits for the one before."""
    bins, node, walking = scratch.bins, scratch.node, scratch.walking
    for i in range(events):
        node[i] = slot_node[scratch.slot[i]]
        walking[i] = i
    remaining = events
    while remaining:
        kept = 0
        for k in range(remaining):
            event = walking[uint64(k)]
            here = node[event]
            right = bins[uint64(nodes[here, 0] + event)] > nodes[here, 1]
            child = node[event] = nodes[here, uint64(2 + right)]
            walking[uint64(kept)] = event
            kept += nodes[uint64(child), 2] != child
        remaining = kept
    for i in range(events):
        scratch.partial[i] += value[node[i]]
