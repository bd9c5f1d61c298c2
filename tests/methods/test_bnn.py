"""The sampler, its diagnostics, and the Bayesian network."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import signal, stats

import mvatool
from mvatool.events import Events
from mvatool.methods.networks.convergence import effective_sample_size, r_hat
from mvatool.methods.networks.hamiltonian import MarkovChain, Metric
from mvatool.methods.networks.objective import Architecture, Objective
from mvatool.methods.networks.posterior import INPUT_PRIOR, WeightPosterior
from tests.methods.network_toys import noisy_curve, two_gaussians
from tests.toys import fit, gaussians, write_tree

QUICK = {"thin": 1, "chains": 2, "warmup": 30, "samples": 30, "leaps": 30}


def draws_from(distribution, size, count, leaps=10):
    chain = MarkovChain(distribution, np.zeros(size), 1.0, np.random.default_rng(0))
    list(chain.warm_up(100, leaps))
    return np.array([(chain.advance(leaps), chain.position)[1] for _ in range(count)])


class FixedPrior(WeightPosterior):
    def redraw(self, position, rng):
        """The prior and the noise stay as they are."""


def test_the_sampler_reproduces_bayesian_linear_regression():
    """Through the network's own kernel, with event weights and very unequal scales."""
    rng = np.random.default_rng(1)
    x = (np.array([[30, 0], [0.5, 0.4]]) @ rng.standard_normal((2, 40))).astype(np.float32)
    y, weight = 0.02 * x[0] - x[1] + rng.standard_normal(40), rng.integers(1, 4, 40).astype(float)
    posterior = FixedPrior(Objective(Architecture((2, 1)), x, y[None], weight, "quadratic"))
    posterior.precision = np.array([1.0, 2.0, 3.0])
    design = np.vstack([x, np.ones(40)])
    covariance = np.linalg.inv((design * weight) @ design.T + np.diag(posterior.precision))
    mean = covariance @ design @ (weight * y)
    pulls = np.linalg.solve(
        np.linalg.cholesky(covariance), (draws_from(posterior, 3, 2500) - mean).T
    )
    np.testing.assert_allclose(pulls.mean(axis=1), 0, atol=0.08)
    np.testing.assert_allclose(np.cov(pulls), np.eye(3), atol=0.12)


def test_without_data_the_weights_follow_students_t():
    """A Gaussian whose precision is Gamma distributed, which checks the Gibbs updates."""
    nothing = np.zeros((1, 1), np.float32)
    posterior = WeightPosterior(
        Objective(Architecture((1, 1)), nothing, nothing, nothing[0], "logistic")
    )
    shape, spread = INPUT_PRIOR
    weights = draws_from(posterior, 2, 3000, leaps=2)[:, 0]
    assert stats.kstest(weights, stats.t(2 * shape, scale=spread).cdf).statistic < 0.05


@dataclass
class Cliff:
    """A unit Gaussian, cut off at 1, beyond which nothing is finite."""

    precision = gain = np.ones(2)

    def misfit(self, position):
        return (0.0 if position[0] < 1 else np.nan), np.zeros(2)

    def metric(self, curvature):
        return Metric(np.eye(1), np.ones(1))

    def redraw(self, position, rng):
        """There are no hyperparameters."""


def test_divergent_trajectories_are_rejected():
    draws = draws_from(Cliff(), 2, 4000, leaps=3)[:, 0]
    assert stats.kstest(draws, stats.truncnorm(-np.inf, 1).cdf).statistic < 0.08


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_the_diagnostics_of_an_autoregressive_chain(memory):
    draws = signal.lfilter(
        [1], [1, -memory], np.random.default_rng(0).normal(size=(4, 2000, 30)), 1
    )
    expected = 8000 * (1 - memory) / (1 + memory)
    assert np.median(effective_sample_size(draws)) == pytest.approx(expected, rel=0.1)
    assert np.median(r_hat(draws)) < 1.01
    draws[0] += 2 * draws.std()
    assert np.all(r_hat(draws) > 1.2)
    assert np.all(effective_sample_size(draws) < 30)


@pytest.fixture(scope="module")
def small():
    return fit("bnn", two_gaussians(1500, noise=2))


def test_the_spread_grows_where_there_are_no_events(small):
    """All along the line where D is a half."""
    along = np.array([0, 1.5, 6])
    spread = small.predictor.predict(np.array([-along / 2, along, 0 * along, 0 * along]))[1]
    assert spread[0] < spread[1] < spread[2]
    assert spread[2] > 3 * spread[0]


@pytest.mark.parametrize("seed", range(1, 5))
def test_relevance_ranks_noise_last(seed):
    importance = fit("bnn", two_gaussians(1500, noise=2), seed=seed).findings.importance
    assert importance[0] > importance[1] > importance[2:].max()


def test_only_chains_that_have_not_mixed_get_a_warning(small):
    assert small.findings.numbers["r_hat"] < 1.05
    assert small.findings.numbers["ess"] > 50
    assert not small.findings.warnings
    (warning,) = fit("bnn", two_gaussians(600), leaps=1, samples=10, thin=1).findings.warnings
    assert "have not mixed" in warning


def test_the_run_goes_on_until_the_chains_have_mixed():
    events = two_gaussians(600)
    sluggish = {"leaps": 2, "samples": 12}
    assert fit("bnn", events, **sluggish, thin=1).findings.warnings
    drawn_out = fit("bnn", events, **sluggish)
    assert not drawn_out.findings.warnings
    same = fit("bnn", events, **sluggish, thin=drawn_out.findings.numbers["thin"])
    np.testing.assert_array_equal(*(f.predictor.predict(events.x) for f in (drawn_out, same)))


def test_weights_enter_with_their_effective_count():
    def spread(events):
        return fit("bnn", events, **QUICK).predictor.predict(events.x[:, :200])[1].mean()

    events = two_gaussians(2000)
    few_count = replace(events, weight=np.where(np.arange(2000) < 200, 1e6, 1.0))
    assert spread(few_count) == pytest.approx(spread(events.take(slice(200))), rel=0.3)
    assert spread(few_count) > 2 * spread(events)


def test_the_spread_of_a_regression_is_its_error():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (2, 600))
    truth = 1e9 + 50 * np.sin(2 * x[0])
    events = Events.of(x, target=truth + rng.normal(0, 10, 600))
    mean, spread = fit("bnn", events, "regression", **QUICK).predictor.predict(events.x)
    assert 0.5 < np.std((mean - truth) / spread) < 1.6


def test_a_large_sample_is_thinned_with_a_note():
    (note,) = fit("bnn", noisy_curve(1000), "regression", max_events=200, **QUICK).findings.notes
    assert "200 of the 800 training events" in note


def test_each_target_gets_its_spread(tmp_path):
    columns = gaussians(600, 0, seed=1)
    job = {
        "task": "regression",
        "target": ["big := 1000 * (a + c)", "small := b + c / 2"],
        "samples": {"all": {"files": write_tree(tmp_path / "all.root", columns)}},
        "variables": ["a", "b"],
        "methods": {"bnn": QUICK},
    }
    mvatool.train(job, output=tmp_path / "results", plots=False)
    scores = mvatool.load(tmp_path / "results/weights/bnn.weights.npz").predict(columns)
    assert np.std(scores["bnn_big"] - 1000 * columns["a"]) < 250
    assert np.std(scores["bnn_small"] - columns["b"]) < 0.15
    assert 30 < scores["bnn_big_std"].mean() < 300
    assert 0.01 < scores["bnn_small_std"].mean() < 0.15
