import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import mvatool
from mvatool.events import Events
from tests.methods.plain import plain_fit
from tests.toys import fit, write_tree


def clusters(count, number, seed=0):
    """Tilted Gaussians of unequal shares on a ring, in unequal units, and each event's."""
    rng, share = np.random.default_rng(seed), np.arange(number + 1, 1, -1)
    which = rng.choice(number, count, p=share / share.sum())
    angle = 2 * np.pi * which / number
    x = rng.normal(size=(2, count))
    x[1] += x[0] * np.cos(angle)
    return (x + 9 * np.array([np.cos(angle), np.sin(angle)])) * [[1000], [0.01]], which


def test_the_density_is_scikit_learns():
    x = np.random.default_rng(1).normal(size=(2, 3000)).astype(np.float32)
    x[:, :1000] = x[:, :1000] / 2 + 2
    x = np.random.default_rng(2).permutation(x, axis=1)
    ours = plain_fit("mixture", Events.of(x), "density", components=2).predictor
    theirs = GaussianMixture(2, tol=1e-7, random_state=0).fit(x.T.astype(float))
    assert np.abs(ours.predict(x)[0] - theirs.score_samples(x.T)).mean() < 0.005


def test_weights_act_as_repeated_events():
    x, which = clusters(3000, 3)
    weight = 1 + 3 * (which == 2) + (x[0] > 9000)
    ours = plain_fit("mixture", Events.of(x, weight=weight), "density", components=3).predictor
    theirs = GaussianMixture(3, reg_covar=0, n_init=3, random_state=0)
    scale = np.array([1000, 0.01])
    theirs.fit(np.repeat(x.T / scale, weight, axis=0))
    expected = theirs.score_samples(x.T / scale) - np.log(scale).sum()
    np.testing.assert_allclose(ours.predict(x)[0], expected, atol=0.01)


@pytest.mark.parametrize("number", [1, 2, 5, 7])
def test_the_clusters_are_found(number):
    x, which = clusters(4000, number)
    found = fit("mixture", Events.of(x), "density")
    assert found.findings.numbers["components"] == number
    assert adjusted_rand_score(which, found.predictor.predict(x)[1]) > 0.97


def test_a_job_gives_each_events_component_largest_first(tmp_path):
    (a, b), which = clusters(3000, 3)
    sample = {"files": write_tree(tmp_path / "all.root", {"a": a, "b": b})}
    job = {"task": "density", "samples": {"all": sample}, "variables": ["a", "b"]}
    mvatool.train(
        job | {"methods": {"mixture": None}, "output": str(tmp_path / "out")}, plots=False
    )
    outputs = mvatool.load(tmp_path / "out/weights/mixture.weights.npz").predict({"a": a, "b": b})
    assert np.mean(outputs["mixture_component"] == which) > 0.99
    # The mean log density of a unit Gaussian in these units, less the entropy of the shares.
    truth = -np.log(2 * np.pi * np.e * 10) + np.log(np.array([4, 3, 2]) / 9)[which].mean()
    assert np.log(outputs["mixture"]).mean() == pytest.approx(truth, abs=0.06)


def test_more_components_than_events_do_no_harm():
    x, _ = clusters(20, 2)
    assert np.isfinite(
        fit("mixture", Events.of(x), "density", components=50).predictor.predict(x)
    ).all()
