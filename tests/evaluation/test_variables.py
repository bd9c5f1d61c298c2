import numpy as np
import pytest
from scipy.stats import norm

from mvatool.evaluation.estimates import Truth
from mvatool.evaluation.roc import Roc
from mvatool.evaluation.variables import correlations, permutation_importance, separation


def test_correlations_are_numpys_on_the_events_that_have_both():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(4, 4)) @ rng.normal(size=(4, 500)) + 1e4).astype(np.float32)
    x[1, ::3], x[2], x[3] = np.nan, 7.1, np.nan
    weight, both = rng.uniform(0, 3, 500), np.isfinite(x[1])
    covariance = np.cov(x[:2, both], aweights=weight[both])
    found = correlations(x, weight)
    assert found[0, 1] == pytest.approx(covariance[0, 1] / np.sqrt(covariance.diagonal().prod()))
    assert found[1, 0] == pytest.approx(found[0, 1])
    assert np.isnan(found[2:]).all()


def test_being_missing_separates():
    truth = Truth(np.arange(1000) % 2, np.ones(1000))
    assert separation(np.where(truth.is_signal, np.nan, 1.0), truth) == pytest.approx(1)
    assert separation(np.full(1000, np.nan), truth) == 0


def test_permutation_importance_is_the_known_loss_of_auc():
    rng, label = np.random.default_rng(0), np.arange(20_000) % 2
    x = rng.normal(np.outer([1, 0, 1], 1 - label))
    truth = Truth(label, rng.uniform(0.5, 1.5, len(label)) * 50.0**label)
    used, noise, unused = permutation_importance(
        x, truth, lambda x: Roc.of(x[0] + 0.3 * x[1], truth).area(), rng
    )
    assert abs(used.value - (norm.cdf(1 / np.sqrt(2 * 1.09)) - 0.5)) < 3 * used.error < 0.02
    assert abs(noise.value) < 3 * noise.error
    assert (unused.value, unused.error) == (0, 0)
