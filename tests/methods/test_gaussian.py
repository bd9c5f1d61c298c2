"""Fisher, QDA and polynomials against scikit-learn."""

import numpy as np
import pytest
from scipy.stats import multivariate_t
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import PolynomialFeatures

from mvatool.compose.registry import method_of
from mvatool.events import Events
from mvatool.methods.base import Context
from mvatool.methods.gaussian import class_moments
from mvatool.methods.qda import Shapes
from mvatool.model.combinations import Chain
from tests.toys import fit, signed_auc

CONTEXT = Context("classification", ())


@pytest.fixture(scope="module")
def classes():
    rng = np.random.default_rng(3)
    x = [rng.normal(size=(4, 4)) @ rng.normal(shift, 1, (4, 3000)) for shift in (0.5, 0)]
    return Events.of(np.hstack(x) * [[1e4], [1], [1e-4], [1]], np.repeat([0, 1], 3000))


@pytest.mark.parametrize(
    ("kind", "options", "peer"),
    [
        ("fisher", {}, LinearDiscriminantAnalysis),
        ("hmatrix", {"shrinkage": 1e-12}, QuadraticDiscriminantAnalysis),
    ],
)
def test_the_log_odds_before_calibration(classes, kind, options, peer):
    uncalibrated = Chain.of(*fit(kind, classes, **options).predictor.steps[:-1])
    x = (classes.x / classes.x.std(axis=1, keepdims=True, dtype=float)).T
    expected = peer().fit(x, classes.label == 0).decision_function(x)
    np.testing.assert_allclose(uncalibrated.predict(classes.x)[0], expected, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(("kind", "options"), [("fisher", {}), ("qda", {"tails": "gaussian"})])
def test_an_integer_weight_is_a_repeated_event(classes, kind, options):
    repeats, method = np.random.default_rng(0).integers(1, 4, len(classes)), method_of(kind)
    repeated = Events.of(np.repeat(classes.x, repeats, axis=1), np.repeat(classes.label, repeats))
    first, second = (
        method.fit(each, each, method.options(**options), CONTEXT).predictor
        for each in (repeated, Events.of(classes.x, classes.label, repeats))
    )
    np.testing.assert_allclose(
        first.predict(classes.x), second.predict(classes.x), rtol=1e-5, atol=1e-5
    )


def test_gaussian_classes_stay_gaussian(classes):
    assert fit("qda", classes).findings.numbers == {"tails": "gaussian", "shrinkage": 1e-3}


def test_heavy_tails_are_found():
    shapes = [multivariate_t(np.full(4, s / 2), (1 + s) * np.eye(4), df=2, seed=s) for s in (1, 0)]
    events, test = (
        Events.of(np.vstack([shape.rvs(4000) for shape in shapes]).T, np.repeat([0, 1], 4000))
        for _ in range(2)
    )
    limit = signed_auc(shapes[0].logpdf(test.x.T) - shapes[1].logpdf(test.x.T), test.label)
    own, gaussian = (
        signed_auc(fit("qda", events, **options).predictor.predict(test.x)[0], test.label)
        for options in ({}, {"tails": "gaussian"})
    )
    assert own > limit - 0.01
    assert own > gaussian + 0.02


def test_students_log_odds_are_scipys(classes):
    events = classes.with_x(classes.x[1::2])
    predictor = Shapes(class_moments(events, 2), 1e-12, tails=3).predictor(CONTEXT)
    signal, background = (
        multivariate_t(x.mean(axis=1), np.cov(x, bias=True), df=3).logpdf(events.x.T)
        for x in (events.x[:, events.label == k].astype(float) for k in (0, 1))
    )
    np.testing.assert_allclose(predictor.predict(events.x)[0], signal - background, atol=1e-7)


def test_a_polynomial_is_the_least_squares_one():
    rng = np.random.default_rng(1)
    x = rng.normal(3, 1, (2, 500)).astype(np.float32).astype(float)
    y = np.sin(x[0]) * x[1] + rng.normal(0, 0.1, 500)
    terms = PolynomialFeatures(4).fit_transform(x.T - 3)
    fitted = fit("polynomial", Events.of(x, target=y), "regression", degree=4)
    expected = LinearRegression().fit(terms, y).predict(terms)
    np.testing.assert_allclose(fitted.predictor.predict(x)[0], expected, atol=1e-8)
