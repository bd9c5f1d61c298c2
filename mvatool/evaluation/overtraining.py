"""Two separate findings: that training events score too well, and that this does harm."""

from dataclasses import dataclass

import numpy as np
from scipy.special import kolmogorov

from mvatool.evaluation.estimates import Measurement
from mvatool.events import Array, effective_count
from mvatool.model.findings import LearningCurve
from mvatool.sorting import sorted_with_order

GAP_ERRORS = 3
# Healthy models have slopes from 0.7 to 1.5, and overfitted ones below 0.2.
OVERCONFIDENT_SLOPE = 0.5
# A validation loss that ends this far above its minimum, relatively, has clearly turned up.
LOSS_RISE = 0.05
# Past this size SciPy's p-value is slow to compute, and the limiting one agrees with it.
EXACT_EVENTS = 20_000


@dataclass(frozen=True)
class Verdict:
    gap: float  # by how much the training events score better
    gap_error: float
    training_scores_too_well: bool
    overconfident: bool
    validation_loss_rose: bool

    @property
    def overtrained(self) -> bool:
        return self.training_scores_too_well and (self.overconfident or self.validation_loss_rose)


def judge(
    higher: Measurement, lower: Measurement, slope: Measurement | None, curves: list[LearningCurve]
) -> Verdict:
    """`higher` and `lower` are a figure on the two sides, in the order that overtraining gives."""
    gap, error = higher.value - lower.value, float(np.hypot(higher.error, lower.error))
    return Verdict(
        gap,
        error,
        bool(gap > GAP_ERRORS * error),
        bool(slope and slope.value < min(OVERCONFIDENT_SLOPE, 1 - GAP_ERRORS * slope.error)),
        2 * sum(map(turned_up, curves)) > len(curves),
    )


def turned_up(curve: LearningCurve) -> bool:
    loss = curve.validation[curve.steps <= curve.chosen]
    return bool(len(loss) and loss[-1] - loss.min() > LOSS_RISE * abs(loss.min()))


@dataclass(frozen=True)
class KsTest:
    distance: float
    p_value: float


def kolmogorov_smirnov(
    first: Array, first_weight: Array, second: Array, second_weight: Array
) -> KsTest:
    """Unbinned. The p-value is that of samples with the effective numbers of events."""
    if min(first_weight.sum(), second_weight.sum()) <= 0:
        return KsTest(np.nan, np.nan)
    one, other = effective_count(first_weight), effective_count(second_weight)
    events = one * other / (one + other)
    if events <= EXACT_EVENTS and not (np.ptp(first_weight) or np.ptp(second_weight)):
        from scipy.stats import ks_2samp

        exact = ks_2samp(first, second)
        return KsTest(exact.statistic, exact.pvalue)
    values, order = sorted_with_order(np.append(first, second))
    steps = np.append(first_weight / first_weight.sum(), -second_weight / second_weight.sum())
    last_of_ties = values[1:] > values[:-1]
    distance = np.abs(steps[order].cumsum()[:-1]).max(where=last_of_ties, initial=0)
    # The limiting distribution, with a shift that leaves an error of order 1 / events.
    root = np.sqrt(events)
    return KsTest(distance, kolmogorov(root * distance + 1 / (6 * root)) if distance else 1.0)
