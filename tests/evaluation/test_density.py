import numpy as np
import pytest
from scipy.stats import multivariate_normal

from mvatool.evaluation.density import draw_around


@pytest.mark.parametrize("variables", [1, 3, 6])
def test_the_draw_integrates_a_density_that_is_not_the_events(variables):
    rng = np.random.default_rng(variables)
    mixing = rng.normal(size=(variables, variables)) * 10.0 ** np.arange(variables)[:, None] / 100
    draw = draw_around(mixing @ rng.normal(size=(variables, 1000)), 20_000, rng)
    mean = 0.5 * mixing[:, 0]
    white = np.linalg.solve(mixing, draw.points - mean[:, None])
    log_density = multivariate_normal(np.zeros(variables)).logpdf(white.T)
    weight = draw.weights(log_density - np.linalg.slogdet(mixing).logabsdet)
    assert weight.sum() == pytest.approx(1, abs=0.03)
    np.testing.assert_allclose(white @ weight, 0, atol=0.05)
