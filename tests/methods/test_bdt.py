"""Boosting, against scikit-learn, plain loops and known answers."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn.ensemble import (
    AdaBoostClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from mvatool.compose.recipe import Recipe
from mvatool.errors import UserError
from mvatool.events import Events
from mvatool.methods.trees.losses import SoftmaxLoss
from tests.methods.tree_toys import fit_directly, lattice, shifted
from tests.toys import fit

# No randomness and no penalty, as in the references.
PLAIN = {"column_sample": 1, "cuts": 255, "l2": 0, "min_leaf": 0, "refit": False, "depth": 3}
REFERENCE = {"max_depth": 3, "min_samples_leaf": 1, "early_stopping": False, "max_iter": 15}


@pytest.fixture
def one_thread():
    """On a busy machine scikit-learn's threads spend seconds waiting for each other."""
    with threadpool_limits(1):
        yield


def test_it_agrees_with_scikit_learn(one_thread):
    events = lattice()
    ours = fit_directly("bdt", events, trees=15, **PLAIN).predictor.predict(events.x)[0]
    theirs = HistGradientBoostingClassifier(**REFERENCE).fit(events.x.T, events.label == 0)
    np.testing.assert_allclose(ours, theirs.decision_function(events.x.T), atol=1e-3)


def test_regression_agrees_with_scikit_learn(one_thread):
    events = lattice("regression")
    ours = fit_directly("bdt", events, "regression", trees=15, **PLAIN).predictor.predict(events.x)
    theirs = HistGradientBoostingRegressor(**REFERENCE).fit(events.x.T, events.target[0])
    np.testing.assert_allclose(ours[0], theirs.predict(events.x.T), atol=1e-3)


def test_a_quantile_tree_cuts_on_the_signs_and_moves_to_its_leaves_medians():
    events, options = lattice("regression"), {"loss": "quantile", "trees": 1, "learning_rate": 1}
    plain, target = PLAIN | {"depth": 2}, events.target[0]
    ours = fit_directly("bdt", events, "regression", **options, **plain).predictor.predict(events.x)
    tree = DecisionTreeClassifier(max_depth=2).fit(events.x.T, target > np.median(target))
    leaf = tree.apply(events.x.T)
    for own in (leaf == number for number in np.unique(leaf)):
        assert np.ptp(ours[0, own]) == 0
        assert np.mean(target[own] < ours[0, own]) == pytest.approx(0.5, abs=0.01)


def test_adaboost_agrees_with_scikit_learn():
    events, options = lattice(), {"boost": "adaboost", "trees": 12, "learning_rate": 0.5}
    ours = fit_directly("bdt", events, **options, **PLAIN).predictor.predict(events.x)[0]
    theirs = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=3), n_estimators=12, learning_rate=0.5, random_state=0
    ).fit(events.x.T, events.label == 0)
    votes = [2 * tree.predict(events.x.T) - 1 for tree in theirs.estimators_]
    np.testing.assert_allclose(ours, theirs.estimator_weights_ @ votes, atol=1e-3)


def test_real_adaboost_agrees_with_a_plain_loop():
    events, options = lattice(), {"boost": "real_adaboost", "trees": 8, "learning_rate": 0.2}
    plain = PLAIN | {"depth": 2}
    ours = fit_directly("bdt", events, **options, **plain).predictor.predict(events.x)[0]
    sign, log_odds = 1 - 2 * events.label, np.zeros(len(events))
    for _ in range(8):
        tree = DecisionTreeClassifier(max_depth=2, random_state=0)
        shares = tree.fit(events.x.T, sign, np.exp(-sign * log_odds / 2)).predict_proba(events.x.T)
        log_odds += 0.2 * np.log(shares[:, 1] / shares[:, 0])
    np.testing.assert_allclose(ours, log_odds, atol=1e-3)


def test_softmax_derivatives_are_the_closed_form():
    rng = np.random.default_rng(0)
    events = Events.of(np.zeros((1, 99)), np.arange(99) % 3, rng.uniform(1, 2, 99))
    logits = rng.normal(100, 3, (3, 99)).astype(np.float32)
    gradient, hessian = np.zeros((2, 3, 90), np.float32)
    for rows in (slice(0, 41), slice(41, 90)):
        SoftmaxLoss(events).gradients(logits, gradient, hessian, rows)
    p, weight = softmax(logits, axis=0), events.weight
    np.testing.assert_allclose(
        gradient, (weight * (p - np.eye(3)[:, events.label]))[:, :90], 0, 1e-5
    )
    np.testing.assert_allclose(hessian, (1.5 * weight * p * (1 - p))[:, :90], atol=1e-5)


@pytest.mark.parametrize("boost", ["gradient", "adaboost", "real_adaboost"])
def test_trees_is_exact_and_the_scale_is_right(boost):
    events = shifted(6000)
    assert fit("bdt", events, boost=boost, trees=37).findings.numbers["trees"] == 37
    score = expit(fit("bdt", events, boost=boost).predictor.predict(events.x)[0])
    assert np.std(score - expit(events.x[0] - 0.5)) < 0.05


def test_without_refit_the_validation_events_stay_unseen():
    events = shifted(2000)
    train, validation = events.take(slice(1500)), events.take(slice(1500, None))
    result = fit_directly("bdt", train, validation=validation, refit=False)
    np.testing.assert_array_equal(result.predictor.predict(validation.x), result.held_out)


@pytest.mark.parametrize("label", [0, 1])
def test_missing_values_go_where_they_belong(label):
    events = shifted(4000)
    x = events.x.copy()
    x[0, (events.label == label) & (np.arange(4000) % 5 == 0)] = np.nan
    log_odds = fit("bdt", events.with_x(x)).predictor.predict(np.array([[np.nan], [0], [0]]))
    assert log_odds[0, 0] * (1 - 2 * label) > 2


def test_row_sampling_shows_each_tree_that_share():
    """With every event in a leaf of its own, those that a tree saw get their own target."""
    x, target = np.arange(200.0)[None], np.arange(200.0) ** 1.1
    options = PLAIN | {"depth": 20, "trees": 1, "learning_rate": 1, "row_sample": 0.3}
    forest = fit_directly("bdt", Events.of(x, target=target), "regression", **options).predictor
    assert np.mean(np.abs(forest.predict(x)[0] - target) < 0.05) == pytest.approx(0.3, abs=0.08)


def test_column_sampling_hides_the_best_variable_that_often():
    options = PLAIN | {"depth": 1, "trees": 300, "learning_rate": 1e-4, "column_sample": 1 / 3}
    forest = fit_directly("bdt", shifted(1000), **options).predictor
    assert np.mean(forest.variable[forest.root] == 0) == pytest.approx(1 / 3, abs=0.08)


def test_integer_weights_act_like_repeated_events():
    events = lattice()
    copies = np.random.default_rng(1).integers(1, 4, len(events))
    weighted = Events.of(events.x, events.label, copies)
    repeated = events.take(np.arange(len(events)).repeat(copies))
    scores = [
        fit_directly("bdt", each, trees=10, **PLAIN | {"l2": 5}).predictor.predict(events.x)
        for each in (weighted, repeated)
    ]
    np.testing.assert_allclose(*scores, atol=1e-3)


def test_weights_that_span_decades_shape_the_score():
    """The classes have the same events, and differ only by weights."""
    rng = np.random.default_rng(2)
    x, label = rng.uniform(-2, 2, (1, 60_000)), np.arange(60_000) % 2
    weight = 10 ** rng.uniform(-6, 6, 60_000) * expit(x[0] * (1 - 2 * label))
    grid = np.linspace(-1.8, 1.8, 20)[None]
    score = expit(fit("bdt", Events.of(x, label, weight)).predictor.predict(grid))
    assert np.sqrt(np.mean((score - expit(grid)) ** 2)) < 0.05


@pytest.mark.parametrize("units", [(1, 1), (1e-42, 3e50)])
def test_each_target_has_its_own_units_and_its_own_stop(units):
    rng = np.random.default_rng(3)
    x, units = rng.uniform(-1, 1, (2, 3000)), np.array(units)[:, None]
    truth = np.array([1e4 + np.sin(3 * x[0]), x[1]])
    target = (truth + rng.normal(size=x.shape) * [[0.05], [2]]) * units
    result = fit("bdt", Events.of(x, target=target), "regression", learning_rate=0.1)
    error = np.sqrt(np.mean((result.predictor.predict(x) / units - truth) ** 2, axis=1))
    assert np.all(error < [0.025, 0.25])


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_a_quantile_follows_the_noise_and_covers_new_events(quantile):
    rng = np.random.default_rng(4)
    x = rng.uniform(0.2, 2, (3, 12_000))
    target = 5 * x[1] + x[0] * rng.normal(size=12_000)
    events = Events.of(x, target=target).take(slice(6000))
    options = {"loss": "quantile", "quantile": quantile, "learning_rate": 0.1}
    estimate = fit("bdt", events, "regression", **options).predictor.predict(x)[0, 6000:]
    assert np.mean(target[6000:] < estimate) == pytest.approx(quantile, abs=0.03)
    assert np.std(estimate - (5 * x[1] + x[0] * norm.ppf(quantile))[6000:]) < 0.35


def test_huber_resists_outliers_that_ruin_the_mean():
    rng = np.random.default_rng(5)
    x = rng.uniform(-1, 1, (2, 3000))
    events = Events.of(x, target=x[0] + rng.normal(0, 0.1, 3000) + 1e4 * (rng.random(3000) < 0.03))
    errors = [
        np.abs(fit("bdt", events, "regression", **options).predictor.predict(x) - x[0]).mean()
        for options in ({"loss": "huber", "learning_rate": 0.2}, {})
    ]
    assert errors[0] < 0.05
    assert errors[1] > 100


def test_a_density_is_normalised_and_right():
    x = np.random.default_rng(6).normal(3, 2, (1, 5000))
    grid = np.linspace(0, 6, 13)[None]
    density = np.exp(fit("bdt", Events.of(x), "density").predictor.predict(grid))
    np.testing.assert_allclose(density, norm.pdf(grid, 3, 2), atol=0.03)


@pytest.mark.parametrize(
    ("options", "task", "message"),
    [
        ({"boost": "adaboost"}, "multiclass", "two classes"),
        ({"loss": "huber"}, "classification", "for regression"),
        ({"flat": {"in": "m"}}, "regression", "two classes"),
        ({"quantile": 0.9}, "regression", "needs `loss: quantile`"),
        ({"flat": {"in": "m"}, "boost": "adaboost"}, "classification", "needs `boost: gradient`"),
    ],
)
def test_options_that_would_do_nothing_are_refused(options, task, message):
    with pytest.raises((UserError, ValueError), match=message):
        Recipe.of("bdt", **options).check_task(task)


def test_a_long_fit_hurries_to_the_same_error_with_fewer_trees():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (3, 12_000))
    exact = x[0] * x[1] + np.sin(3 * x[2])
    events = Events.of(x[:, :4000], target=rng.normal(exact[:4000], 0.03))
    hurried = fit("bdt", events, "regression", depth=3)
    rate = hurried.findings.numbers["learning_rate"]
    steady = fit("bdt", events, "regression", depth=3, learning_rate=rate)
    errors = [
        np.std((f.predictor.predict(x.astype("f4")) - exact)[0, 4000:]) for f in (hurried, steady)
    ]
    assert hurried.findings.numbers["trees"] < steady.findings.numbers["trees"]
    assert errors[0] < 1.1 * errors[1]
