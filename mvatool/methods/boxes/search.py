"""Three ways to propose cuts, and the record of the best that they found."""

from collections.abc import Iterator

import numpy as np

from mvatool.events import Array
from mvatool.kernels.selections import keep_best, mutate
from mvatool.methods.boxes.space import CutSpace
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
        return self._best.compress(np.isfinite(self._cost), axis=0)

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
        genes = np.ascontiguousarray(selections.reshape(len(selections), -1), np.int16)
        cuts = np.count_nonzero(genes, axis=1)
        # Background per signal, or else the lowest efficiency of each bin would always win.
        cost = (background + PRICE_OF_A_CUT * error * cuts) / (signal + 1e-9)
        bin_of = (signal * EFFICIENCY_BINS).astype(int)
        keep_best(genes, bin_of, cost, self._best.reshape(len(self._best), -1), self._cost)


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
    corners = rng.choice(
        len(chance), (1 + (sides > space.variable[-1] + 1), count, steps), p=chance
    )
    share = (2 * sides) ** rng.random((count, 1, 1), np.float32) / sides
    used = rng.random((count, steps, sides), np.float32) < share
    levels: Array = (space.signal_reach[corners].min(axis=0) * used).astype(np.int16)
    return levels


def offspring(parents: Array, count: int, space: CutSpace, rng: np.random.Generator) -> Array:
    """Children of parents of similar efficiency: `parents` are in that order."""
    mother = rng.integers(len(parents), size=count)
    father = (mother + rng.normal(0, len(parents) / 10, count).astype(int)).clip(
        0, len(parents) - 1
    )
    # Crossover: half of the children take each cut from either parent.
    children, crossed = parents[mother], slice(count // 2)
    inherited = rng.integers(2, size=children[crossed].shape, dtype=np.int16)
    children[crossed] += inherited * (parents[father[crossed]] - children[crossed])
    return mutated(children, space, rng)


def mutated(selections: Array, space: CutSpace, rng: np.random.Generator) -> Array:
    """With two random changes each."""
    genes = np.array(selections.reshape(len(selections), -1), np.int16, order="C")
    mutate(genes, np.tile(space.tightest, selections.shape[1]), rng.random((len(genes), 2, 4)))
    return genes.reshape(selections.shape)
