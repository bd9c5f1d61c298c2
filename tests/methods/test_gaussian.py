"""Fisher, QDA and polynomials against scikit-learn."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import PolynomialFeatures

from mvatool.events import Events
from mvatool.model.combinations import Chain
from tests.toys import fit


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


@pytest.mark.parametrize("kind", ["fisher", "qda"])
def test_an_integer_weight_is_a_repeated_event(classes, kind):
    repeats = np.random.default_rng(0).integers(1, 4, len(classes))
    repeated = Events.of(np.repeat(classes.x, repeats, axis=1), np.repeat(classes.label, repeats))
    weighted = Events.of(classes.x, classes.label, repeats)
    first, second = (Chain.of(*fit(kind, e).predictor.steps[:-1]) for e in (repeated, weighted))
    np.testing.assert_allclose(
        first.predict(classes.x), second.predict(classes.x), rtol=1e-5, atol=1e-5
    )


def test_a_polynomial_is_the_least_squares_one():
    rng = np.random.default_rng(1)
    x = rng.normal(3, 1, (2, 500)).astype(np.float32).astype(float)
    y = np.sin(x[0]) * x[1] + rng.normal(0, 0.1, 500)
    terms = PolynomialFeatures(4).fit_transform(x.T - 3)
    fitted = fit("polynomial", Events.of(x, target=y), "regression", degree=4)
    expected = LinearRegression().fit(terms, y).predict(terms)
    np.testing.assert_allclose(fitted.predictor.predict(x)[0], expected, atol=1e-8)
