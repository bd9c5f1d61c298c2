import numpy as np
import pytest
from scipy.stats import ks_2samp

from mvatool.evaluation.estimates import Measurement
from mvatool.evaluation.overtraining import judge, kolmogorov_smirnov
from mvatool.model.findings import LearningCurve


@pytest.mark.parametrize("sizes", [(30, 50), (3000, 1500), (20_000, 9000), (60_000, 50_000)])
def test_with_unit_weights_ks_is_scipys(sizes):
    rng = np.random.default_rng(sizes)
    first, second = (rng.normal(size=size).round(3) for size in sizes)
    found = kolmogorov_smirnov(first, np.ones(sizes[0]), second, np.ones(sizes[1]))
    expected = ks_2samp(first, second)
    assert found.distance == pytest.approx(expected.statistic, abs=1e-10)
    assert found.p_value == pytest.approx(expected.pvalue, rel=1e-4)


def test_the_weighted_distance_is_that_of_repeated_events():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 300)).round(1)
    one, other = rng.integers(1, 5, (2, 300))
    expected = ks_2samp(first.repeat(one), second.repeat(other)).statistic
    assert kolmogorov_smirnov(first, one, second, other).distance == pytest.approx(expected)


def test_weighted_p_values_are_uniform_for_one_distribution():
    rng = np.random.default_rng(1)
    samples = ((rng.normal(size=(2, 600)), rng.exponential(size=(2, 600))) for _ in range(200))
    p = np.array([kolmogorov_smirnov(x[0], w[0], x[1], w[1]).p_value for x, w in samples])
    assert 0.04 < np.mean(p < 0.1) < 0.17
    assert 0.4 < p.mean() < 0.6


def curve(chosen):
    steps = np.arange(1, 6)
    return LearningCurve("trees", steps, 1 / steps, np.array([0.6, 0.5, 0.51, 0.6, 0.7]), chosen)


@pytest.mark.parametrize(
    ("train", "slope", "chosen", "too_well", "overtrained"),
    [
        (0.9, (1.0, 0.05), 2, True, False),
        (0.9, (1.0, 0.05), 3, True, False),
        (0.9, (0.2, 0.05), 2, True, True),
        (0.9, (0.2, 0.5), 2, True, False),
        (0.9, (1.0, 0.05), 5, True, True),
        (0.82, (0.2, 0.05), 5, False, False),
    ],
)
def test_overtrained_takes_both_a_gap_and_harm(train, slope, chosen, too_well, overtrained):
    sides = Measurement(train, 0.005), Measurement(0.8, 0.01)
    verdict = judge(*sides, Measurement(*slope), [curve(chosen)])
    assert (verdict.training_scores_too_well, verdict.overtrained) == (too_well, overtrained)
