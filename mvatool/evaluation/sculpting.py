"""How cuts on a score reshape the background in a spectator."""

from dataclasses import dataclass

import numpy as np

from mvatool.evaluation.histograms import Histograms, edges_for, fill
from mvatool.events import Array, effective_count

KEPT = (0.5, 0.2, 0.05)  # the shares of the background that the cuts keep
SHAPE_BINS = 20
WINDOW_STEPS = 50
# A distortion is worth a warning from this size, if chance would give it once in a thousand times:
# that is, if Kuiper's statistic exceeds this many times one over the root of the events.
LARGE_DISTORTION, BEYOND_CHANCE = 0.1, 2.3
LEAST_EVENTS = 50
LEAST_EVENTS_IN_BIN = 5  # With fewer, an efficiency of 0 or 1 would seem to have no error.


@dataclass(frozen=True, eq=False)
class Sculpting:
    # The largest share of the background that any cut moves into, or out of, one window.
    distortion: float
    sculpted: bool
    kept: Array  # (cuts,) the background efficiency of each cut
    shapes: Histograms  # before any cut, and after each
    efficiency: Array  # (cuts, bins)
    efficiency_error: Array


@dataclass(frozen=True, eq=False)
class Spectator:
    """The background events in which a spectator is not missing."""

    present: Array
    values: Array
    weight: Array
    edges: Array
    step: Array  # which of the WINDOW_STEPS quantiles each value is in

    @classmethod
    def of(cls, values: Array, weight: Array) -> Spectator | None:
        present = np.isfinite(values)
        values, weight = values[present], weight[present]
        if weight.sum() <= 0:
            return None
        bounds = np.quantile(values, np.arange(1, WINDOW_STEPS) / WINDOW_STEPS, method="lower")
        step = np.searchsorted(bounds, values)
        return cls(present, values, weight, edges_for(values, SHAPE_BINS), step)

    def sculpting(self, score: Array, cuts: Array) -> Sculpting:
        """For the background's scores and increasing cuts."""
        cuts = np.unique(cuts)
        passed = np.searchsorted(cuts, score[self.present], "right")
        exclusive = fill(self.values, self.weight, self.edges, passed, len(cuts) + 1)
        sums, squares = (h[::-1].cumsum(0)[::-1] for h in (exclusive.values, exclusive.errors**2))
        enough = sums[0] > np.sqrt(LEAST_EVENTS_IN_BIN * squares[0])
        efficiency = sums[1:] / np.where(enough, sums[0], np.nan)
        variance = squares[1:] * (1 - efficiency) ** 2 + (squares[0] - squares[1:]) * efficiency**2
        return Sculpting(
            *self._distortion([passed > number for number in range(len(cuts))]),
            sums[1:].sum(axis=1) / sums[0].sum(),
            Histograms(self.edges, sums, np.sqrt(squares)).normalised(),
            efficiency,
            np.sqrt(variance) / sums[0],
        )

    def _distortion(self, selections: list[Array]) -> tuple[float, bool]:
        before, sculpted = self.weight / self.weight.sum(), False
        distortions: list[float] = []
        for passes in selections:
            after = self.weight * passes
            if after.sum() <= 0 or (distortions and effective_count(after) < LEAST_EVENTS):
                break
            change = after / after.sum() - before
            distortions.append(float(np.ptp(np.bincount(self.step, change).cumsum())))
            noise = np.sqrt(change @ change)
            sculpted |= bool(distortions[-1] > max(LARGE_DISTORTION, BEYOND_CHANCE * noise))
        return max(distortions, default=np.nan), sculpted
