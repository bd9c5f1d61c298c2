"""Score a forest on blocks of events, without a branch per event.

The events are binned at the forest's thresholds, so one instruction compares 32 or 64. A *pass*
takes the whole block through three levels of a tree and leaves each event in one of eight *slots*.
Passes further down take over the events of one slot. Where a tree has more passes than a byte can
number, the events walk the rest of the way.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import int8, int32, uint8, uint64

from mvatool.events import Array
from mvatool.kernels.binning import BLOCK, Block, bin_block, make_block
from mvatool.kernels.intrinsics import prefetch
from mvatool.kernels.jit import inner, kernel
from mvatool.kernels.vectors import (
    REGISTER,
    aligned_zeros,
    convert,
    gather,
    load,
    look_up,
    store,
    where,
)

MAX_PASSES = 32
LANES = 4 * REGISTER  # the one-byte bins in a register
# A group's leaves are added in float32, and moved to the float64 sum before the rounding adds up.
TREES_PER_GROUP = 16


class Plan(NamedTuple):
    """A forest, laid out for scoring. Trees are ordered by their output."""

    variable: Array  # (tables,) the variable that each table of edges bins
    edges: Array  # (tables, ...) see `binning`
    # Table t fills two rows of bins: 2t with missing values lowest, and 2t + 1 with them highest.
    # Nodes are numbered anew, with the leaves last.
    nodes: Array  # (nodes that cut, 4) row of bins, highest bin that goes left, the two children
    value: Array  # (nodes,)
    output: Array  # (trees,)
    first_tree: Array  # (groups + 1,) the trees of a group have one output
    unfinished: Array  # (trees,) whether the passes stop short of the leaves
    first_pass: Array  # (trees + 1,)
    entry: Array  # (passes,) the slot whose events the pass takes
    rows: Array  # (passes, 7) for its nodes, level by level
    cuts: Array  # (passes, 7)
    slot_node: Array  # (passes * 8,)
    slot_value: Array  # (passes * 8 + 8,) zero in unfinished trees; a wide register reads 8 more


class Scratch(NamedTuple):
    """Working space for one block of events."""

    block: Block
    bins: Array  # (2 * tables * BLOCK,) less 128, since CPUs compare signed bytes
    slots: Array  # (TREES_PER_GROUP * BLOCK,)
    partial: Array
    walking: Array  # the events that have not reached a leaf
    node: Array  # where those are
    reached: Array  # where each event is


@lru_cache(64)
def scratch_for(tables: int, thread: int) -> Scratch:
    """Kept, since making it takes longer than scoring one event."""
    return Scratch(
        make_block(),
        aligned_zeros(max(1, 2 * tables) * BLOCK, np.int8),
        aligned_zeros(TREES_PER_GROUP * BLOCK, np.uint8),
        aligned_zeros(BLOCK, np.float32),
        *np.zeros((3, BLOCK), np.uint32),
    )


@kernel(allocates=False)
def add_forest(plan: Plan, scratch: Scratch, x: Array, stride: int, sums: Array) -> None:
    """Add each event's leaves to `sums` (outputs, events); variable v starts at `x[v * stride]`."""
    for start in range(0, sums.shape[1], BLOCK):
        events = min(BLOCK, sums.shape[1] - start)
        _bin_events(plan, scratch, x[start:], stride, events)
        for group in range(len(plan.first_tree) - 1):
            first, end = plan.first_tree[group], plan.first_tree[group + 1]
            for i in range(BLOCK):
                scratch.partial[i] = 0
            for tree in range(first, end):
                _first_pass(plan, tree, scratch, (tree - first) * BLOCK, events)
            if plan.first_pass[end] - plan.first_pass[first] > end - first:
                for tree in range(first, end):
                    at = (tree - first) * BLOCK
                    _later_passes(plan, tree, scratch, at, events)
                    if plan.unfinished[uint64(tree)]:
                        _walk(plan, tree, scratch.slots[at:], scratch, events)
            _add_slots(plan, first, end, scratch, events)
            total = sums[plan.output[first], start:]
            for i in range(events):
                total[uint64(i)] += scratch.partial[uint64(i)]


@inner(allocates=False, forceinline=True)
def _bin_events(plan: Plan, scratch: Scratch, x: Array, stride: int, events: int) -> None:
    for table in range(len(plan.variable)):
        values = x[plan.variable[table] * stride :]
        for ahead in range(BLOCK, 2 * BLOCK, 16):
            prefetch(values, ahead)
        bin_block(values, events, plan.edges[table], scratch.block)
        for i in range(0, events, 32):
            low = convert(load(scratch.block.bins, i, 32), int8) - 128
            store(scratch.bins, 2 * table * BLOCK + i, low)
            store(scratch.bins, (2 * table + 1) * BLOCK + i, where(low == -128, 127, low))


@inner(allocates=False, forceinline=True)
def _first_pass(plan: Plan, tree: int, scratch: Scratch, at: int, events: int) -> None:
    """Fill `scratch.slots[at : at + events]`, and on to the end of a register."""
    top = plan.first_pass[uint64(tree)]
    rows, cuts = _seven(plan.rows, top), _seven(plan.cuts, top)
    for i in range(0, events, LANES):
        store(scratch.slots, at + i, _three_levels(scratch.bins, i, rows, cuts))


@inner(allocates=False, forceinline=True)
def _later_passes(plan: Plan, tree: int, scratch: Scratch, at: int, events: int) -> None:
    top = plan.first_pass[uint64(tree)]
    for later in range(top + 1, plan.first_pass[uint64(tree + 1)]):
        rows, cuts = _seven(plan.rows, later), _seven(plan.cuts, later)
        entry = plan.entry[uint64(later)]
        for i in range(0, events, LANES):
            before = load(scratch.slots, at + i, LANES)
            reached = _three_levels(scratch.bins, i, rows, cuts) + 8 * (later - top)
            store(scratch.slots, at + i, where(before == entry, reached, before))


@inner(allocates=False, forceinline=True)
def _seven(table: Array, row: int) -> tuple[int, ...]:
    """A row as a tuple, which stays in registers."""
    values = table[uint64(row)]
    return values[0], values[1], values[2], values[3], values[4], values[5], values[6]


@inner(allocates=False, forceinline=True)
def _three_levels(bins: Array, first: int, rows: tuple[int, ...], cuts: tuple[int, ...]) -> Any:
    """Where the LANES events from `first` on end up below seven nodes, from 0 to 7."""

    def goes_right(node: int) -> Any:
        return load(bins, first + rows[node], LANES) > cuts[node]

    def last_step(node: int) -> Any:
        return convert(goes_right(node), uint8) + 2 * (node - 3)

    on_left = where(goes_right(1), last_step(4), last_step(3))
    on_right = where(goes_right(2), last_step(6), last_step(5))
    return where(goes_right(0), on_right, on_left)


@inner(allocates=False, forceinline=True)
def _add_slots(plan: Plan, first: int, end: int, scratch: Scratch, events: int) -> None:
    """Add the values of the slots of a group of trees, keeping the sums in four registers."""
    slots, partial, values = scratch.slots, scratch.partial, plan.slot_value
    for i in range(0, events, LANES):
        a, b = load(partial, i, REGISTER), load(partial, i + REGISTER, REGISTER)
        c, d = load(partial, i + 2 * REGISTER, REGISTER), load(partial, i + 3 * REGISTER, REGISTER)
        for tree in range(first, end):
            top, at = plan.first_pass[uint64(tree)], (tree - first) * BLOCK + i
            if plan.first_pass[uint64(tree + 1)] == top + 1:
                few = load(values, 8 * top, REGISTER)
                a += look_up(few, convert(load(slots, at, REGISTER), int32))
                b += look_up(few, convert(load(slots, at + REGISTER, REGISTER), int32))
                c += look_up(few, convert(load(slots, at + 2 * REGISTER, REGISTER), int32))
                d += look_up(few, convert(load(slots, at + 3 * REGISTER, REGISTER), int32))
            else:
                a += gather(values, 8 * top, slots, at)
                b += gather(values, 8 * top, slots, at + REGISTER)
                c += gather(values, 8 * top, slots, at + 2 * REGISTER)
                d += gather(values, 8 * top, slots, at + 3 * REGISTER)
        for k, sums in enumerate((a, b, c, d)):
            store(partial, i + k * REGISTER, sums)


@inner(allocates=False)
def _walk(plan: Plan, tree: int, slot: Array, scratch: Scratch, events: int) -> None:
    """Step all events down a level at a time, so that no step waits for the one before."""
    nodes, node, walking, reached = plan.nodes, scratch.node, scratch.walking, scratch.reached
    slot_node = plan.slot_node[8 * plan.first_pass[tree] :]
    for i in range(events):
        node[i], walking[i] = slot_node[slot[i]], i
    remaining = events
    while remaining:
        kept = uint64(0)
        for k in range(uint64(remaining)):
            here, event = node[k], walking[k]
            node[kept], walking[kept], reached[event] = here, event, here
            kept += uint64(here < len(nodes))
        for k in range(kept):
            here = node[k]
            right = scratch.bins[uint64(nodes[here, 0] + walking[k])] > nodes[here, 1]
            node[k] = nodes[here, uint64(2 + right)]
        remaining = int(kept)
    for i in range(events):
        scratch.partial[i] += plan.value[reached[i]]
