"""What the tree methods share in asking for trees, cutting them back and reading them out.

A tree is an array of the grower's `NODE` records, in which children follow their parent.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from mvatool.errors import UserError
from mvatool.events import Array, Events
from mvatool.formula import Variable
from mvatool.model.forest import Forest

Bins = Annotated[int, Field(ge=2, le=255, description="Bins per variable; cuts lie between them.")]


def leaf_share(min_leaf: float, events: Events) -> float:
    """The `min_leaf` option, which is a fraction or a number of events, as a fraction."""
    return float(min_leaf if min_leaf < 1 else min_leaf / events.weight.sum())


def require_cuts(forest: Forest) -> None:
    if not np.any(forest.variable >= 0):
        raise UserError(
            "no tree found a cut, so all scores would be equal: the variables are constant or "
            "tell nothing, no cut is worth its price, or there are too few effective events for "
            "`min_leaf`, as happens where a few carry most of a class's weight"
        )


def gain_by_variable(nodes: Array, variables: int) -> Array:
    """The loss that each variable's cuts saved."""
    cutting = nodes[nodes["variable"] >= 0]
    return np.bincount(cutting["variable"], cutting["gain"], variables)


def pruned(forest: Forest, keeps_cut: Array) -> tuple[Forest, Array]:
    """The forest with only these cuts, and which of the nodes are still in it."""
    cutting, kept = keeps_cut & (forest.variable >= 0), np.zeros(len(keeps_cut), bool)
    kept[forest.root] = True
    for node in np.flatnonzero(cutting):
        kept[forest.left[node]] = kept[forest.right[node]] = kept[node]
    position = np.cumsum(kept, dtype=np.int32) - 1
    smaller = replace(
        forest,
        variable=np.where(cutting, forest.variable, -1)[kept],
        threshold=forest.threshold[kept],
        missing_right=forest.missing_right[kept],
        left=(position[forest.left] * cutting)[kept],
        right=(position[forest.right] * cutting)[kept],
        value=forest.value[kept],
        root=position[forest.root],
    )
    return smaller, kept


class Wording:
    """Says in words what leads to each node of a forest."""

    def __init__(self, forest: Forest, variables: Sequence[Variable], events: Events) -> None:
        self.forest, self.variables = forest, variables
        self.has_missing = [np.isnan(events.column(k)).any() for k in range(len(variables))]
        cutting = np.flatnonzero(forest.variable >= 0)
        self.parent = np.full(len(forest.variable), -1)
        self.parent[forest.left[cutting]] = self.parent[forest.right[cutting]] = cutting

    def path(self, node: int) -> list[int]:
        """The nodes from just below the root down to this one."""
        return [] if self.parent[node] < 0 else [*self.path(self.parent[node]), node]

    def condition(self, nodes: Sequence[int]) -> str:
        """What an event must satisfy to step into all these nodes, one range for each variable."""
        steps: dict[int, list[int]] = {}
        for node in nodes:
            steps.setdefault(self.forest.variable[self.parent[node]], []).append(node)
        return " && ".join(self._range(variable, np.array(own)) for variable, own in steps.items())

    def _range(self, variable: int, nodes: Array) -> str:
        forest, parents, name = self.forest, self.parent[nodes], self.variables[variable].name
        right, threshold = forest.right[parents] == nodes, forest.threshold[parents]
        bounds = [f"{name} > {threshold[right].max():.6g}"] if right.any() else []
        bounds += [f"{name} <= {threshold[~right].min():.6g}"] if not right.all() else []
        text = " && ".join(bounds)
        if self.has_missing[variable] and np.all(forest.missing_right[parents] == right):
            return f"({text} || {name} is missing)"
        return text
