"""One tree, against scikit-learn's."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mvatool.events import Events
from tests.methods.tree_toys import fit_directly, lattice
from tests.toys import fit


@pytest.mark.parametrize("prune", [0, 3, 20])
def test_a_pruned_regression_tree_agrees_with_scikit_learn(prune):
    events = lattice("regression")
    ours = fit_directly("tree", events, "regression", prune=prune, min_leaf=10).predictor
    # The price is in units of the target's median distance from its median, squared.
    target = events.target[0]
    alpha = prune * np.median(np.abs(target - np.median(target))) ** 2 / len(events)
    theirs = DecisionTreeRegressor(min_samples_leaf=10, ccp_alpha=alpha).fit(events.x.T, target)
    np.testing.assert_allclose(ours.predict(events.x)[0], theirs.predict(events.x.T), atol=1e-3)


def test_a_classification_tree_is_that_of_the_gini_index():
    events = lattice()
    ours = fit_directly("tree", events, prune=1.5, min_leaf=20).predictor.predict(events.x)[0]
    theirs = DecisionTreeClassifier(min_samples_leaf=20, ccp_alpha=2 * 1.5 / len(events))
    leaf = theirs.fit(events.x.T, events.label).apply(events.x.T)
    signal, total = np.bincount(leaf, events.label == 0), np.bincount(leaf)
    np.testing.assert_allclose(expit(ours), ((signal + 0.5) / (total + 1))[leaf], atol=1e-4)


def test_pruning_finds_the_true_tree_and_the_listing_shows_it():
    rng = np.random.default_rng(1)
    x = rng.integers(4, size=(3, 8000)).astype(float)
    x[1, ::10] = np.nan
    d = np.where(x[0] <= 1, 0.2, np.where(x[1] <= 1, 0.65, 0.9))
    result = fit("tree", Events.of(x, rng.random(8000) > d))
    assert result.findings.numbers["leaves"] == 3
    lines = [line.split(": D = ") for line in result.findings.listing.splitlines()]
    assert [line[0] for line in lines] == [
        "all events",
        "|  x0 <= 1.5",
        "|  x0 > 1.5",
        "|  |  x1 <= 1.5",
        "|  |  (x1 > 1.5 || x1 is missing)",
    ]
    shown = [float(line[1].split()[0]) for line in lines if line[1:]]
    np.testing.assert_allclose(shown, [0.2, 0.65, 0.9], atol=0.03)


def test_several_targets_are_listed_in_their_own_units():
    x = np.arange(200.0)[None] % 2
    events = Events.of(x, target=np.vstack([100 + 50 * x, -3 * x + 1]))
    listing = fit("tree", events, "regression").findings.listing
    means = [line.split("mean = ")[1].split()[0] for line in listing.splitlines() if ":" in line]
    np.testing.assert_allclose(np.array(means, float), [100, 150, 1, -2], atol=1e-3)
