import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from mvatool.evaluation.estimates import Truth
from mvatool.evaluation.roc import Roc, curve_of

AT = np.array([0.01, 0.1, 0.3])


def shifted(count, seed, lowest_weight=0.2):
    """Unit Gaussians one apart, with weights."""
    rng = np.random.default_rng(seed)
    label = np.arange(count) % 2
    return rng.normal(1 - label), Truth(label, rng.uniform(lowest_weight, 2, count))


@pytest.mark.parametrize("seed", range(5))
def test_the_area_is_scikit_learns(seed):
    score, truth = shifted(500, seed)
    score = score.round(seed)
    expected = roc_auc_score(truth.is_signal, score, sample_weight=truth.weight)
    assert Roc.of(score, truth).area().value == pytest.approx(expected, abs=1e-12)


def test_negative_weights_subtract_from_the_area():
    score, truth = shifted(200, 0, lowest_weight=-1)
    score, is_signal = score.round(1), truth.is_signal
    won = (np.sign(score[is_signal, None] - score[~is_signal]) + 1) / 2
    expected = truth.weight[is_signal] @ won @ truth.weight[~is_signal] / truth.totals.prod()
    assert Roc.of(score, truth).area().value == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_a_weight_of_two_counts_as_two_events(seed):
    score, truth = shifted(400, seed)
    counts = np.random.default_rng(seed).integers(1, 4, 400)
    weighted = Roc.of(score, Truth(truth.label, counts.astype(float)))
    repeated = Roc.of(
        score.repeat(counts), Truth(truth.label.repeat(counts), np.ones(counts.sum()))
    )
    assert weighted.area().value == pytest.approx(repeated.area().value)
    assert weighted.separation() == pytest.approx(repeated.separation())
    np.testing.assert_allclose(weighted.signal_efficiency(AT)[0], repeated.signal_efficiency(AT)[0])


def test_efficiencies_and_separation_match_the_gaussians():
    roc = Roc.of(*shifted(200_000, 0, lowest_weight=-0.3))
    np.testing.assert_allclose(roc.signal_efficiency(AT)[0], norm.sf(norm.isf(AT) - 1), atol=0.008)
    curve = curve_of(roc)
    exact = norm.sf(norm.isf(curve.background_efficiency) - 1)
    np.testing.assert_allclose(curve.signal_efficiency, exact, atol=0.008)
    s, b = norm(1).pdf, norm.pdf
    separation, _ = quad(lambda x: (s(x) - b(x)) ** 2 / (s(x) + b(x)) / 2, -8, 8)
    assert roc.separation() == pytest.approx(separation, abs=0.005)


def test_separation_runs_from_zero_to_one():
    truth = Truth(np.arange(100) % 2, np.ones(100))
    assert Roc.of(np.zeros(100), truth).separation() == 0
    assert Roc.of(np.arange(100) - 1000.0 * truth.label, truth).separation() == pytest.approx(1)


def test_errors_are_the_scatter_of_repeated_samples():
    found = []
    for seed in range(300):
        score, truth = shifted(2000, seed, lowest_weight=-0.3)
        noisier = score + np.random.default_rng([seed, 1]).normal(0, 0.3, len(score))
        roc = Roc.of(score, truth)
        area, paired = roc.area(), roc.area() - Roc.of(noisier, truth).area()
        efficiency, error = roc.signal_efficiency(AT[1:])
        found.append([[area.value, paired.value, *efficiency], [area.error, paired.error, *error]])
    values, errors = np.transpose(found, (1, 0, 2))
    np.testing.assert_allclose(errors.mean(axis=0), values.std(axis=0), rtol=0.12)
    assert errors[:, 1].mean() < errors[:, 0].mean() / 2


def test_rows_of_one_event_count_once_in_the_error():
    score, truth = shifted(300, 0)
    rows = np.arange(300).repeat(4)
    copies = Truth(truth.label[rows], truth.weight[rows], event=rows)
    expected = Roc.of(score, truth).area().error
    assert Roc.of(score[rows], copies).area().error == pytest.approx(expected)
