"""The forest: any sum of decision trees, however it was grown."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mvatool.events import Array
from mvatool.kernels.binning import BLOCK, MAX_EDGES, edge_tables
from mvatool.kernels.forest import MAX_PASSES, TREES_PER_GROUP, Plan, add_forest, scratch_for
from mvatool.kernels.vectors import flat_table
from mvatool.model.predictor import Predictor, require, require_array


@dataclass(frozen=True, eq=False)
class Forest(Predictor):
    """Each output is its `base` plus the leaf values of the trees that belong to it.

    An event goes right where `x[variable] > threshold` in float32, or where the value is missing
    and `missing_right` is set. A tree's nodes follow its root, and children follow their parent.
    """

    variable: Array  # (nodes,) int32, -1 in a leaf
    threshold: Array  # (nodes,) float32
    missing_right: Array  # (nodes,) bool
    left: Array  # (nodes,) int32 position of the child, ignored in a leaf
    right: Array  # (nodes,) int32
    value: Array  # (nodes,) float32, used in leaves
    root: Array  # (trees,) int32
    output: Array  # (trees,) int32
    base: Array  # (outputs,) float64

    @classmethod
    def sum_of(cls, forests: Sequence[Forest]) -> Forest:
        """One forest whose outputs are the sums of theirs."""
        starts = np.cumsum([0, *(len(forest.value) for forest in forests[:-1])], dtype=np.int32)
        positions = {
            name: np.concatenate(
                [getattr(f, name) + s for f, s in zip(forests, starts, strict=True)]
            )
            for name in ("left", "right", "root")
        }
        others = {
            name: np.concatenate([getattr(forest, name) for forest in forests])
            for name in ("variable", "threshold", "missing_right", "value", "output")
        }
        return cls(**positions, **others, base=np.sum([f.base for f in forests], axis=0))

    def scaled(self, factor: float, offset: float | Array = 0.0) -> Forest:
        """The forest whose outputs are `factor` times these, plus `offset`."""
        value = (self.value * factor).astype(np.float32)
        return replace(self, value=value, base=self.base * factor + offset)

    def predict(self, x: Array) -> Array:
        sums = self.base[:, None].repeat(x.shape[1], axis=1)
        scratch = scratch_for(len(self._plan.variable), threading.get_ident())
        add_forest(self._plan, scratch, *flat_table(x), sums)
        return sums

    def outputs(self, inputs: int) -> int:
        require_array(self.value, np.float32, (None,), "value")
        require_array(self.threshold, np.float32, self.value.shape, "threshold")
        require_array(self.missing_right, np.bool_, self.value.shape, "missing_right")
        for name in ("variable", "left", "right"):
            require_array(getattr(self, name), np.int32, self.value.shape, name)
        require_array(self.root, np.int32, (None,), "root")
        require_array(self.output, np.int32, self.root.shape, "output")
        require_array(self.base, np.float64, (None,), "base")
        require(np.all(self.variable < inputs), "a tree cuts on a variable that does not exist")
        require(np.all((self.output >= 0) & (self.output < len(self.base))), "a tree has no output")
        cutting = np.flatnonzero(self.variable >= 0)
        children = np.stack([self.left[cutting], self.right[cutting]])
        reached = np.sort(np.append(self.root, children))
        require(
            np.all(children > cutting) and np.array_equal(reached, np.arange(len(self.value))),
            "the nodes do not form trees",
        )
        require(not np.isnan(self.threshold[cutting]).any(), "a threshold is not a number")
        require(np.isfinite(np.append(self.value, self.base)).all(), "a leaf is not finite")
        return len(self.base)

    @cached_property
    def _plan(self) -> Plan:
        variable, edges, row, cut = self._bin_thresholds()
        is_leaf, itself = self.variable < 0, np.arange(len(self.value))
        children = np.where(is_leaf, itself, [self.left, self.right]).T
        by_output = np.argsort(self.output, kind="stable")
        tree, entry, cutting, ends, unfinished = _passes(self.root[by_output], children, is_leaf)
        output, trees = self.output[by_output], np.arange(len(self.root))
        starts_group = (trees - np.searchsorted(output, output)) % TREES_PER_GROUP == 0
        leaves_last = np.argsort(is_leaf, kind="stable")
        number = np.argsort(leaves_last)
        return Plan(
            variable,
            edges,
            np.column_stack([row, cut, number[children]])[~is_leaf].astype(np.int32, order="C"),
            self.value[leaves_last],
            output,
            np.append(trees[starts_group], len(trees)),
            unfinished,
            np.searchsorted(tree, np.arange(len(self.root) + 1)),
            entry.astype(np.uint8),
            np.ascontiguousarray(row[cutting], np.uint32),
            np.ascontiguousarray(cut[cutting], np.int8),
            number[ends].ravel().astype(np.uint32),
            np.pad(np.where(unfinished[tree, None], 0, self.value[ends]).ravel(), (0, 8)),
        )

    def _bin_thresholds(self) -> tuple[Array, Array, Array, Array]:
        """Tables of edges with their variables, and each node's row of bins and cut."""
        row, cut = np.zeros((2, len(self.value)), np.int64)
        variables: list[int] = []
        edges: list[Array] = []
        for variable in np.unique(self.variable[self.variable >= 0]):
            nodes = np.flatnonzero(self.variable == variable)
            thresholds, rank = np.unique(self.threshold[nodes], return_inverse=True)
            table = len(edges) + rank // MAX_EDGES
            row[nodes] = (2 * table + self.missing_right[nodes]) * BLOCK
            cut[nodes] = rank % MAX_EDGES + 1 - 128
            for start in range(0, len(thresholds), MAX_EDGES):
                variables.append(variable)
                edges.append(thresholds[start : start + MAX_EDGES])
        return np.array(variables, np.int64), edge_tables(edges), row, cut


def _passes(root: Array, children: Array, is_leaf: Array) -> tuple[Array, ...]:
    """Cut trees into three-level pieces, top down, for as long as their slots fit in a byte.

    Returns each piece's tree, entry slot, seven nodes and eight ends, ordered by tree, and which
    trees have nodes left over. A leaf is its own child, which pads the short branches.
    """
    trees = len(root)
    tree, entry, top = np.arange(trees), np.zeros(trees, int), root
    used, unfinished = np.zeros(trees, int), np.zeros(trees, bool)
    rounds = []
    while True:
        levels = [top[:, None]]
        for width in (2, 4, 8):
            levels.append(children[levels[-1]].reshape(-1, width))
        rounds.append((tree, entry, np.hstack(levels[:3]), levels[3]))
        number = used[tree] + np.arange(len(tree)) - np.searchsorted(tree, tree)
        used += np.bincount(tree, minlength=trees)
        piece, end = np.nonzero(~is_leaf[levels[3]])
        tree, entry, top = tree[piece], 8 * number[piece] + end, levels[3][piece, end]
        unfinished |= used + np.bincount(tree, minlength=trees) > MAX_PASSES
        tree, entry, top = (values[~unfinished[tree]] for values in (tree, entry, top))
        if not len(tree):
            break
    columns = [np.concatenate(column) for column in zip(*rounds, strict=True)]
    by_tree = np.argsort(columns[0], kind="stable")
    return (*(column[by_tree] for column in columns), unfinished)
