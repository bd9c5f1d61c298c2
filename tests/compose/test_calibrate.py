import numpy as np
import pytest
from scipy.special import expit

from mvatool.compose.calibrate import fit_calibration
from mvatool.events import Events
from mvatool.methods.base import Context
from mvatool.model.calibration import Calibration
from mvatool.model.links import logistic


@pytest.mark.parametrize("distort", [lambda z: 1e6 + 300 * z, lambda z: z**3, np.exp, np.tanh])
def test_it_undoes_an_increasing_distortion_without_ties(distort):
    rng, label = np.random.default_rng(0), np.arange(40_000) % 2
    log_odds = rng.normal(np.where(label, -0.5, 0.5), 1)
    raw = distort(log_odds)[None]
    calibration = fit_calibration(raw, Events.of(raw, label), Context("classification", ()), True)
    score = logistic(calibration.predict(raw))[0]
    assert np.sqrt(np.mean((score - expit(log_odds)) ** 2)) < 0.02
    assert np.all(np.diff(score[np.argsort(raw[0])]) > 0)


def test_extreme_log_odds_keep_their_order():
    assert np.all(np.diff(logistic(np.array([-1e5, -1e3, -50, 0, 40, 41, 1e3, 1e5]))) > 0)


def test_the_compiled_map_is_its_formula():
    rng = np.random.default_rng(0)
    height, centre, width = rng.random(5), rng.normal(size=5), 10 ** rng.uniform(-3, 1, 5)
    score = np.append(rng.normal(0, 3, 2000), [*centre, 1e30, -1e30, np.inf, np.nan])
    expected = 2 + 1e-3 * score + height @ np.tanh((score - centre[:, None]) / width[:, None])
    found = Calibration(2, 1e-3, height, centre, width).predict(score[None])[0]
    np.testing.assert_allclose(found, expected, rtol=1e-14, atol=1e-14)
