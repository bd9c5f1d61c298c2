import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.svm import SVC

from mvatool.errors import UserError
from mvatool.events import Events
from tests.methods.plain import blobs, plain_fit
from tests.toys import fit, signed_auc


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"kernel": "gaussian", "width": 2}, {"kernel": "rbf", "gamma": 1 / 8}),
        ({"kernel": "linear", "width": 1}, {"kernel": "linear"}),
        *[
            (
                {"kernel": "polynomial", "width": 4, "degree": degree},
                {"kernel": "poly", "gamma": 1 / 16, "coef0": 1, "degree": degree},
            )
            for degree in (2, 5)
        ],
    ],
)
def test_the_margin_is_scikit_learns(ours, theirs, weighted):
    events, x = blobs(900, 4), blobs(200, 4, seed=1).x
    if weighted:
        events = replace(events, weight=np.random.default_rng(0).lognormal(size=900))
    found = plain_fit("svm", events, C=0.7, tolerance=1e-4, metric="raw", **ours)
    peer = SVC(C=0.7, tol=1e-6, **theirs).fit(events.x.T, events.label, events.weight)
    np.testing.assert_allclose(
        found.predictor.predict(x)[0], -peer.decision_function(x.T), atol=5e-3
    )
    assert found.findings.numbers["support_vectors"] == pytest.approx(len(peer.support_), abs=3)
    assert not found.findings.warnings


def stripes(count, seed):
    x = np.random.default_rng(seed).uniform(0, 8, (1, count))
    return Events.of(x, x[0] // 1 % 2)


def test_the_width_is_tuned_to_fine_structure_unless_given():
    events, test = stripes(2000, 0), stripes(1000, 1)
    tuned, given = (fit("svm", events, **options) for options in ({}, {"width": 10, "C": 1}))
    assert signed_auc(tuned.predictor.predict(test.x)[0], test.label) > 0.99
    assert signed_auc(given.predictor.predict(test.x)[0], test.label) < 0.7
    assert (given.findings.numbers["width"], given.findings.numbers["C"]) == (10, 1)


def test_sampling_is_announced_and_follows_the_weights():
    """Most events have the wrong label and next to no weight."""
    events, test = blobs(10_000), blobs(2000, seed=1)
    wrong = np.arange(10_000) % 10 > 1
    events = replace(events, label=events.label ^ wrong, weight=np.where(wrong, 1e-4, 1))
    found = fit("svm", events, max_events=500)
    assert re.search(r"uses (49.|500) of the 8,000", found.findings.notes[0])
    limit = signed_auc(test.x[0], test.label)
    assert signed_auc(found.predictor.predict(test.x)[0], test.label) > limit - 0.015


def test_a_solver_that_gives_up_says_so():
    found = fit("svm", blobs(300), C=1e9, kernel="linear", metric="raw")
    assert "stopped short" in found.findings.warnings[0]


@pytest.mark.parametrize("damage", [{"degree": 8}, {"degree": -1}, {"offset": np.zeros(2)}])
def test_a_damaged_predictor_is_refused(damage):
    with pytest.raises(UserError, match="inconsistent"):
        replace(plain_fit("svm", blobs(100)).predictor, **damage).outputs(3)
