"""From good selections at each efficiency to a chain of them, each inside the one before."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from mvatool.events import Array
from mvatool.methods.boxes.space import CutSpace

# A working point must differ from its neighbours by this many effective events.
FEWEST_EVENTS = 4
TRIALS, TRIAL_POINTS = 5, 7
# Each cut by which it differs from the looser one must gain this many standard errors of area.
PRICE_OF_A_CUT = 0.05


@dataclass(frozen=True, eq=False)
class Point:
    selection: Array
    efficiency: Array  # signal, background
    area: float = 0.0  # what it added to the area under the ROC curve


def nested(space: CutSpace, pool: Array, most: int, vary: Callable[[Array], Array] | None) -> Array:
    """At most `most` selections, loosest first, for a large area under the ROC curve.

    One of the pool comes first. Then the pool is confined to lie between two neighbours, and its
    best member there joins them. `vary` gives variations of a selection, to be tried as well.
    """

    def between(outer: Point, inner: Point, candidates: Array = pool) -> Point:
        best = _best_between(space, candidates, outer, inner)
        if vary:
            variations = np.concatenate([best.selection[None], vary(best.selection)])
            best = _best_between(space, variations, outer, inner)
        return best

    everything = Point(np.zeros_like(pool[0]), np.ones(2))
    nothing = Point(np.broadcast_to(space.tightest, pool.shape[1:]), np.zeros(2))
    # The first binds all the others, so the best of each range of efficiency gets a short trial.
    parts = np.array_split(pool, min(TRIALS, len(pool)))
    firsts = [_best_between(space, part, everything, nothing) for part in parts]

    def trial(first: Point) -> float:
        chain, plain = [everything, first, nothing], partial(_best_between, space, pool)
        return sum(point.area for point in _filled(chain, min(most, TRIAL_POINTS), plain))

    first = max((point for point in firsts if point.area > 0), key=trial, default=None)
    if first is None:
        return pool[:0]
    chain = _filled([everything, first, nothing], most, between)
    # The early choices were made between distant neighbours.
    for k in range(1, len(chain) - 1):
        candidates = np.concatenate([chain[k].selection[None], pool])
        chain[k] = between(chain[k - 1], chain[k + 1], candidates)
    return np.array([point.selection for point in chain])[1:-1]


def _filled(chain: list[Point], most: int, between: Callable[[Point, Point], Point]) -> list[Point]:
    """The chain with points put into its gaps, those that add the most area first."""
    offers = [between(*gap) for gap in pairwise(chain)]
    while len(chain) < most + 2:
        gap = int(np.argmax([offer.area for offer in offers]))
        if offers[gap].area <= 0:
            break
        chain.insert(gap + 1, offers[gap])
        offers[gap : gap + 1] = (between(*chain[k : k + 2]) for k in (gap, gap + 1))
    return chain


def _best_between(space: CutSpace, candidates: Array, outer: Point, inner: Point) -> Point:
    confined = candidates.clip(outer.selection, inner.selection)
    efficiency = space.efficiencies(confined)
    gained, span = efficiency - inner.efficiency[:, None], outer.efficiency - inner.efficiency
    area = (gained[0] * span[1] - gained[1] * span[0]) / 2
    # The area's standard error, were the events between the two neighbours all alike.
    error = np.sqrt(span.prod() * (span[::-1] / space.effective).sum()) / 4
    area -= PRICE_OF_A_CUT * error * np.count_nonzero(confined != outer.selection, axis=(1, 2))
    events = space.effective @ gained
    area[np.minimum(events, space.effective @ span - events) < FEWEST_EVENTS] = -1
    best = area.argmax()
    return Point(confined[best], efficiency[:, best], area[best])
