"""Bagging and the random forest, against scikit-learn's."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import roc_auc_score

from mvatool.events import Events
from mvatool.methods.trees import forest
from tests.methods.tree_toys import fit_directly, lattice, shifted
from tests.toys import fit


@pytest.mark.parametrize("share", [1.0, 0.25])
def test_it_differs_from_scikit_learn_no_more_than_that_does_from_itself(share):
    events = lattice("regression", 600)
    options = {"trees": 100, "depth": 4, "min_leaf": 0, "cuts": 255, "shrink": 0}
    ours = fit_directly("forest", events, "regression", column_sample=share, **options).predictor
    first, second = (
        RandomForestRegressor(100, max_depth=4, max_features=share, random_state=seed)
        .fit(events.x.T, events.target[0])
        .predict(events.x.T)
        for seed in (1, 2)
    )
    assert np.std(ours.predict(events.x)[0] - (first + second) / 2) < 1.5 * np.std(first - second)


def test_out_of_bag_scores_know_nothing_of_their_event_or_its_twin():
    """The labels are noise, and each event has a second row with the same key."""
    rng = np.random.default_rng(0)
    single = Events.of(rng.normal(size=(5, 1000)), rng.integers(2, size=1000))
    result = fit_directly("forest", single, validation=replace(single), shrink=0, trees=60)
    assert roc_auc_score(single.label == 0, result.predictor.predict(single.x)[0]) > 0.95
    assert roc_auc_score(single.label == 0, result.held_out[0]) == pytest.approx(0.5, abs=0.06)


def test_noisy_labels_get_more_shrinkage_than_a_clean_function():
    noisy = shifted(3000)
    clean = Events.of(noisy.x, target=np.sin(3 * noisy.x[0]) * noisy.x[1])
    chosen = [
        fit("forest", events, task, trees=40).findings.numbers["shrink"]
        for events, task in ((noisy, "classification"), (clean, "regression"))
    ]
    assert chosen[0] > chosen[1] == 0


def test_a_thinned_sample_gives_the_means_of_the_whole(monkeypatch):
    monkeypatch.setattr(forest, "ENOUGH_IN_A_LEAF", 5)
    rng = np.random.default_rng(0)
    x, noise = rng.integers(3, size=(1, 60_000)), rng.normal(size=60_000)
    weight, target = np.exp(noise * x[0] / 2), x[0] + noise
    trained = fit("forest", Events.of(x, weight=weight, target=target), "regression", trees=20)
    # Weights exp(a * noise) shift the noise's mean by a.
    found = trained.predictor.predict(np.float32([[0, 1, 2]]))[0]
    np.testing.assert_allclose(found, [0, 1.5, 3], atol=0.06)
