"""Grow one tree on binned events, depth first, from gradients and hessians.

A team of threads runs `grow_tree` together. Each member owns some blocks of rows and keeps
histograms of those alone; they meet at a barrier to search the summed histograms, and all draw
the same conclusion. One thread is simply a team of one.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, int64, uint64

from mvatool.events import Array
from mvatool.kernels.histograms import STRIDE, TILE, Criterion, best_cut, fill, unpack
from mvatool.kernels.jit import inner, kernel
from mvatool.kernels.team import mix, wait_for_team

ROW_BLOCK = 4096
# The absolute gradients, and the hessians, are scaled to this sum, so no sum can overflow 31 bits.
FIXED_POINT_SUM = 2.0**30
# Rows that shape the tree are *sampled*; the others are *passengers*, which only find their leaf.
SAMPLED, PASSENGERS = 0, 1

NODE = np.dtype(
    [
        ("variable", np.int32),  # -1 in a leaf
        ("cut", np.int32),  # the highest bin that goes left
        ("left", np.int32),  # the right child follows it
        ("missing_right", np.bool_),
        ("gradient", np.float64),
        ("hessian", np.float64),
        ("gain", np.float64),
    ],
    align=True,
)
_SPLIT = np.dtype(
    [("score", "f8"), ("variable", "i8"), ("cut", "i8"), ("missing_right", "i8"), ("left", "i8")]
)
_PENDING = np.dtype(
    [("node", "i8"), ("depth", "i8"), ("total", "i8"), ("start", "i8", 2), ("stop", "i8", 2)]
)


class Rules(NamedTuple):
    depth: int
    min_share: float  # of the root's hessian, in each leaf
    l2: float
    min_gain: float
    row_fraction: float
    variables_per_node: int
    cuts_per_variable: int


class Shared(NamedTuple):
    """What the whole team works on."""

    columns: Array  # (variables, rows) bins
    words: Array  # (fitted rows, variables / 4) the same bins by row, four to a uint32
    bin_counts: Array  # (variables,) the highest bin in use
    packed: Array  # (fitted rows,)
    leaf: Array  # (rows,) output: each row's node
    block_sums: Array  # (blocks, 2)
    histograms: Array  # (team, depth + 1, variables * STRIDE)
    histogram_of: Array  # (team, depth + 1) which of a member's histograms each pending node has
    splits: Array  # (team,)
    arrivals: Array  # (1,) counts arrivals at the barrier


class Private(NamedTuple):
    """One member's working space."""

    rank: int
    nodes: Array  # output: the tree, the same for each member
    pending: Array
    rows: Array  # (2, own rows)
    spare: Array
    tile: Array
    tile_packed: Array
    cumulative: Array
    scores: Array
    variables: Array


def make_team(
    columns: Array, fitted: int, bin_counts: Array, depth: int, size: int
) -> tuple[Shared, list[Private]]:
    """Working space for `size` threads. Rows from `fitted` on are always passengers."""
    variables, rows = columns.shape
    groups = -(-variables // 4)
    words = np.empty((fitted, groups), np.uint32)
    _pack_rows(columns, words)
    shared = Shared(
        columns,
        words,
        bin_counts,
        np.zeros(fitted, np.int64),
        np.zeros(rows, np.uint32),
        np.zeros((-(-fitted // ROW_BLOCK), 2)),
        np.zeros((size, depth + 1, 4 * groups * STRIDE), np.int64),
        np.tile(np.arange(depth + 1), (size, 1)),
        np.zeros(size, _SPLIT),
        np.zeros(1, np.int64),
    )
    own_rows = rows // size + ROW_BLOCK + 1
    return shared, [
        Private(
            rank,
            np.zeros(min(2 ** (depth + 1), 2 * fitted), NODE),
            np.zeros(depth + 1, _PENDING),
            np.zeros((2, own_rows), np.uint32),
            np.zeros(own_rows, np.uint32),
            np.zeros(groups * (TILE + 16), np.uint32),
            np.zeros(TILE, np.int64),
            np.zeros(256, np.int64),
            np.zeros(256),
            np.arange(variables),
        )
        for rank in range(size)
    ]


@kernel(allocates=False)
def _pack_rows(columns: Array, words: Array) -> None:
    for row in range(len(words)):
        for group in range(words.shape[1]):
            word = 0
            for byte in range(4):
                # Padding is spread over the bins, since adding to one bin again and again is slow.
                variable = 4 * group + byte
                word |= (
                    columns[variable, row] if variable < len(columns) else row & 63
                ) << 8 * byte
            words[row, group] = word


@kernel(allocates=False)
def grow_tree(
    shared: Shared, own: Private, rules: Rules, gradient: Array, hessian: Array, seed: int
) -> int:
    """Grow a tree into `own.nodes`, fill in `shared.leaf`, and return the number of nodes."""
    team = len(shared.splits)
    histograms, histogram_of = shared.histograms[own.rank], shared.histogram_of[own.rank]
    g_scale, h_scale = _fixed_point_scales(shared, own.rank, gradient, hessian)
    sampled, passengers = _draw_rows(
        shared, own, gradient, hessian, g_scale, h_scale, rules.row_fraction, seed
    )
    rows = own.rows[SAMPLED, :sampled]
    fill(histograms[histogram_of[0]], shared.words, shared.packed, rows, own.tile, own.tile_packed)
    wait_for_team(shared.arrivals, team)

    root = own.pending[0]
    root.node = root.depth = root.total = root.start[SAMPLED] = root.start[PASSENGERS] = 0
    root.stop[SAMPLED], root.stop[PASSENGERS] = sampled, passengers
    for member in range(team):
        for k in range(256):
            root.total += shared.histograms[member, shared.histogram_of[member, 0], k]
    criterion = Criterion(rules.l2 * h_scale, max(1.0, rules.min_share * unpack(root.total)[1]))
    to_loss = h_scale / g_scale**2 / 2

    top, node_count = int64(0), int64(1)
    while top >= 0:
        here = own.pending[top]
        node = own.nodes[here.node]
        g, h = unpack(here.total)
        node.variable, node.gradient, node.hessian, node.gain = -1, g / g_scale, h / h_scale, 0.0
        unsplit = float(g) ** 2 / max(1.0, h + criterion.l2)
        best = shared.splits[0]
        if here.depth < rules.depth and h >= 2 * criterion.min_hessian:
            wait_for_team(shared.arrivals, team)
            to_beat = unsplit * (1 + 1e-9) + rules.min_gain / to_loss
            _search(shared, own, rules, criterion, top, to_beat, mix(seed + here.node))
            wait_for_team(shared.arrivals, team)
            for member in range(1, team):  # Ties go to the first, as they do within a member.
                if shared.splits[member].score > best.score:
                    best = shared.splits[member]
            node.variable = best.variable
        if node.variable < 0:
            for kind in range(2):
                for k in range(here.start[kind], here.stop[kind]):
                    shared.leaf[own.rows[kind, uint64(k)]] = here.node
            top -= 1
            continue

        node.cut, node.missing_right, node.left = best.cut, best.missing_right, node_count
        node.gain = (best.score - unsplit) * to_loss
        node_count += 2
        # The right child takes this node's place on the stack, and the left goes above it.
        left, right = own.pending[top + 1], here
        left.node, right.node = node.left, node.left + 1
        left.depth = right.depth = here.depth + 1
        left.total, right.total = best.left, here.total - best.left
        column, last_level = shared.columns[node.variable], left.depth == rules.depth
        for kind in range(2):
            rows = own.rows[kind, here.start[kind] : here.stop[kind]]
            left.start[kind] = here.start[kind]
            if last_level:
                _assign_leaves(rows, column, node.cut, node.missing_right, node.left, shared.leaf)
                left.stop[kind] = right.stop[kind] = here.start[kind]
            else:
                going_left = _partition(rows, column, node.cut, node.missing_right, own.spare)
                left.stop[kind] = right.start[kind] = here.start[kind] + going_left
        if not last_level:
            _split_histogram(shared, own, top)
        top += 1
    return int(node_count)


@inner(allocates=False, fastmath={"reassoc"})
def _fixed_point_scales(
    shared: Shared, rank: int, gradient: Array, hessian: Array
) -> tuple[float, float]:
    sums, team = shared.block_sums, len(shared.splits)
    for block in range(rank, len(sums), team):
        g = h = float32(0)
        for row in range(block * ROW_BLOCK, min((block + 1) * ROW_BLOCK, len(gradient))):
            g += abs(gradient[uint64(row)])
            h += hessian[uint64(row)]
        sums[block, 0], sums[block, 1] = g, h
    wait_for_team(shared.arrivals, team)
    g_total = h_total = 1e-25
    for block in range(len(sums)):
        g_total += sums[block, 0]
        h_total += sums[block, 1]
    return FIXED_POINT_SUM / g_total, FIXED_POINT_SUM / h_total


@inner(allocates=False)
def _draw_rows(
    shared: Shared,
    own: Private,
    gradient: Array,
    hessian: Array,
    g_scale: float,
    h_scale: float,
    fraction: float,
    seed: int,
) -> tuple[int, int]:
    """Pack this member's gradients and sort its rows into sampled ones and passengers."""
    packed, sampled_rows, passenger_rows = shared.packed, own.rows[SAMPLED], own.rows[PASSENGERS]
    sampled = passengers = 0
    for start in range(own.rank * ROW_BLOCK, len(shared.leaf), len(shared.splits) * ROW_BLOCK):
        stop = min(start + ROW_BLOCK, len(shared.leaf))
        fitted = max(start, min(stop, len(gradient)))
        for row in range(start, fitted):
            # Rounding at random keeps the sum right even where weights are below one unit.
            dither = float32(int32(mix(seed + row) & 0xFFFF)) * float32(2.0**-16)
            g = int32(np.floor(gradient[uint64(row)] * float32(g_scale) + dither))
            h = int32(hessian[uint64(row)] * float32(h_scale) + dither)
            packed[uint64(row)] = (int64(g) << 32) + h
        if fraction == 1:
            for k in range(fitted - start):
                sampled_rows[uint64(sampled + k)] = start + k
            sampled += fitted - start
        else:
            for row in range(start, fitted):
                drawn = mix(seed + row) >> 16 < int(fraction * 2**16)
                sampled_rows[uint64(sampled)] = passenger_rows[uint64(passengers)] = row
                sampled += drawn
                passengers += not drawn
        for k in range(stop - fitted):
            passenger_rows[uint64(passengers + k)] = fitted + k
        passengers += stop - fitted
    return sampled, passengers


@inner(allocates=False)
def _search(
    shared: Shared,
    own: Private,
    rules: Rules,
    criterion: Criterion,
    top: int,
    to_beat: float,
    seed: int,
) -> None:
    """Find the best split of the pending node `top` among this member's share of the variables."""
    team, total, best = len(shared.splits), own.pending[top].total, shared.splits[own.rank]
    best.score, best.variable = to_beat, -1
    order, tried = own.variables, rules.variables_per_node
    for k in range(len(order)):
        order[k] = k
    if tried < len(order):
        for k in range(tried):
            other = k + mix(seed + k) % (len(order) - k)
            order[k], order[other] = order[other], order[k]

    left = own.cumulative
    for k in range(tried * own.rank // team, tried * (own.rank + 1) // team):
        variable = order[k]
        bins, missing = shared.bin_counts[variable], 0
        for member in range(team):
            part = shared.histograms[member, shared.histogram_of[member, top], variable * STRIDE :]
            missing, running = missing + part[0], 0
            for b in range(bins):
                running += part[uint64(b + 1)]
                left[uint64(b)] = running + left[uint64(b)] if member else running
        # Fewer cuts than bins: an evenly spaced comb of them, at a random offset.
        step = -(-bins // rules.cuts_per_variable)
        offset = mix(seed - 1 - variable) % step
        cuts = (bins - offset + step - 1) // step
        if step > 1:
            for c in range(cuts):
                left[uint64(c)] = left[uint64(offset + c * step)]
        for missing_right in range(2 if missing else 1):
            shift = 0 if missing_right else missing
            score, c = best_cut(left[:cuts], total, shift, criterion, own.scores, best.score)
            if c >= 0:
                best.score, best.variable, best.cut = score, variable, 1 + offset + c * step
                best.left = left[c] + shift
                heavier_right = 2 * unpack(best.left)[1] < unpack(total)[1]
                best.missing_right = missing_right if missing else heavier_right


@inner(allocates=False, forceinline=True)
def _goes_right(bin_number: int, cut: int, missing_right: bool) -> bool:
    # Subtracting one wraps the missing values' bin 0 round to the top.
    return ((bin_number - missing_right) & 255) > cut - missing_right


@inner(allocates=False)
def _partition(rows: Array, column: Array, cut: int, missing_right: bool, spare: Array) -> int:
    """Put the rows that go left first, keeping their order, and count them."""
    lefts = rights = 0
    for k in range(len(rows)):
        row = rows[uint64(k)]
        right = _goes_right(column[row], cut, missing_right)
        rows[uint64(lefts)] = spare[uint64(rights)] = row
        lefts += 1 - right
        rights += right
    for k in range(rights):
        rows[uint64(lefts + k)] = spare[uint64(k)]
    return lefts


@inner(allocates=False)
def _assign_leaves(
    rows: Array, column: Array, cut: int, missing_right: bool, left: int, leaf: Array
) -> None:
    for k in range(len(rows)):
        row = rows[uint64(k)]
        leaf[row] = left + _goes_right(column[row], cut, missing_right)


@inner(allocates=False)
def _split_histogram(shared: Shared, own: Private, top: int) -> None:
    """Fill the histogram of the child with fewer rows; the other's is what remains."""
    histograms, histogram_of = shared.histograms[own.rank], shared.histogram_of[own.rank]
    left, right = own.pending[top + 1], own.pending[top]
    left_rows = own.rows[SAMPLED, left.start[SAMPLED] : left.stop[SAMPLED]]
    right_rows = own.rows[SAMPLED, right.start[SAMPLED] : right.stop[SAMPLED]]
    parent, child = histograms[histogram_of[top]], histograms[histogram_of[top + 1]]
    rows = left_rows
    if len(right_rows) < len(left_rows):
        rows = right_rows
        histogram_of[top], histogram_of[top + 1] = histogram_of[top + 1], histogram_of[top]
    fill(child, shared.words, shared.packed, rows, own.tile, own.tile_packed)
    for k in range(len(parent)):
        parent[uint64(k)] -= child[uint64(k)]
