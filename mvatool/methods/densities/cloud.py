"""Training events as stored points: in the order of a k-d tree, and merged where they are alike."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array, Events, scramble
from mvatool.kernels.leaves import LEAF
from mvatool.methods.base import Context
from mvatool.model.points import coordinates
from mvatool.model.predictor import Predictor
from mvatool.threads import blocks

SPREAD_SAMPLE = 128


@dataclass(frozen=True, eq=False)
class Cloud:
    points: Array  # (coordinates, points) float32
    # (rows, points) float32: each class's weight; in regression, the weight and its products with
    # the targets.
    values: Array
    count: Array  # (points,) int32: the events that each point stands for
    spread: Array  # (points,) the standard deviation, per coordinate, of those events
    per_cell: int  # above 1 if different events were merged

    @classmethod
    def of(cls, events: Events, metric: Predictor, most: int | None, context: Context) -> Cloud:
        """The events, merged where they coincide, and further if there are more than `most`."""
        pieces = (events.take(piece).x for piece in blocks(len(events), 65536))
        points = np.hstack([coordinates(metric, x) for x in pieces])
        shares = [events.label == k for k in range(context.classes)]
        values = np.vstack([shares, events.target]) * events.weight
        points, values, count = _without_repeats(points, values, events.key)
        per_cell, spread = 1, np.zeros(len(count))
        if most and len(count) > most:
            weight = values[: context.classes].sum(axis=0)
            cell, per_cell = _cells(points, weight, most)
            points, spread = _moments(cell, points, weight)
            values, count = _totals(cell, values), np.bincount(cell, count)
        order = tree_order(points, LEAF)
        points, values = (a.take(order, axis=1).astype(np.float32) for a in (points, values))
        return cls(points, values, count[order].astype(np.int32), spread[order], per_cell)

    def notes(self) -> tuple[str, ...]:
        if self.per_cell == 1:
            return ()
        return (
            f"Approximation: the {self.count.sum():,} training events are merged into "
            f"{len(self.count):,} cells of {self.per_cell} neighbours, so a training event's score "
            "includes its own share of a cell. Raise `max_events` to keep more of them apart.",
        )


def _without_repeats(points: Array, values: Array, key: Array) -> tuple[Array, Array, Array]:
    """The distinct points, their summed values, and how many physical events each one holds."""
    identity = np.zeros(len(key), np.uint64)
    for row in points:
        identity = scramble(identity ^ (row + np.float32(0)).view(np.uint32))  # -0 + 0 is 0
    _, first, place = np.unique(identity, return_index=True, return_inverse=True)
    # Rows with one key are one event, such as the two uses of a row with sWeights.
    events = np.unique(identity ^ scramble(key), return_index=True)[1]
    return points.take(first, axis=1), _totals(place, values), np.bincount(place[events])


def _cells(points: Array, weight: Array, most: int) -> tuple[Array, int]:
    """Each point's cell, and how many share one. A heavy point has its own, since a training
    event can be left out of its score only if it is not merged."""
    is_heavy = weight > 2 * weight.sum() / most
    heavy, light = np.flatnonzero(is_heavy), np.flatnonzero(~is_heavy)
    per_cell, cell = -(-len(light) // (most - len(heavy))), np.empty(len(weight), int)
    cell[heavy] = np.arange(len(heavy))
    light = tree_order(points, per_cell, light)
    cell[light] = len(heavy) + np.arange(len(light)) // per_cell
    return cell, per_cell


def _moments(cell: Array, points: Array, weight: Array) -> tuple[Array, Array]:
    """Each cell's centre, and its standard deviation per coordinate."""
    share = weight / np.bincount(cell, weight)[cell]
    centres = np.array([np.bincount(cell, row * share) for row in points])
    squares = sum(
        np.square(row - centre[cell]) for row, centre in zip(points, centres, strict=True)
    )
    return centres, np.sqrt(np.bincount(cell, squares * share) / len(points))


def _totals(group: Array, rows: Array) -> Array:
    return np.array([np.bincount(group, row) for row in rows])


def tree_order(points: Array, size: int, which: Array | None = None) -> Array:
    """The points, or these of them, so ordered that each `size` in a row are a k-d tree's leaf."""
    order = np.arange(points.shape[1]) if which is None else which.copy()
    nodes = [order]
    while nodes:
        node = nodes.pop()
        if len(node) > size:
            sample = points.take(node[:: -(-len(node) // SPREAD_SAMPLE)], axis=1)
            widest = points[sample.var(axis=1, dtype=float).argmax()]
            half = (len(node) + size) // (2 * size) * size
            node[:] = node[np.argpartition(widest[node], half)]
            nodes += [node[:half], node[half:]]
    return order
