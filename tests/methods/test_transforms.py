"""The transforms of the variables, against SciPy and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, stats
from sklearn.decomposition import PCA

import mvatool
from mvatool.compose.preprocess import fit_preprocessing
from mvatool.compose.recipe import Recipe
from mvatool.events import Events
from mvatool.formula import Variable
from mvatool.methods.base import Context
from mvatool.methods.transforms import TRANSFORMS
from mvatool.model.combinations import Chain
from tests.toys import exact_d, gaussians, two_class_job


@pytest.fixture(scope="module")
def events():
    a, b, c = np.random.default_rng(0).standard_normal((3, 20_000))
    return Events.of(np.array([np.exp(a), 500 + 30 * (a + b), c - b / 2]))


def transformed(name, events):
    return TRANSFORMS[name](events).predict(events.x)


def test_normalise_spans_minus_one_to_one(events):
    x = transformed("normalise", events)
    np.testing.assert_allclose([x.min(axis=1), x.max(axis=1)], [[-1] * 3, [1] * 3])


def test_standardise_gives_z_scores(events):
    expected = stats.zscore(events.x.astype(float), axis=1)
    np.testing.assert_allclose(transformed("standardise", events), expected, atol=1e-9)


def test_decorrelate_is_the_symmetric_whitening(events):
    scores = stats.zscore(events.x.astype(float), axis=1)
    expected = np.linalg.solve(linalg.sqrtm(np.corrcoef(scores)), scores)
    np.testing.assert_allclose(transformed("decorrelate", events), expected, atol=1e-8)


def test_pca_agrees_with_scikit_learn(events):
    expected = PCA(svd_solver="full").fit_transform(events.x.T.astype(float)).T
    np.testing.assert_allclose(abs(transformed("pca", events)), abs(expected), atol=1e-7)


@pytest.mark.parametrize(("name", "shape"), [("uniform", "uniform"), ("gauss", "norm")])
def test_the_quantile_maps_give_their_shape(name, shape, events):
    for before, after in zip(events.x, transformed(name, events), strict=True):
        assert stats.kstest(after, shape).statistic < 0.003
        assert np.all(np.diff(after[np.argsort(before)]) >= 0)


def test_a_spike_lies_amid_its_own_range():
    x = np.append(np.zeros(6000), np.random.default_rng(0).exponential(1, 4000))
    mapped = transformed("uniform", Events.of(x[None]))[0]
    np.testing.assert_allclose(mapped[:6000], 0.3)
    assert stats.kstest(mapped[6000:], stats.uniform(0.6, 0.4).cdf).statistic < 0.01


@pytest.mark.parametrize("name", TRANSFORMS)
def test_integer_weights_act_like_repeated_events(name, events):
    copies = 1 + 2 * (events.x[0] > 1)
    weighted = TRANSFORMS[name](replace(events, weight=copies.astype(float))).predict(events.x)
    repeated = TRANSFORMS[name](events.take(np.repeat(events.rows, copies))).predict(events.x)
    assert np.quantile(abs(weighted - repeated), 0.95) < 0.01


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("kind", ["bdt", "fisher", "knn"])
def test_idle_and_missing_variables_do_no_harm(kind, name, events):
    x = np.vstack([events.x, events.x[:1], np.full((2, len(events)), [[7], [np.nan]])])[:, :2000]
    x[1, ::9] = np.nan
    odd, recipe = Events.of(x), Recipe.of(kind, transform=[name, "standardise"])
    variables = tuple(Variable(f"x{k}", f"x{k}") for k in range(len(x)))
    steps, seen, _, context = fit_preprocessing(
        recipe, odd, odd, Context("classification", variables)
    )
    np.testing.assert_array_equal(seen.x, Chain.of(*steps).predict(odd.x).astype(np.float32))
    assert Chain.of(*steps).outputs(len(x)) == len(context.variables)
    if kind == "bdt" and name not in ("decorrelate", "pca"):
        np.testing.assert_array_equal(np.isnan(seen.x), np.isnan(x))
    else:
        assert np.isfinite(seen.x).all()
    if name in ("decorrelate", "pca"):  # Rounding has not been blown up into a variable.
        assert np.linalg.matrix_rank(np.cov(seen.x), 1e-6) == 3 + len(steps[0].flagged)


def test_a_chain_travels_in_the_weight_file(tmp_path):
    """Fisher's discriminant is exact again once `gauss` has undone an exponential."""
    methods = {"plain": {"type": "fisher"}, "fisher": {"transform": ["gauss", "decorrelate"]}}
    job = two_class_job(tmp_path, gaussians(4000, 1, 1), gaussians(4000, 0, 2), methods)
    mvatool.train(job | {"variables": ["exp(2 * a)", "exp(2 * b)"]}, plots=False)
    fresh = gaussians(2000, 0.5, 3)
    errors = {
        name: np.std(mvatool.load(path).predict(fresh)[name] - exact_d(fresh))
        for name in methods
        for path in [tmp_path / "results" / "weights" / f"{name}.weights.npz"]
    }
    assert errors["fisher"] < 0.02 < errors["plain"]
