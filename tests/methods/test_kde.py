from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp
from sklearn.neighbors import KernelDensity

from mvatool.errors import UserError
from mvatool.events import Events
from tests.methods.plain import blobs, plain_fit, squared_distances
from tests.toys import fit


def test_the_log_odds_are_scikit_learns_ratio_of_weighted_densities():
    events, x = blobs(1500, 4), blobs(200, 4, seed=1).x
    events = replace(events, weight=np.random.default_rng(0).uniform(0.1, 3, 1500))
    ours = plain_fit("kde", events, bandwidth=0.4, metric="raw").predictor
    signal, background = (
        KernelDensity(bandwidth=0.4).fit(own.x.T, sample_weight=own.weight).score_samples(x.T)
        for own in (events.take(events.label == k) for k in (0, 1))
    )
    np.testing.assert_allclose(ours.predict(x)[0], signal - background, atol=1e-4)


def test_the_rule_gives_scipys_density():
    rng = np.random.default_rng(0)
    x = np.array([[30, 0], [5, 1]]) @ rng.normal(size=(2, 4300)) + 1000
    ours = plain_fit("kde", Events.of(x[:, :4000]), "density", bandwidth="rule").predictor
    theirs = stats.gaussian_kde(x[:, :4000], "silverman").logpdf(x[:, 4000:])
    # Our kernels take their shape from the covariance without the validation events.
    assert np.abs(ours.predict(x[:, 4000:])[0] - theirs).mean() < 0.003


def test_adaptive_kernels_are_abramsons_and_leave_a_training_event_out():
    x = np.random.default_rng(0).normal(size=(2, 600)).astype(np.float32)
    options = {"bandwidth": 0.5, "adaptive": True, "metric": "raw"}
    ours = plain_fit("kde", Events.of(x), "density", **options).predictor
    distance = squared_distances(x, x) + np.diag(np.full(600, np.inf))

    def log_density(width):
        return logsumexp(-distance / (2 * width**2) - np.log(2 * np.pi * width**2 * 600), axis=1)

    pilot = log_density(np.full(600, 0.5))
    expected = log_density(0.5 * np.exp((pilot.mean() - pilot) / 2))
    np.testing.assert_allclose(ours.predict(x)[0], expected, atol=1e-3)


def long_tailed(count, seed):
    rng = np.random.default_rng(seed)
    return np.array([rng.standard_t(3, count), rng.normal(rng.choice([-50, 50], count), 5)])


def test_optimising_beats_the_rule_and_adapting_beats_that():
    events, x = Events.of(long_tailed(3000, 0)), long_tailed(3000, 1)
    fits = [
        fit("kde", events, "density", **o) for o in ({"bandwidth": "rule"}, {"adaptive": False}, {})
    ]
    rule, optimised, default = (np.median(each.predictor.predict(x)[0]) for each in fits)
    assert rule + 0.1 < optimised < default
    assert fits[2].findings.numbers["adaptive"]


def test_merged_kernels_are_announced_and_lose_little():
    events, x = Events.of(blobs(10_000, 2).x), blobs(2000, 2, seed=1).x
    whole, merged = (fit("kde", events, "density", max_events=most) for most in (10_000, 200))
    assert not whole.findings.notes
    assert "merged into 200 cells" in merged.findings.notes[0]
    assert merged.predictor.predict(x).mean() > whole.predictor.predict(x).mean() - 0.02


def test_far_from_all_events_the_nearer_class_wins():
    events = Events.of(np.array([[1.0, -1, 2, -2, 3, -3, 4, -4, 5, -5]]), np.arange(10) % 2)
    predictor = plain_fit("kde", events, bandwidth=0.1, metric="raw").predictor
    score = predictor.predict(np.array([[-1e4, 1e4, -3e38, 3e38]]))[0]
    assert score[0] < -10 < 10 < score[1]
    assert np.isfinite(score).all()


@pytest.mark.parametrize(
    "damage", [{"width": np.zeros(100)}, {"width": np.ones(99)}, {"count": np.zeros(100, np.int32)}]
)
def test_a_damaged_predictor_is_refused(damage):
    predictor = plain_fit("kde", blobs(100, classes=3), "multiclass").predictor
    with pytest.raises(UserError, match="inconsistent"):
        replace(predictor, **damage).outputs(3)


@pytest.mark.parametrize("tailed", [stats.lognorm(2), stats.cauchy(1e4)])
def test_the_default_density_follows_very_long_tails(tailed):
    rng = np.random.default_rng(0)
    x = np.array([tailed.rvs(5000, random_state=rng), rng.normal(size=5000)], np.float32)
    found = fit("kde", Events.of(x[:, :3000]), "density").predictor.predict(x[:, 3000:])[0]
    truth = tailed.logpdf(x[0, 3000:]) + stats.norm.logpdf(x[1, 3000:])
    assert 0 < np.mean(truth - found) < 0.06
