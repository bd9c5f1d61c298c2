import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

from mvatool.evaluation.cut import choose_cuts
from mvatool.evaluation.estimates import Truth
from mvatool.evaluation.roc import Roc
from mvatool.evaluation.settings import Significance
from mvatool.evaluation.significance import asimov
from mvatool.events import effective_count

YIELDS = np.array([30.0, 1000.0])


def half(count, seed, shift=2.0, lowest_weight=0.5):
    """The exact D(x) of two unit Gaussians, and weights that add up to the yields."""
    rng = np.random.default_rng(seed)
    label, weight = np.arange(count) % 2, rng.uniform(lowest_weight, 1.5, count)
    score = expit(shift * (rng.normal(shift * (1 - label)) - shift / 2))
    return score, Truth(label, Truth(label, weight).share * YIELDS[label])


def choose(first, second, is_probability=True, **settings):
    halves = Roc.of(*first), Roc.of(*second)
    return choose_cuts(*halves, Significance(**settings), is_probability=is_probability)


def test_each_figure_finds_its_known_optimum():
    choice = choose(half(200_000, 0), half(200_000, 1), background_error=0.1, punzi_sigmas=5)
    x = np.linspace(-3, 4, 2000)
    s, b = YIELDS[0] * norm.sf(x - 2), YIELDS[1] * norm.sf(x)
    exact = {
        "asimov": asimov(s, b, 0.1),
        "s_over_sqrt_b": s / np.sqrt(b),
        "s_over_sqrt_s_plus_b": s / np.sqrt(s + b),
        "punzi": s / YIELDS[0] / (2.5 + np.sqrt(b)),
    }
    for metric, curve in exact.items():
        position = choice.best[metric]
        cut = logit(choice.scan.cuts[position]) / 2 + 1
        true, error = np.interp(cut, x, curve), choice.scan.errors[metric][position]
        assert true > 0.97 * curve.max()
        assert abs(choice.scan.figures[metric][position] - true) < 3 * error


@pytest.mark.parametrize("is_probability", [True, False])
def test_the_least_cost_is_at_the_lectures_threshold(is_probability):
    costs = {"signal_cost": 2, "background_cost": 3, "prior": 0.5}
    choice = choose(half(100_000, 0), half(100_000, 1), is_probability, **costs)
    cut = choice.scan.cuts[choice.best["cost"]]
    assert cut == pytest.approx(0.75, abs=1e-9 if is_probability else 0.06)


def test_the_yields_are_those_of_the_quoted_events_at_the_printed_cuts():
    score, truth = quoted = half(3000, 1, lowest_weight=-0.5)
    scan = choose(half(3000, 0), quoted).scan
    for position, cut in enumerate(scan.cuts):
        weight = truth.weight * (score >= float(str(cut)))
        np.testing.assert_allclose(scan.yields[:, position], np.bincount(truth.label, weight))
    np.testing.assert_allclose(scan.yields[:, 0], YIELDS)
    assert np.median([len(str(cut)) for cut in scan.cuts]) <= 6


def test_the_quoted_figure_is_not_inflated_by_the_choice():
    """Where the score knows nothing, no cut beats keeping all, though the best one seems to."""
    gains, apparent = [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        first, second = ((rng.random(400), half(400, seed)[1]) for _ in range(2))
        for found, choice in ((gains, choose(first, second)), (apparent, choose(first, first))):
            figures = choice.scan.figures["asimov"]
            found.append(figures[choice.best["asimov"]] / figures[0])
    assert np.mean(gains) < 1 < np.mean(apparent)


@pytest.mark.parametrize("seed", range(10))
def test_no_cut_rests_on_a_handful_of_background_events(seed):
    halves = [half(600, 2 * seed + k, shift=4, lowest_weight=-0.7) for k in range(2)]
    choice = choose(*halves)
    for position in choice.best.values():
        for score, truth in halves:
            left = truth.weight[(score >= choice.scan.cuts[position]) & ~truth.is_signal]
            assert left.sum() > 0
            assert effective_count(left) >= 10


def test_too_little_background_gives_no_cut():
    assert choose(half(16, 0), half(16, 1)) is None
