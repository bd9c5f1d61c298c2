"""Grow one tree on binned events, depth first, from gradients and hessians.

A team of threads runs `grow_tree` together. Each member owns some blocks of rows and keeps
histograms of those alone; they meet at a barrier to search the summed histograms, and all draw
the same conclusion. One thread is simply a team of one.
"""

from numba import int64, uint64

from mvatool.events import Array
from mvatool.kernels.grow_rows import assign_leaves, draw_rows, fixed_point_scales, partition
from mvatool.kernels.grow_space import PASSENGERS, SAMPLED, Private, Rules, Shared
from mvatool.kernels.histograms import STRIDE, Criterion, best_cut, fill, unpack
from mvatool.kernels.jit import inner, kernel
from mvatool.kernels.team import mix, wait_for_team


@kernel(allocates=False)
def grow_tree(
    shared: Shared, own: Private, rules: Rules, gradient: Array, hessian: Array, seed: int
) -> int:
    """Grow a tree into `own.nodes`, fill in `shared.leaf`, and return the number of nodes."""
    team = len(shared.splits)
    histograms, histogram_of = shared.histograms[own.rank], shared.histogram_of[own.rank]
    g_scale, h_scale = fixed_point_scales(shared, own.rank, gradient, hessian)
    sampled, passengers = draw_rows(
        shared, own, gradient, hessian, g_scale, h_scale, rules.row_fraction, seed
    )
    fill(histograms[histogram_of[0]], shared.by_row, shared.packed, own.rows[SAMPLED, :sampled])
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
                assign_leaves(rows, column, node.cut, node.missing_right, node.left, shared.leaf)
                left.stop[kind] = right.stop[kind] = here.start[kind]
            else:
                going_left = partition(rows, column, node.cut, node.missing_right, own.spare)
                left.stop[kind] = right.start[kind] = here.start[kind] + going_left
        if not last_level:
            _split_histogram(shared, own, top)
        top += 1
    return int(node_count)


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
    fill(child, shared.by_row, shared.packed, rows)
    for k in range(len(parent)):
        parent[uint64(k)] -= child[uint64(k)]
