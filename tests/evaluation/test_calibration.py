import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from mvatool.evaluation.calibration import brier, confidence_slope, prosper_etas, reliability
from mvatool.evaluation.estimates import Truth


def exact(count, seed=0):
    """The true log-odds of events whose classes have very different total weights."""
    rng = np.random.default_rng(seed)
    label = (np.arange(count) % 3 > 0).astype(int)
    log_odds = 1.5 * (rng.normal(1.5 * (1 - label)) - 0.75)
    return log_odds, Truth(label, rng.uniform(0.2, 2, count) * 100.0**label)


@pytest.mark.parametrize("factor", [0.5, 1, 7])
def test_the_slope_is_a_logistic_fits(factor):
    log_odds, truth = exact(5000)
    fit = LogisticRegression(alpha=1e-12, tol=1e-10)
    fit.fit(factor * log_odds[:, None], truth.is_signal, sample_weight=truth.share)
    slope = confidence_slope(factor * log_odds, truth)
    assert slope.value == pytest.approx(fit.coef_.item(), rel=2e-3)
    assert abs(slope.value - 1 / factor) < 3 * slope.error


def test_the_etas_are_prospers_definitions():
    log_odds, truth = exact(400_000)
    g, f, weight = expit(log_odds), expit(2 * log_odds + 0.5), truth.share / 2
    signal_error = weight @ ((f - g) * truth.is_signal)
    eta_prime, eta = prosper_etas(f, truth)
    assert eta_prime.value == pytest.approx(weight @ ((f - g) * f) / (weight @ f**2), abs=0.003)
    expected = (signal_error + weight @ (f - g) ** 2) / (signal_error + weight @ g**2)
    assert eta.value == pytest.approx(expected, abs=0.003)


def test_the_etas_vanish_for_a_calibrated_constant():
    _, truth = exact(100)
    assert [each.value for each in prosper_etas(np.full(100, 0.5), truth)] == pytest.approx([0, 0])


def test_the_brier_excess_over_the_truth_is_the_mean_squared_error():
    log_odds, truth = exact(100_000)
    g, f = expit(log_odds), expit(log_odds / 3)
    excess = brier(f, truth) - brier(g, truth)
    assert abs(excess.value - truth.share @ (f - g) ** 2 / 2) < 3 * excess.error < 0.002


def test_errors_are_the_scatter_of_repeated_samples():
    found = []
    for log_odds, truth in (exact(1500, seed) for seed in range(200)):
        score = expit(log_odds)
        figures = (
            confidence_slope(log_odds, truth),
            brier(score, truth),
            *prosper_etas(score, truth),
        )
        found.append([(each.value, each.error) for each in figures])
    values, errors = np.transpose(found, (2, 0, 1))
    np.testing.assert_allclose(errors.mean(axis=0), values.std(axis=0), rtol=0.15)


def test_the_true_probability_lies_on_the_diagonal():
    log_odds, truth = exact(50_000)
    found = reliability(expit(log_odds), truth)
    pulls = (found.signal_fraction - found.score) / found.error
    assert len(pulls) == 10
    assert 0.4 < np.sqrt(np.mean(pulls**2)) < 1.6
