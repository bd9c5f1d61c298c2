"""What holds for several of likelihood, kde, knn, pders, mixture and svm."""

import numpy as np
import pytest
import yaml
from scipy.special import expit

import mvatool
from mvatool.errors import UserError
from mvatool.events import Events
from mvatool.methods.densities.cloud import tree_order
from mvatool.methods.tuning import descend
from tests.methods.plain import blobs
from tests.toys import fit, signed_auc

WITH_A_METRIC = ["kde", "knn", "pders", "mixture", "svm"]
ALL = ["likelihood", *WITH_A_METRIC]

# Test AUC of ROOT 6.38's TMVA with its tutorial's settings, where it finishes.
TMVA = {
    "example": {"likelihood": 0.7517, "pders": 0.8490, "knn": 0.8897, "svm": 0.9223},
    "vbf": {"likelihood": 0.8356, "pders": 0.8274, "knn": 0.8274, "svm": 0.8364},
    "magic": {"likelihood": 0.8472, "pders": 0.8529, "knn": 0.8984, "svm": 0.9069},
    "higgs": {"likelihood": 0.7119, "knn": 0.6711, "svm": 0.6601},
    "higgsml": {"likelihood": 0.8683, "pders": 0.8328, "knn": 0.8841, "svm": 0.8877},
    "diboson": {"likelihood": 0.5954, "pders": 0.6221, "svm": 0.4091},
}
HMATRIX = dict(zip(TMVA, (0.9078, 0.8189, 0.8909, 0.7078, 0.8782, 0.6361), strict=True))


def awkward_ring(count, seed):
    """A ring in two long-tailed variables, among useless, discrete and partly missing ones."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(12, count))
    log_odds = 3 * (1.4 - x[0] ** 2 - x[1] ** 2)
    x[:4], x[4:6] = np.exp(3 * x[:4]), np.round(x[4:6])
    x[6:8, rng.random(count) < 0.5] = np.nan
    return Events.of(x, rng.logistic(size=count) > log_odds), log_odds


@pytest.mark.parametrize("kind", WITH_A_METRIC)
def test_the_learned_metric_finds_what_matters(kind):
    (events, _), (test, truth) = awkward_ring(3000, 0), awkward_ring(3000, 1)
    learned, standardised = (
        signed_auc(fit(kind, events, metric=metric).predictor.predict(test.x)[0], test.label)
        for metric in ("learned", "standardised")
    )
    assert learned > signed_auc(truth, test.label) - 0.015
    assert learned > standardised + 0.03


@pytest.mark.full
@pytest.mark.parametrize("kind", [*ALL, "mlp", "bnn", "auto"])
def test_negative_weights_empty_a_region(kind, emptied):
    x = np.random.default_rng(1).normal(size=(3, 5000))
    score = expit(fit(kind, emptied).predictor.predict(x[:, x[0] > 0.5])[0])
    assert score.mean() == pytest.approx(0.79, abs=0.06)


@pytest.mark.parametrize("name", TMVA)
def test_the_defaults_are_as_good_as_tmvas(name, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(shared / "jobs")
    job = yaml.safe_load((shared / "jobs" / f"{name}.yaml").read_text())
    job |= {"methods": dict.fromkeys([*ALL, "qda"]), "output": str(tmp_path)}
    methods = mvatool.train(job, plots=False)["methods"]
    # Where TMVA has no figure, the bar is its naive Bayes.
    assert methods["qda"]["auc_test"] > HMATRIX[name]
    for kind in ALL:
        assert methods[kind]["auc_test"] > TMVA[name].get(kind, TMVA[name]["likelihood"]) - 0.003


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("mixture", {}),
        ("kde", {}),
        ("kde", {"metric": "raw", "bandwidth": 5}),
        ("kde", {"metric": "standardised", "adaptive": True, "max_events": 200}),
    ],
)
def test_a_density_integrates_to_one_in_the_variables_units(kind, options):
    rng = np.random.default_rng(0)
    a = rng.gamma(3, 20, 1500)
    predictor = fit(
        kind, Events.of(np.array([a, rng.normal(a / 10, 3)])), "density", **options
    ).predictor
    grid = np.meshgrid(np.arange(-150, 450, 3), np.arange(-40, 70, 0.5))
    integral = np.exp(predictor.predict(np.reshape(grid, (2, -1)))[0]).sum() * 3 * 0.5
    assert integral == pytest.approx(1, abs=0.003)


@pytest.mark.parametrize("kind", ["kde", "mixture"])
def test_what_has_no_density_is_refused_or_warned_of(kind):
    a, b = blobs(500, 2).x
    with pytest.raises(UserError, match="'x1' is constant"):
        fit(kind, Events.of(np.array([a, 0 * a])), "density")
    with pytest.raises(UserError, match="linear function"):
        fit(kind, Events.of(np.array([a, b, a - b])), "density")
    (warning,) = fit(kind, Events.of(np.array([a, b.round()])), "density").findings.warnings
    assert "'x1'" in warning


@pytest.mark.parametrize("start", [-3, 0, 5, 9, 20])
def test_descent_finds_the_minimum_from_anywhere(start):
    assert descend(lambda rung: abs(rung - 4), range(10), start) == (4, 0)


def test_descent_crosses_a_plateau_although_the_other_way_gains_a_little():
    assert descend([10, 50, 50, 50, 50, 45, 40, 40].__getitem__, range(8), 4, 1) == (0, 10)


@pytest.mark.parametrize("kind", ["knn", "pders", "kde", "cuts"])
def test_a_handful_of_signal_events_is_enough(kind):
    def sample(signal, background, seed):
        label = np.repeat([0, 1], [signal, background])
        x = np.random.default_rng(seed).normal(2.5 * (1 - label), 1, (2, len(label)))
        return Events.of(x, label)

    test = sample(500, 500, 9)
    least = signed_auc(test.x.sum(axis=0), test.label) - (0.03 if kind == "cuts" else 0.02)
    for seed in range(3):
        score = fit(kind, sample(15, 15_000, seed)).predictor.predict(test.x)[0]
        assert signed_auc(score, test.label) > least


def test_a_trees_leaves_are_full_and_do_not_overlap():
    values = np.random.default_rng(0).permutation(1000)
    leaf = values[tree_order(np.array([values, values % 2]), 64)] // 64
    np.testing.assert_array_equal(leaf, np.arange(1000) // 64)


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_raw_distances_that_float32_cannot_hold_are_refused(unit):
    events = blobs(100)
    with pytest.raises(UserError, match="metric: standardised"):
        fit("knn", events.with_x(events.x * unit), metric="raw")
