import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from mvatool.events import Events
from mvatool.kernels.grow_space import Rules
from mvatool.methods.trees import grower
from mvatool.methods.trees.grower import Grower, choose_edges


def grown(events, fitted, rules, target, threads=1):
    """The tree's prediction for every event, from the leaves and from the forest."""
    weight = events.weight[:fitted].astype(np.float32)
    with Grower(events, fitted, rules, 255, threads) as one:
        tree = one.grow(-weight * target[:fitted].astype(np.float32), weight, seed=5)
    value = -tree["gradient"] / tree["hessian"]
    forest = one.forest([tree], [value], np.zeros(1), np.zeros(1))
    np.testing.assert_allclose(forest.predict(events.x)[0], value[one.leaf], rtol=1e-6)
    return value[one.leaf]


@pytest.mark.parametrize("seed", range(3))
def test_it_grows_scikit_learns_tree(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(40, size=(5, 3000)).astype(np.float32)
    target = np.sin(x[0] / 5) + x[1] * x[2] / 500 + rng.normal(0, 0.3, 3000)
    x[0, target > 2] = x[1, ::9] = np.nan
    events = Events.of(x, weight=rng.lognormal(size=3000))
    peer = DecisionTreeRegressor(max_depth=4, min_weight_fraction_leaf=0.02, random_state=0)
    expected = peer.fit(x.T, target, events.weight).predict(x.T)
    found = grown(events, 3000, Rules(4, 0.02, 0.0, 0.0, 1.0, 5, 255), target)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_any_number_of_threads_grows_the_same_tree():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((13, grower.VALUES_PER_THREAD // 3), np.float32)
    events, target = Events.of(x), x[0] * x[1] + x[5]
    rules = Rules(7, 1e-4, 0.0, 0.0, 0.7, 6, 30)
    one, three = (grown(events, len(events) - 999, rules, target, threads) for threads in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_weights_far_below_one_fixed_point_unit_still_add_up():
    weight = np.append(1.0, np.full(200_000, 1e-10))
    events, target = Events.of((weight < 1)[None], weight=weight), np.where(weight < 1, 0.5, -1)
    found = grown(events, len(events), Rules(1, 0.0, 0.0, 0.0, 1.0, 1, 255), target)
    assert found[-1] == pytest.approx(0.5, abs=0.02)


def test_a_spike_has_a_bin_of_its_own():
    sample = np.append(np.random.default_rng(0).normal(size=5000), np.zeros(5000)).astype("f4")
    edges = choose_edges(sample, 50)
    bins = np.searchsorted(edges, sample)
    assert 45 <= len(edges) < 50
    assert np.all(sample[bins == bins[-1]] == 0)


@pytest.mark.parametrize("variables", [1, 2, 7, 8, 15])
def test_every_variable_is_searched_and_weightless_rows_count_for_nothing(variables):
    rng = np.random.default_rng(variables)
    x = rng.integers(40, size=(variables, 1000)).astype(np.float32)
    weight = rng.integers(2, size=1000).astype(float)
    rules = Rules(1, 0.0, 0.0, 0.0, 1.0, variables, 255)
    for variable in range(variables):
        step = np.where(x[variable] > 20, 1.0, -1.0)
        found = grown(Events.of(x, weight=weight), 1000, rules, np.where(weight, step, 99))
        np.testing.assert_allclose(found, step, atol=1e-4)
