"""The cuts that a search may choose from, and how many events pass any combination of them.

A *side* is one variable's lower or upper bound, and its *level* says how tight that is: 0 is no
cut. A *selection* is a (steps, sides) array of levels: the events in any of its `steps` boxes.
Raising a level can only remove events, which makes it easy to keep selections nested.
"""

import numpy as np

from mvatool.events import BACKGROUND, SIGNAL, Array, Events, effective_count
from mvatool.kernels.selections import sum_passing
from mvatool.methods.thinning import thinned
from mvatool.methods.transforms import mid_ranks
from mvatool.methods.trees.grower import choose_edges
from mvatool.statistics import weighted_quantiles
from mvatool.threads import blocks, map_threads

# The search holds a bit for each cut and event. It sees no more than fit into both of these.
MOST_EVENTS, MOST_BITS = 200_000, 2_000_000_000
# In the search, weights within this factor of each other count as their mean.
WEIGHT_CLASS = 1.25
# A class with fewer events than the first number is blurred into about the second.
RARE, COPIES = 100, 2000
SELECTIONS_PER_CALL = 4096


class CutSpace:
    def __init__(self, events: Events, bins: int, two_sided: bool, threads: int) -> None:
        variables, self.threads = len(events.table), threads
        events = thinned(events, min(MOST_EVENTS, MOST_BITS // (2 * variables * bins)))
        self.effective = np.array(
            [effective_count(events.weight[events.label == k]) for k in (SIGNAL, BACKGROUND)]
        )
        events = _with_rare_classes_blurred(events)
        self.variable = np.arange(variables).repeat(1 + two_sided)
        self.is_upper = np.arange(len(self.variable)) % 2 == 1
        # A missing value reaches no level. `reach` is the tightest level that an event passes.
        reach = np.zeros((len(self.variable), len(events)), np.uint8)
        self.bounds = np.zeros((len(self.variable), bins), np.float32)
        self.tightest = np.zeros(len(self.variable), np.int16)
        even = _as_many_of_each_class(events)
        for k, values in enumerate(events.x):
            edges, present = _readable_edges(values[even], bins), ~np.isnan(values)
            below = np.searchsorted(edges, values)
            for side in np.flatnonzero(self.variable == k):
                if not two_sided:
                    self.is_upper[side] = _signal_lies_low(below[present], events.take(present))
                upper = self.is_upper[side]
                reach[side] = (len(edges) - below if upper else below) * present
                self.bounds[side, 1 : len(edges) + 1] = edges[::-1] if upper else edges
                self.tightest[side] = len(edges)
        owns = [events.label == label for label in (SIGNAL, BACKGROUND)]
        self.signal_reach, self.signal_weight = reach[:, owns[0]].T, events.weight[owns[0]]
        self._classes = [_as_bits(reach[:, own], events.weight[own], bins) for own in owns]

    def efficiencies(self, selections: Array) -> Array:
        """(2, selections): of signal and of background."""
        selections = np.ascontiguousarray(selections, np.int16)
        result = np.empty((2, len(selections)))

        def count(some: slice) -> None:
            for (passes, weight), sums in zip(self._classes, result, strict=True):
                scratch = np.empty((2, len(weight)), np.uint64)
                sum_passing(selections[some], passes, weight, scratch, sums[some])

        map_threads(count, blocks(len(selections), SELECTIONS_PER_CALL), self.threads)
        return result.clip(0, 1)

    def boxes(self, selections: Array) -> tuple[Array, Array]:
        """The lower and upper bounds (selections, steps, variables), infinite without a cut."""
        shape = (*selections.shape[:2], self.variable[-1] + 1)
        low, high = np.full(shape, -np.inf, np.float32), np.full(shape, np.inf, np.float32)
        for side, variable in enumerate(self.variable):
            levels, bound = selections[..., side], high if self.is_upper[side] else low
            np.copyto(bound[..., variable], self.bounds[side, levels], where=levels > 0)
        return low, high


def _with_rare_classes_blurred(events: Events) -> Events:
    """Cuts would hug a handful of events, and lose the next ones. So each becomes many, spread
    over the ranks nearby by the rule for a kernel's bandwidth."""
    counts = np.bincount(events.label)
    copies = np.where(counts < RARE, COPIES // counts, 1)[events.label]
    if copies.max() == 1:
        return events
    original, rng = np.arange(len(events)).repeat(copies), np.random.default_rng(0)
    x, label = events.x[:, original], events.label[original]
    for values, blurred in zip(events.x, x, strict=True):
        known, rank = ~np.isnan(values), np.full(len(events), np.nan)
        rank[known] = mid_ranks(values[known], events.weight[known])
        for rare in np.flatnonzero(counts < RARE):
            own = (label == rare) & known[original]
            if own.any():
                ranks = rank[original[own]]
                ranks += rng.normal(0, ranks.std() * counts[rare] ** -0.2, len(ranks))
                blurred[own] = weighted_quantiles(
                    values[known], events.weight[known], ranks.clip(0, 1)
                )
    return Events.of(x, label, (events.weight / copies)[original])


def _as_many_of_each_class(events: Events) -> Array:
    """Positions, repeated for the smaller class, so that there are bins wherever either lies."""
    counts = np.bincount(events.label)
    return np.arange(len(events)).repeat((counts.max() // counts)[events.label])


def _readable_edges(values: Array, bins: int) -> Array:
    """Evenly filled bins, each edge with as few digits as keep it about where it was."""
    ordered = np.sort(values[~np.isnan(values)])
    exact = choose_edges(ordered, bins)
    edges, rank = exact.copy(), np.searchsorted(ordered, exact, "right")
    magnitude = np.floor(np.log10(np.abs(exact, dtype=float) + 1e-50))
    for digits in (6, 5, 4, 3, 2):
        unit = 10 ** (magnitude + 1 - digits)
        rounded = (np.round(exact / unit) * unit).clip(-3e38, 3e38).astype(np.float32)
        moved = np.abs(np.searchsorted(ordered, rounded, "right") - rank)
        np.copyto(edges, rounded, where=moved <= len(ordered) / bins / 10)
    return np.unique(edges)


def _signal_lies_low(bin_of: Array, events: Events) -> bool:
    """Whether the best single cut on these bins is an upper bound."""
    signal = events.weight * (events.label == SIGNAL)
    background = events.weight - signal
    excess = signal / (signal.sum() or 1) - background / (background.sum() or 1)
    lead = np.cumsum(np.bincount(bin_of, excess, 1))
    return bool(lead.max() > -lead.min())


def _as_bits(reach: Array, weight: Array, levels: int) -> tuple[Array, Array]:
    """Who passes (sides, levels, words), and each word's share of the weight per event.

    Each class of similar weights starts a new word, so that counting bits sums the weights.
    """
    _, group, sizes = np.unique(
        np.floor(np.log(weight / weight.max()) / np.log(WEIGHT_CLASS) - 0.5),
        return_inverse=True,
        return_counts=True,
    )
    words = -(-sizes // 64)
    padding = 64 * words - sizes
    order = np.argsort(group, kind="stable")
    place = np.arange(len(weight)) + (np.cumsum(padding) - padding)[group[order]]
    above = np.zeros((len(reach), 64 * words.sum()), np.uint8)
    above[:, place] = reach[:, order] + 1
    thresholds = np.arange(levels, dtype=np.uint8)[:, None]
    passes = np.array([np.packbits(side > thresholds, axis=1) for side in above]).view(np.uint64)
    share = np.bincount(group, weight) / sizes / weight.sum()
    return passes, share.repeat(words).astype(np.float32)
