import numpy as np
import pytest

from mvatool.evaluation.sculpting import KEPT, Spectator


def sculpting(mass, score):
    cuts = np.quantile(score, 1 - np.array(KEPT))
    return Spectator.of(mass, np.ones(len(mass))).sculpting(score, cuts)


def test_a_cut_that_makes_a_peak_is_found():
    mass = np.random.default_rng(0).uniform(0, 1, 20_000)
    found = sculpting(mass, -abs(mass - 0.5))
    assert found.sculpted
    # All that the tightest cut keeps lies in four of the fifty steps.
    assert found.distortion == pytest.approx(1 - 4 / 50)
    np.testing.assert_allclose(found.kept, KEPT, atol=1e-3)
    np.testing.assert_allclose(found.efficiency[0, [0, 10, 19]], [0, 1, 0])


@pytest.mark.parametrize("count", [100, 1000, 20_000])
def test_an_independent_score_is_not_blamed(count):
    rng = np.random.default_rng(count)
    found = [sculpting(*rng.exponential(size=(2, count))) for _ in range(20)]
    assert not any(each.sculpted for each in found)
