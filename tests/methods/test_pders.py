import numpy as np
import pytest
from scipy.special import expit
from sklearn.neighbors import KDTree, KNeighborsClassifier

from mvatool.events import Events
from mvatool.methods.densities.pders import PdersOptions
from tests.methods.plain import blobs, plain_fit
from tests.toys import fit

TEXTBOOK = {"metric": "raw", "kernel": "flat"}


def test_a_fixed_box_counts_the_events_inside():
    events, x = blobs(3000), blobs(300, seed=1).x
    ours = plain_fit("pders", events, volume="fixed", width=0.9, **TEXTBOOK).predictor
    trees = (KDTree(events.x.T[events.label == k], metric="chebyshev") for k in (0, 1))
    signal, background = (tree.query_radius(x.T, 0.45, count_only=True) for tree in trees)
    assert (signal + background == 0).any()
    expected = (signal + 0.5) / (signal + background + 1)
    np.testing.assert_allclose(expit(ours.predict(x)[0]), expected)


def test_an_adaptive_box_holds_the_given_number():
    events, x = blobs(3000), blobs(300, seed=1).x
    ours = plain_fit("pders", events, events=40, **TEXTBOOK).predictor
    theirs = KNeighborsClassifier(40, metric="chebyshev").fit(events.x.T, events.label)
    expected = (40 * theirs.predict_proba(x.T)[:, 0] + 0.5) / 41
    np.testing.assert_allclose(expit(ours.predict(x)[0]), expected)


def test_a_fixed_width_is_chosen_to_suit_the_structure():
    x = np.random.default_rng(0).uniform(0, 100, (1, 4000))
    widths = [
        fit(
            "pders", Events.of(x, x[0] // stripe % 2), volume="fixed", metric="raw"
        ).findings.numbers
        for stripe in (2, 25)
    ]
    assert widths[0]["width"] < 2
    assert widths[0]["width"] < widths[1]["width"]


def test_an_empty_box_gives_the_mean_target():
    x = blobs(500).x
    events = Events.of(x, target=100 + x[0])
    predictor = plain_fit(
        "pders", events, "regression", volume="fixed", width=1, **TEXTBOOK
    ).predictor
    assert predictor.predict(np.full((3, 1), 50.0))[0, 0] == pytest.approx(99.5, abs=0.2)


@pytest.mark.parametrize("options", [{"width": 1}, {"volume": "fixed", "events": 10}])
def test_the_other_volumes_size_is_refused(options):
    with pytest.raises(ValueError, match="width"):
        PdersOptions(**options)
