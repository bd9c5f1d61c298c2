"""The loops of the search for cuts. Efficiencies come from one bit per event and cut."""

from numba import float32, int32, uint64

from mvatool.events import Array
from mvatool.kernels.intrinsics import count_bits
from mvatool.kernels.jit import kernel


@kernel(allocates=False, fastmath={"reassoc", "contract"})
def sum_passing(
    selections: Array, passes: Array, weight: Array, scratch: Array, sums: Array
) -> None:
    """Each selection's passing weight: the OR of its boxes, each the AND of `passes[side, level]`.

    All 64 events of a word have the same `weight`. Level 0 is no cut.
    """
    in_box, in_any, words = scratch[0], scratch[1], len(weight)
    for number in range(len(selections)):
        for i in range(words):
            in_any[uint64(i)] = 0
        for levels in selections[number]:
            for i in range(words):
                in_box[uint64(i)] = passes[0, 0, uint64(i)]
            for side in range(len(levels)):
                if levels[side]:
                    bits = passes[side, levels[side]]
                    for i in range(words):
                        in_box[uint64(i)] &= bits[uint64(i)]
            for i in range(words):
                in_any[uint64(i)] |= in_box[uint64(i)]
        total = float32(0)
        for i in range(words):
            total += float32(int32(count_bits(in_any[uint64(i)]))) * weight[uint64(i)]
        sums[number] = total


@kernel(allocates=False)
def mutate(genes: Array, tightest: Array, uniform: Array) -> None:
    """Change each row of levels once for each of its rows of four `uniform` random numbers.

    Mostly a cut that is there shifts; otherwise any does, which can add one; and some are dropped.
    """
    for row in range(len(genes)):
        levels = genes[row]
        for draws in uniform[row]:
            kind, which, size, sign = draws[0], draws[1], draws[2], draws[3]
            gene, cuts = int(which * len(levels)), 0
            for level in levels:
                cuts += level > 0
            if kind < 0.7 and cuts:
                gene, skipped = -1, int(which * cuts)
                while skipped >= 0:
                    gene += 1
                    skipped -= levels[gene] > 0
            # Steps of all sizes, from none to most of the range.
            step = int((1.0 + tightest[gene]) ** size * (2 * sign - 1) * 1.5)
            levels[gene] = 0 if kind < 0.07 else min(max(levels[gene] + step, 0), tightest[gene])


@kernel(allocates=False)
def keep_best(genes: Array, bin_of: Array, cost: Array, best: Array, least: Array) -> None:
    """Put each row of `genes` into its bin of `best`, if its cost is the `least` there so far."""
    for row in range(len(genes)):
        if cost[row] < least[bin_of[row]]:
            least[bin_of[row]] = cost[row]
            for gene in range(genes.shape[1]):
                best[bin_of[row], gene] = genes[row, gene]
