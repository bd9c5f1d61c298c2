import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from mvatool.evaluation.significance import asimov


@pytest.mark.parametrize(("s", "b", "error"), [(5, 2, 0.3), (50, 1000, 0.05), (0.1, 7, 1)])
def test_asimov_is_the_profile_likelihood_ratio(s, b, error):
    control = 1 / error**2  # the events of a control region that measures b this well

    def deviance(background):
        pairs = (s + b, background), (control, control * background / b)
        return 2 * sum(n * np.log(n / mean) - n + mean for n, mean in pairs)

    least = minimize_scalar(deviance, bounds=(b, s + b), options={"xatol": 1e-10}).fun
    assert asimov(s, b, error) == pytest.approx(np.sqrt(least))


def test_asimov_has_the_known_limits():
    assert asimov(5, 2) == pytest.approx(np.sqrt(2 * (7 * np.log(3.5) - 5)))
    assert asimov(5, 2, 1e-9) == pytest.approx(asimov(5, 2))
    assert asimov(1, 1e8) == pytest.approx(1e-4, rel=1e-6)
    assert asimov(1, 1e6, 0.1) == pytest.approx(1 / np.sqrt(1e6 + 1e10), rel=1e-3)


def test_asimov_is_zero_unless_both_yields_are_positive():
    assert not asimov(np.array([1, 1, 0, -1]), np.array([0, -1, 1, 1]), 0.1).any()
