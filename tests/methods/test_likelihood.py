import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from mvatool.events import Events
from tests.methods.plain import blobs, plain_fit
from tests.toys import fit


def d_of(signal, background, at, **options):
    """The uncalibrated D at some values, for one variable or a table of them."""
    x = np.atleast_2d(np.hstack([signal, background]))
    events = Events.of(x, np.arange(x.shape[1]) >= np.shape(signal)[-1])
    predictor = plain_fit("likelihood", events, **options).predictor
    return expit(predictor.predict(np.atleast_2d(at).astype(np.float32))[0])


def test_discrete_variables_give_scikit_learns_categorical_bayes():
    rng, label = np.random.default_rng(0), np.arange(6000) % 3
    x = rng.binomial([[1], [3]], 0.35 + 0.15 * label)
    ours = plain_fit("likelihood", Events.of(x, label), "multiclass").predictor.predict(x)
    theirs = CategoricalNB(alpha=0.5).fit(x.T, label).predict_proba(x.T)
    np.testing.assert_allclose(softmax(ours, axis=0), theirs.T, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
def test_gaussian_variables_give_scikit_learns_gaussian_bayes_however_they_are_stretched(classes):
    events, x = blobs(36_000, classes=classes), blobs(2000, seed=1).x
    events.table[1] *= 1 + events.label / 2
    theirs = GaussianNB().fit(events.x.T, events.label).predict_proba(x.T).T
    stretched = events.with_x(np.sinh(3 * events.table))
    ours = plain_fit("likelihood", stretched, "multiclass").predictor.predict(np.sinh(3 * x))
    assert np.sqrt(np.mean((softmax(ours, axis=0) - theirs) ** 2)) < 0.015


def test_a_shared_boundary_has_no_bias():
    rng, at = np.random.default_rng(0), np.array([0, 0.01, 0.05, 1])
    found = [d_of(*rng.exponential([[1 / 3], [1]], (2, 10_000)), at) for _ in range(16)]
    np.testing.assert_allclose(np.mean(found, axis=0), expit(np.log(3) - 2 * at), atol=0.02)


def test_one_classs_own_boundaries_stay_sharp():
    rng = np.random.default_rng(0)
    found = d_of(rng.uniform(0, 1, 20_000), rng.uniform(-1, 2, 20_000), [-0.1, 0.05, 0.95, 1.1])
    np.testing.assert_allclose(found, [0, 0.75, 0.75, 0], atol=0.05)


def test_a_spike_holds_only_for_its_own_value():
    signal, background = np.random.default_rng(0).normal(size=(2, 10_000))
    signal[:5000], background[:1000] = 0, 0
    found = d_of(signal, background, [-1e-6, 0, 1e-6])
    np.testing.assert_allclose(found, [5 / 14, 5 / 6, 5 / 14], atol=0.015)


def test_a_narrow_peak_is_resolved_unless_smoothed_away():
    rng = np.random.default_rng(0)
    samples = rng.normal(125, 0.5, 10_000), rng.uniform(0, 1000, 10_000), [110, 125, 140]
    np.testing.assert_allclose(d_of(*samples), [0, 1, 0], atol=0.02)
    assert d_of(*samples, smoothing=1e6)[1] < 0.8


def test_variables_that_are_missing_together_count_once():
    signal, background = np.random.default_rng(0).normal(size=(2, 4, 10_000))
    signal[:, :2000], background[:, :6000] = np.nan, np.nan
    found = d_of(signal, background, np.tile([np.nan, 0], (4, 1)))
    np.testing.assert_allclose(found, [2 / 8, 8 / 12], atol=0.02)


def test_thirty_strong_variables_make_no_ties_and_are_ranked():
    events = blobs(4000, 30)
    events.table[1:-1] += 1.5 * events.label
    found = fit("likelihood", events)
    assert len(np.unique(found.predictor.predict(events.x))) == 4000
    assert list(np.argsort(found.findings.importance)[:2]) == [29, 0]
