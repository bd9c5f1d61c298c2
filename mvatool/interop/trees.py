"""Other tools' trees as a Forest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mvatool.events import Array
from mvatool.model.forest import Forest
from mvatool.model.limits import limit
from mvatool.model.predictor import require

DEEPEST = 20_000


class Tree(NamedTuple):
    """Nodes as in a Forest, but in any order after the root. Some may be unreachable."""

    variable: ArrayLike
    threshold: ArrayLike
    missing_right: ArrayLike
    left: ArrayLike
    right: ArrayLike
    value: ArrayLike


def at_least(cut: ArrayLike) -> Array:
    """The threshold that a float32 is above exactly when it is at least float32(cut)."""
    return np.nextafter(np.asarray(cut, float).astype(np.float32), np.float32(-np.inf))


def above(cut: ArrayLike) -> Array:
    """The threshold that a float32 is above exactly when it is above the double `cut`."""
    nearest = np.asarray(cut, float).astype(np.float32)
    return np.where(nearest > np.asarray(cut, float), at_least(cut), nearest)


def first_match(
    rules: Sequence[tuple[int, float, bool, float]], otherwise: float, missing_matches: bool = False
) -> Tree:
    """The value of the first (variable, threshold, is above, value) that an event meets."""
    nodes = []
    for number, (variable, threshold, is_above, value) in enumerate(rules):
        met, unmet = 2 * number + 1, 2 * number + 2
        left, right = (unmet, met) if is_above else (met, unmet)
        missing_right = missing_matches and is_above
        nodes += [
            (variable, threshold, missing_right, left, right, 0.0),
            (-1, 0.0, False, 0, 0, value),
        ]
    return Tree(*zip(*nodes, (-1, 0.0, False, 0, 0, otherwise), strict=True))


def forest_of(trees: Sequence[Tree], output: ArrayLike, base: ArrayLike) -> Forest:
    """Refuses cycles, shared nodes and children that do not exist."""
    require(trees, "it has no trees")
    sizes = np.array([np.size(tree.value) for tree in trees])
    require(
        all(np.shape(part) == (n,) and n for t, n in zip(trees, sizes, strict=True) for part in t),
        "a tree's arrays differ in length",
    )
    variable, threshold, missing_right, left, right, value = map(
        np.concatenate, zip(*trees, strict=True)
    )
    root, tree = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(trees)), sizes)
    cutting = variable >= 0
    children = np.where(cutting, [left, right], 0).astype(np.int64)
    require(np.all((children >= 0) & (children < sizes[tree])), "a node's child does not exist")
    require(np.all(variable < 2**31), "a tree cuts on a variable that does not exist")
    children += root[tree]

    order = _level_by_level(root, children, cutting)
    order = order[np.argsort(tree[order], kind="stable")]
    position = np.zeros(len(value), np.int32)
    position[order] = np.arange(len(order))
    return Forest(
        np.where(cutting, variable, -1).astype(np.int32)[order],
        np.where(cutting, threshold, 0).astype(np.float32)[order],
        missing_right.astype(bool)[order],
        position[children[0, order]],
        position[children[1, order]],
        np.where(cutting, 0, value).astype(np.float32)[order],
        position[root],
        np.broadcast_to(np.array(output, np.int32), root.shape).copy(),
        np.array(base, float, ndmin=1),
    )


def _level_by_level(root: Array, children: Array, cutting: Array) -> Array:
    """The nodes that can be reached, parents first."""
    links = np.append(root, children[:, cutting])
    require(np.bincount(links).max() == 1, "the nodes do not form trees: one is reached twice")
    levels = [root]
    while len(parents := levels[-1][cutting[levels[-1]]]):
        levels.append(children[:, parents].T.ravel())
        limit(len(levels), DEEPEST, "levels in a tree")
    return np.concatenate(levels)


def locate_nodes(forest: Forest) -> tuple[Array, Array]:
    """Each node's tree, and its depth."""
    tree, depth = np.zeros((2, len(forest.value)), int)
    tree[forest.root], nodes = np.arange(len(forest.root)), forest.root
    while len(parents := nodes[forest.variable[nodes] >= 0]):
        nodes = np.append(forest.left[parents], forest.right[parents])
        tree[nodes], depth[nodes] = np.tile(tree[parents], 2), np.tile(depth[parents] + 1, 2)
    return tree, depth
