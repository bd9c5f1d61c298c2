"""The one tree grower: bins events once, then grows a tree for any gradients that it is given."""

from collections.abc import Callable, Sequence

import numpy as np

from mvatool.events import Array, Events
from mvatool.kernels.binning import bin_values, edge_tables, make_block
from mvatool.kernels.grow import grow_tree
from mvatool.kernels.grow_space import NODE, Rules, make_team
from mvatool.methods.team import Team
from mvatool.model.forest import Forest
from mvatool.threads import blocks, map_threads

EDGE_SAMPLE = 100_000
# Below this many values (events times variables) for each, threads cost more than they save.
VALUES_PER_THREAD = 400_000


class Grower:
    """Grows trees on the first `fitted` of `events`, and finds the leaf of all of them.

    Use it in a `with` block, which ends its threads.
    """

    def __init__(self, events: Events, fitted: int, rules: Rules, bins: int, threads: int) -> None:
        variables = len(events.table)
        self.rules = rules
        self.threads = max(1, min(threads, fitted * variables // VALUES_PER_THREAD))
        sample = _edge_sample(events.weight[:fitted])
        columns = np.empty((variables, len(events)), np.uint8)

        def bin_variable(variable: int) -> Array:
            values = events.column(variable)
            edges = choose_edges(values[sample], bins)
            bin_values(values, edge_tables([edges])[0], make_block(), columns[variable])
            return edges

        edges = map_threads(bin_variable, range(variables), self.threads)
        bin_counts = np.array([len(values) + 1 for values in edges])
        self._edges = edge_tables(edges)
        by_row = np.empty((fitted, variables), np.uint8)
        map_threads(
            lambda rows: np.copyto(by_row[rows], columns[:, rows].T),
            blocks(fitted, -(-VALUES_PER_THREAD // variables)),
            self.threads,
        )
        self._shared, self._own = make_team(columns, by_row, bin_counts, rules.depth, self.threads)
        self._team = Team(self.threads)

    def __enter__(self) -> Grower:
        return self

    def __exit__(self, *exception: object) -> None:
        self._team.shutdown()

    @property
    def leaf(self) -> Array:
        """Each event's node in the latest tree."""
        return self._shared.leaf

    def grow(self, gradient: Array, hessian: Array, seed: int) -> Array:
        """The nodes (`NODE` records) of a tree for these float32 gradients and hessians."""
        arguments = self.rules, gradient, hessian, seed
        counts = self._team.together(
            lambda rank: grow_tree(self._shared, self._own[rank], *arguments)
        )
        return self._own[0].nodes[: counts[0]].copy()

    def share_out(self, work: Callable[[slice], None], events: int) -> None:
        """Do per-event work, each thread on a slice of `range(events)`."""
        size = -(-events // self.threads)
        slices = blocks(events, size)
        self._team.together(lambda rank: work(slices[rank]) if rank < len(slices) else None)

    def forest(
        self, trees: Sequence[Array], values: Sequence[Array], output: Array, base: Array
    ) -> Forest:
        """The forest of these trees, given each one's node values and the output it adds to."""
        nodes = np.concatenate([np.empty(0, NODE), *trees], dtype=NODE)
        sizes = np.array([len(tree) for tree in trees], np.int32)
        root = np.cumsum(sizes, dtype=np.int32) - sizes
        cutting = nodes["variable"] >= 0
        left = (nodes["left"] + np.repeat(root, sizes)) * cutting
        return Forest(
            variable=nodes["variable"].copy(),
            threshold=np.where(cutting, self._edges[nodes["variable"], nodes["cut"] - 1], 0),
            missing_right=nodes["missing_right"] & cutting,
            left=left,
            right=left + cutting,
            value=np.concatenate([[], *values]).astype(np.float32),
            root=root,
            output=output.astype(np.int32),
            base=base.astype(float),
        )


def choose_edges(sample: Array, bins: int) -> Array:
    """Edges between distinct values that share a sample out evenly over at most `bins` bins."""
    values, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    gaps = np.arange(len(values) - 1)
    if len(values) > bins:
        # A spike gets a bin of its own, but not the bins that its size would use up.
        counts = np.minimum(counts, 2 * counts.sum() / bins)
        bin_of = ((np.cumsum(counts) - counts / 2) * (bins / counts.sum())).astype(int)
        gaps = np.flatnonzero(np.diff(bin_of))
    below, above = values[gaps], values[gaps + 1]
    middle = below / 2 + above / 2
    edges: Array = np.where(middle < above, middle, below)
    return edges


def _edge_sample(weight: Array) -> Array:
    """Evenly spaced events, half by count and half by weight, so a rare class gets its bins."""
    cumulative = np.cumsum(weight / weight.sum() + 1 / len(weight))
    count = min(EDGE_SAMPLE, 2 * len(weight))
    rows: Array = np.searchsorted(cumulative, (np.arange(count) + 0.5) * (cumulative[-1] / count))
    return rows
