"""The search for cuts, against brute force and known optima."""

from itertools import product

import numpy as np
import pytest

import mvatool
from mvatool.errors import UserError
from mvatool.events import Events
from mvatool.methods.boxes.search import grid, grid_size
from mvatool.methods.boxes.space import CutSpace
from mvatool.model.boxes import Boxes
from tests.toys import fit, gaussians, two_class_job


def signal_where(inside, count=4000, variables=4, seed=0):
    """Background fills the unit cube, and signal the part of it that is `inside`."""
    x = np.random.default_rng(seed).random((variables, 20 * count))
    signal = x[:, count:][:, inside(x[:, count:])][:, :count]
    return Events.of(np.hstack([signal, x[:, :count]]), np.repeat([0, 1], [signal.shape[1], count]))


def passing(space, selection, x):
    low, high = space.boxes(selection[None])
    return Boxes(low[0], high[0], np.ones(len(selection)), 0.0).predict(x)[0] > 0


def efficiencies(passed, events):
    return [np.average(passed, weights=events.weight * (events.label == k)) for k in (0, 1)]


@pytest.mark.parametrize(("search", "slack"), [("genetic", 0.01), ("random", 0.03), ("grid", 0.05)])
def test_it_finds_a_known_box(search, slack):
    events = signal_where(lambda x: (x[0] > 0.2) & (x[0] < 0.6) & (x[1] > 0.7), variables=2)
    boxes = fit("cuts", events, search=search, points=1).predictor
    np.testing.assert_allclose(boxes.low[0].clip(0, 1), [0.2, 0.7], atol=slack)
    np.testing.assert_allclose(boxes.high[0].clip(0, 1), [0.6, 1], atol=slack)


def test_useless_variables_get_no_cut():
    events = signal_where(lambda x: (x[3] > 0.5) & (x[11] < 0.4), variables=20)
    boxes = fit("cuts", events, points=1).predictor
    assert np.flatnonzero(np.isfinite(boxes.low) | np.isfinite(boxes.high)).tolist() == [3, 11]


@pytest.mark.parametrize("search", ["genetic", "random", "grid"])
def test_one_sided_cuts_find_their_direction(search):
    events = signal_where(lambda x: (x[0] > 0.5) & (x[1] < 0.3), variables=2)
    boxes = fit("cuts", events, search=search, shape="one-sided").predictor
    assert np.isinf([boxes.high[:, 0], boxes.low[:, 1]]).all()
    assert np.min(abs(boxes.low[:, 0] - 0.5) + abs(boxes.high[:, 1] - 0.3)) < 0.02


def test_a_staircase_follows_a_corner_that_no_box_can():
    def inside(x):
        return ((x[0] > 0.8) & (x[1] > 0.2)) | ((x[0] > 0.2) & (x[1] > 0.8))

    boxes = fit("cuts", signal_where(inside), shape="staircase", steps=2, points=1).predictor
    x = np.random.default_rng(5).random((4, 5000))
    assert np.mean((boxes.predict(x)[0] > boxes.outside) != inside(x)) < 0.015


@pytest.mark.parametrize("decades", [0, 12])
def test_bit_counts_are_the_efficiencies(decades):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(3, 5001))
    x[1, ::9], x[2] = np.nan, x[2].round()
    events = Events.of(x, rng.integers(2, size=5001), 10 ** rng.uniform(0, decades, 5001))
    space = CutSpace(events.balanced(), 30, two_sided=True, threads=1)
    selections = rng.integers(space.tightest // 2 + 1, size=(50, 2, 6)) * rng.integers(2, size=6)
    expected = [efficiencies(passing(space, each, events.x), events) for each in selections]
    found = space.efficiencies(selections).T
    np.testing.assert_allclose(found, expected, atol=0.008 if decades else 1e-6)


def test_the_grid_is_every_range_once():
    space = CutSpace(signal_where(lambda x: x[0] > 0.3, 500, 2), 5, two_sided=True, threads=1)
    ranges = [(low, high) for low, high in product(range(5), repeat=2) if low + high < 5]
    tried = sorted(map(tuple, np.concatenate(list(grid(space, 1)))[:, 0].tolist()))
    assert tried == [a + b for a, b in product(ranges, repeat=2)]
    assert len(tried) == grid_size(5, 2, True, 1)


def test_a_hopeless_grid_is_refused_with_its_size(tmp_path):
    options = {"search": "grid", "bins": 100}
    job = two_class_job(tmp_path, gaussians(50, 1, 1), gaussians(50, 0, 2), {"cuts": options})
    with pytest.raises(UserError, match=r"1\.29e\+11 points"):
        mvatool.train(job, plots=False)


@pytest.mark.parametrize("shape", ["two-sided", "one-sided", "staircase"])
def test_working_points_are_nested_and_named_by_the_score(shape):
    rng = np.random.default_rng(3)
    label = np.arange(4000) % 2
    events = Events.of(rng.normal(1 - label, 1 + label / 2, (3, 4000)), label)
    result = fit("cuts", events, shape=shape)
    boxes, points = result.predictor, result.findings.working_points
    score, before = boxes.predict(events.x)[0], np.ones(4000, bool)
    assert len(points.cuts) == len(points.log_odds) > 15
    for level in points.log_odds:
        own = boxes.value == level
        passed = Boxes(boxes.low[own], boxes.high[own], boxes.value[own], -99.0).predict(events.x)
        np.testing.assert_array_equal(passed[0] > -99, score >= level)
        assert np.all(before | (passed[0] == -99))
        before = passed[0] > -99
    assert points.tried.shape[1] > 1000


def test_noise_is_not_scored_as_separation():
    events = Events.of(np.random.default_rng(4).normal(size=(30, 4000)), np.arange(4000) % 2)
    assert fit("cuts", events).predictor.predict(events.x).std() < 0.15


def test_transformed_variables_give_no_cut_strings():
    findings = fit("cuts", signal_where(lambda x: x[0] > x[1]), transform="decorrelate").findings
    assert findings.working_points is None
    assert "transformed" in findings.notes[0]


def test_boxes_refuse_arrays_that_do_not_fit():
    bounds = np.zeros((2, 3), np.float32)
    with pytest.raises(UserError, match="low"):
        Boxes(bounds, bounds, np.arange(2.0), -1.0).outputs(2)
    with pytest.raises(UserError, match="unordered"):
        Boxes(bounds, bounds, -np.arange(2.0), -5.0).outputs(3)
