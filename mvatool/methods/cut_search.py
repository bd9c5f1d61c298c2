"""Three ways to propose cuts, and the record of the best that they found."""

from collections.abc import Iterator

import numpy as np

from mvatool.events import Array
from mvatool.methods.cut_space import CutSpace
from mvatool.threads import blocks

EFFICIENCY_BINS = 100
# Each cut must save this many standard errors of the background: the others only fit noise.
PRICE_OF_A_CUT = 0.3
BATCH = 20_000
CLOUD_POINTS = 4000


class Front:
    """The selection with the best rejection in each bin of signal efficiency."""

    def __init__(self, space: CutSpace, steps: int, tries: int) -> None:
        self.space, self.tried = space, 0
        self._best = np.zeros((EFFICIENCY_BINS + 1, steps, len(space.variable)), np.int16)
        self._cost = np.full(EFFICIENCY_BINS + 1, np.inf)
        self._cloud: list[Array] = []
        self._thinning = -(-tries // CLOUD_POINTS)

    @property
    def best(self) -> Array:
        """In order of efficiency, without the empty bins."""
        return self._best[np.isfinite(self._cost)]

    @property
    def cloud(self) -> Array:
        """(2, points) the efficiencies of a sample of all that was tried, and of the best."""
        return np.hstack([*self._cloud, self.space.efficiencies(self.best)]).astype(np.float32)

    def offer(self, selections: Array) -> None:
        signal, background = efficiencies = self.space.efficiencies(selections)
        self.tried += len(selections)
        self._cloud.append(efficiencies[:, :: self._thinning].copy())
        events = self.space.effective[1]
        error = np.sqrt((background * (1 - background) + 1 / events) / events)
        cuts = np.count_nonzero(selections.reshape(len(selections), -1), axis=1)
        # Background per signal, or else the lowest efficiency of each bin would always win.
        cost = (background + PRICE_OF_A_CUT * error * cuts) / (signal + 1e-9)
        bin_of = (signal * EFFICIENCY_BINS).astype(int)
        order = np.argsort(cost, kind="stable")
        bins, first = np.unique(bin_of[order], return_index=True)
        better = cost[order[first]] < self._cost[bins]
        winners, bins = order[first[better]], bins[better]
        self._best[bins], self._cost[bins] = selections[winners], cost[winners]


def grid_size(bins: int, variables: int, two_sided: bool, steps: int) -> int:
    return int((bins * (bins + 1) // 2 if two_sided else bins) ** (variables * steps))


def grid(space: CutSpace, steps: int) -> Iterator[Array]:
    """Every combination of levels that leaves each variable some range, in batches."""
    choices = []
    for variable in np.unique(space.variable):
        tightest = space.tightest[space.variable == variable]
        levels = np.indices(tuple(tightest + 1), np.int16).reshape(len(tightest), -1).T
        choices.append(levels[levels.sum(axis=1) <= tightest[0]])
    choices *= steps
    for batch in blocks(int(np.prod([len(levels) for levels in choices])), BATCH):
        number, columns = np.arange(batch.start, batch.stop), []
        for levels in choices:
            number, digit = np.divmod(number, len(levels))
            columns.append(levels[digit])
        yield np.hstack(columns).reshape(len(number), steps, -1)


def at_signal_events(space: CutSpace, count: int, steps: int, rng: np.random.Generator) -> Array:
    """Prosper's random grid: boxes with a corner at a signal event, or spanned by two of them.

    Each uses a random share of the sides, or with many variables next to nothing would pass.
    """
    sides = len(space.variable)
    chance = space.signal_weight / space.signal_weight.sum()
    corners = rng.choice(len(chance), (1 + (sides > space.variable[-1] + 1), count, steps), p=chance)
    share = (2 * sides) ** rng.random((count, 1, 1), np.float32) / sides
    used = rng.random((count, steps, sides), np.float32) < share
    levels: Array = (space.signal_reach[corners].min(axis=0) * used).astype(np.int16)
    return levels


def offspring(parents: Array, count: int, space: CutSpace, rng: np.random.Generator) -> Array:
    """Children of parents of similar efficiency: `parents` are in that order."""
    mother = rng.integers(len(parents), size=count)
    father = (mother + rng.normal(0, len(parents) / 10, count).round().astype(int)) % len(parents)
    # Crossover: half of the children take each cut from either parent.
    genes = parents.reshape(len(parents), -1)
    inherited = rng.integers(2, size=(count, genes.shape[1]), dtype=bool)
    inherited[count // 2 :] = False
    children = np.where(inherited, genes[father], genes[mother])
    return mutated(children.reshape(count, *parents.shape[1:]), space, rng)


def mutated(selections: Array, space: CutSpace, rng: np.random.Generator) -> Array:
    """In place: shift a cut or two that each has, and now and then add or drop one."""
    count, steps, sides = selections.shape
    genes, rows = selections.reshape(count, -1), np.arange(count)
    tightest = np.tile(space.tightest, steps)
    number = np.cumsum(genes > 0, axis=1, dtype=np.int16)
    for chance in (1.0, 0.6):
        drawn = (rng.random(count) * number[:, -1]).astype(np.int16)
        gene = np.where(
            rng.random(count) < 0.7,
            (number > drawn[:, None]).argmax(axis=1),
            rng.integers(steps * sides, size=count),
        )
        # Steps of all sizes, from one level to half of the range.
        size = np.maximum(tightest[gene] / 2, 1) ** rng.random(count) * rng.normal(size=count)
        level = (genes[rows, gene] + size.round()).clip(0, tightest[gene])
        level *= rng.random(count) > 0.1
        genes[rows, gene] = np.where(rng.random(count) < chance, level, genes[rows, gene])
    return selections
