"""What the threads that grow a tree are given, share and keep to themselves."""

from typing import NamedTuple

import numpy as np

from mvatool.events import Array
from mvatool.kernels.histograms import STRIDE

ROW_BLOCK = 4096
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
    by_row: Array  # (fitted rows, variables) the same bins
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
    cumulative: Array
    scores: Array
    variables: Array


def make_team(
    columns: Array, by_row: Array, bin_counts: Array, depth: int, size: int
) -> tuple[Shared, list[Private]]:
    """Working space for `size` threads. Rows that `by_row` lacks are always passengers."""
    (variables, rows), fitted = columns.shape, len(by_row)
    shared = Shared(
        columns,
        by_row,
        bin_counts,
        np.zeros(fitted, np.int64),
        np.zeros(rows, np.uint32),
        np.zeros((-(-fitted // ROW_BLOCK), 2)),
        np.zeros((size, depth + 1, variables * STRIDE), np.int64),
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
            np.zeros(256, np.int64),
            np.zeros(256),
            np.arange(variables),
        )
        for rank in range(size)
    ]
