from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from mvatool.errors import UserError
from mvatool.events import Events
from mvatool.model.combinations import Chain
from mvatool.model.neighbours import Neighbours
from tests.methods.plain import blobs, plain_fit, squared_distances
from tests.toys import fit, signed_auc

TEXTBOOK = {"metric": "raw", "kernel": "flat"}


def votes(predictor, x):
    """Each class's votes, without the half event that it starts with."""
    return np.exp(predictor.predict(x)) - 0.5


@pytest.mark.parametrize(("variables", "k"), [(1, 1), (4, 20), (12, 150)])
def test_votes_are_scikit_learns(variables, k):
    events, x = blobs(5000, variables, classes=3), blobs(300, variables, seed=1).x
    ours = plain_fit("knn", events, "multiclass", k=k, **TEXTBOOK).predictor
    theirs = KNeighborsClassifier(k).fit(events.x.T, events.label).predict_proba(x.T)
    np.testing.assert_allclose(votes(ours, x) / k, theirs.T, atol=1e-9)


def test_regression_of_several_targets_is_scikit_learns():
    x, tested = blobs(2000).x, blobs(200, seed=1).x
    target = np.array([1e9 + x[0].astype(float) * x[1], 1e-9 * np.sin(x[2])])
    ours = plain_fit("knn", Events.of(x, target=target), "regression", k=7, **TEXTBOOK).predictor
    theirs = KNeighborsRegressor(7).fit(x.T, target.T).predict(tested.T).T
    assert np.all(np.abs(ours.predict(tested) - theirs).max(axis=1) < 1e-5 * target.std(axis=1))


def test_training_events_are_scored_without_themselves():
    events = blobs(1000, classes=3)
    ours = plain_fit("knn", events, "multiclass", k=5, **TEXTBOOK).predictor
    others = KNeighborsClassifier(5).fit(events.x.T, events.label).predict_proba(None)
    np.testing.assert_allclose(votes(ours, events.x) / 5, others.T, atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("knn", {"k": 1}),
        ("pders", {"volume": "fixed", "width": 0.05}),
        ("kde", {"bandwidth": 1e-3}),
    ],
)
def test_no_preprocessing_lets_an_event_find_itself(kind, options):
    x = np.random.default_rng(0).lognormal(size=(3, 2000))
    x[1, ::7] = np.nan
    noise = Events.of(x, np.arange(2000) % 2)
    predictor = fit(kind, noise, transform=["gauss", "pca"], **options).predictor
    assert abs(signed_auc(predictor.predict(noise.x)[0], noise.label) - 0.5) < 0.05


def test_a_row_that_serves_two_classes_is_left_out_of_both():
    x = blobs(500).x
    both = Events.of(np.repeat(x, 2, axis=1), np.tile([0, 1], 500), np.tile([3, 1, 1, 3], 250))
    both = replace(both, key=both.key // np.uint64(2))
    predictor = plain_fit("knn", both, k=1, **TEXTBOOK).predictor
    nearest = np.argsort(squared_distances(x, x), axis=1)[:, 1]
    np.testing.assert_array_equal(predictor.predict(x)[0] > 0, nearest % 2 == 0)


def test_all_the_events_at_a_discrete_value_vote_whatever_k_is():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=(1, 3000))
    events = Events.of(x, rng.binomial(2, (x[0] + 1) / 4))
    predictor = plain_fit("knn", events, "multiclass", k=5, metric="raw").predictor
    shares = [np.bincount(events.label[x[0] == value]) / (x == value).sum() for value in range(3)]
    found = softmax(predictor.predict(np.array([[0.0, 1, 2]])), axis=0)
    np.testing.assert_allclose(found.T, shares, atol=1e-3)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    size=st.sampled_from([1, 2, 63, 64, 65, 700, 4200]),
    variables=st.integers(1, 5),
    k=st.sampled_from([0, 1, 3, 100, 10_000]),
    box=st.booleans(),
    grid=st.sampled_from([1, 4, 64]),
)
def test_the_search_is_a_plain_loop_for_any_order_and_any_ties(size, variables, k, box, grid):
    rng = np.random.default_rng(size + k)
    points, x = (np.round(rng.normal(size=(variables, n)) * grid) / grid for n in (size, 37))
    values, count = rng.random((2, size), np.float32), rng.integers(1, 4, size, np.int32)
    stored = Chain(()), points.astype(np.float32), values, count, np.ones(2)
    found = Neighbours(*stored, False, k, 1.0, box, 0.5).predict(x)
    for event, sums in zip(x.T, np.exp(found.T) - 1, strict=True):
        squares = np.square(points - event[:, None])
        distance = squares.max(axis=0) if box else squares.sum(axis=0)
        others = count - (distance == 0)
        reach = np.sort(np.repeat(distance, others))[:k].max(initial=0) if k else 1
        share = (distance <= reach) * (1 - 0.5 * distance / (reach or 1)) * others / count
        np.testing.assert_allclose(sums, values @ share, rtol=1e-6, atol=1e-9)


def test_heavy_events_are_not_merged_and_so_do_not_vote_for_themselves():
    x = np.random.default_rng(0).normal(size=(2, 10_100))
    noise = Events.of(x, np.arange(10_100) >= 100)
    score = fit("knn", noise, k=200, max_events=1000, metric="raw").predictor.predict(noise.x)[0]
    assert signed_auc(score, noise.label) < 0.6


def test_merged_cells_are_announced_and_lose_little():
    events, test = blobs(20_000), blobs(5000, seed=1)
    merged = fit("knn", events, max_events=500)
    assert "merged into 500 cells of 40" in merged.findings.notes[0]
    limit = signed_auc(test.x[0], test.label)
    assert signed_auc(merged.predictor.predict(test.x)[0], test.label) > limit - 0.005


@pytest.mark.parametrize(
    "damage",
    [
        {"k": -1},
        {"radius": np.inf},
        {"count": np.ones(3, np.int32)},
        {"count": np.full(100, 2**30, np.int32)},
        {"points": np.full((3, 100), np.nan, np.float32)},
        {"points": np.zeros((2, 100), np.float32)},
        {"values": np.ones((3, 99), np.float32)},
        {"prior": np.zeros(3)},
    ],
)
def test_a_damaged_predictor_is_refused(damage):
    predictor = plain_fit("knn", blobs(100, classes=3), "multiclass", **TEXTBOOK).predictor
    with pytest.raises(UserError, match="inconsistent"):
        replace(predictor, **damage).outputs(3)
