"""The single neuron, the multilayer perceptron and the densities that it learns."""

from dataclasses import replace

import numpy as np
import pytest
import uproot
from scipy import stats
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import mvatool
from mvatool.compose.recipe import Recipe
from mvatool.errors import UserError
from mvatool.events import Events
from tests.methods.network_toys import (
    curve,
    linear_log_odds,
    noisy_curve,
    rms,
    six_variables,
    two_gaussians,
)
from tests.toys import fit

TRAIN, TEST = two_gaussians(4000), two_gaussians(2000, seed=1)


def error_in_d(result):
    return rms(expit(result.predictor.predict(TEST.x)[0]) - expit(linear_log_odds(TEST.x)))


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_agrees_with_scikit_learn(classes):
    rng = np.random.default_rng(0)
    label, weight = rng.integers(classes, size=3000), rng.uniform(0.1, 3, 3000)
    z = rng.exponential(1, (3, 3000)) + np.eye(3)[:, label] / 2
    events = Events.of(z * [[1e4], [1], [1e-3]], label, weight)
    task = "multiclass" if classes > 2 else "classification"
    raw = fit("logistic", events, task, weight_decay=0).predictor.predict(events.x)
    peer = LogisticRegression(alpha=1e-9, tol=1e-9).fit(z.T, label, events.balanced().weight)
    ours = softmax(raw if classes > 2 else np.vstack([raw, 0 * raw]), axis=0)
    np.testing.assert_allclose(ours.T, peer.predict_proba(z.T), atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"activation": "sigmoid", "prepare": "none", "transform": "normalise"},
        {"activation": "relu", "dropout": 0.2},
        {"activation": "tanh", "ensemble": 3},
        {"optimiser": "sgd", "batch": 1},
        {"optimiser": "sgd", "batch": "all"},
        {"optimiser": "sgd"},
        {"optimiser": "lbfgs"},
        {"optimiser": "lbfgs", "relevance": False, "weight_decay": 1},
        {"loss": "quadratic"},
        {"loss": "quadratic", "targets": [-1, 1]},
        {"hidden": []},
    ],
    ids=str,
)
def test_every_way_of_training_finds_d(options):
    assert error_in_d(fit("mlp", TRAIN, **{"hidden": 8} | options)) < 0.035


def test_the_quadratic_loss_trains_the_network_to_its_targets():
    """Prosper's eq. 3.7: F = s P(S|x) + b P(B|x)."""
    *steps, _, _ = fit(
        "mlp", two_gaussians(12_000), hidden=8, loss="quadratic", targets=[3, -2]
    ).predictor.steps
    x = TEST.x
    for step in steps:
        x = step.predict(x)
    assert rms(x[0] - (5 * expit(linear_log_odds(TEST.x)) - 2)) < 5 * 0.035


def test_early_stopping_and_weight_decay_each_prevent_overtraining():
    few = two_gaussians(300, noise=1)
    free = {"hidden": [64, 64], "relevance": False, "weight_decay": 0, "epochs": 300}
    stopped = fit("mlp", few, **free)
    overtrained = fit("mlp", few, **free, early_stopping=False)
    decayed = fit("mlp", few, **free | {"weight_decay": 3}, early_stopping=False)
    assert max(error_in_d(stopped), error_in_d(decayed)) < error_in_d(overtrained) / 2
    assert stopped.findings.curve.chosen == 1 + stopped.findings.curve.validation.argmin() < 100
    history = overtrained.findings.curve
    assert history.chosen == len(history.steps) == 300
    assert history.training[-1] < history.training[20]
    assert history.validation[-1] > history.validation[20]


def test_relevance_ranks_noise_last():
    events = two_gaussians(6000, noise=4)
    importance = fit(
        "mlp", events.with_x(events.x * np.logspace(-3, 3, 6)[:, None])
    ).findings.importance
    assert importance[0] > importance[1] > 2 * importance[2:].max()


def test_tails_spikes_and_gaps_need_no_care():
    def disguised(events, seed):
        rng, (a, b, _) = np.random.default_rng(seed), events.x.astype(float)
        gap = np.where(rng.random(len(a)) < np.where(events.label, 0.2, 0.5), np.nan, 1)
        log_odds = linear_log_odds(events.x) + np.log(np.where(gap == 1, 0.5 / 0.8, 0.5 / 0.2))
        return events.with_x(np.array([np.exp(6 * a), 1e-9 * b, gap])), expit(log_odds)

    (train, _), (test, truth) = disguised(TRAIN, 1), disguised(TEST, 2)
    assert rms(expit(fit("mlp", train).predictor.predict(test.x)[0]) - truth) < 0.04


@pytest.mark.parametrize("kind", ["mlp", "bnn"])
@pytest.mark.parametrize(
    ("options", "offset"),
    [
        ({}, 10),
        ({"loss": "quantile", "quantile": 0.9}, 10 * np.log(10)),
        # Huber's estimate for exponential noise lies between the median and the mean.
        ({"loss": "huber"}, 8.3),
    ],
)
def test_regression_finds_what_its_loss_asks_for(kind, options, offset):
    quick = (
        {"chains": 1, "warmup": 20, "samples": 10, "thin": 1} if kind == "bnn" else {"ensemble": 1}
    )
    x = noisy_curve(2000, seed=1).x
    error = fit(kind, noisy_curve(4000), "regression", **options, **quick).predictor.predict(x)[0]
    error -= curve(x) + offset
    assert abs(error.mean()) < 0.1 * offset
    assert error.std() < 3


@pytest.mark.parametrize("optimiser", ["adam", "lbfgs"])
def test_a_noisy_target_does_not_spoil_a_precise_one(optimiser):
    events = noisy_curve(2000)
    exact = 1e9 + events.x[1].astype(float) ** 2
    events = replace(events, target=np.array([1e-9 * events.target[0], exact]))
    result = fit("mlp", events, "regression", hidden=[16, 16], optimiser=optimiser, epochs=300)
    noisy, precise = result.predictor.predict(events.x)
    assert rms(1e9 * noisy - curve(events.x) - 10) < 5
    assert rms(precise - exact) < 0.03


def test_flat_keeps_the_efficiency_uniform():
    def spread(**options):
        events = replace(TRAIN, spectators={"m": TRAIN.x[0]})
        score = fit("mlp", events, hidden=16, **options).predictor.predict(TEST.x)[0]
        mass, background = TEST.x[0, TEST.label == 1], score[TEST.label == 1]
        passed = (background > np.median(background))[np.argsort(mass)]
        return passed.reshape(4, -1).mean(axis=1).std(), roc_auc_score(TEST.label == 0, score)

    flat, auc = spread(flat={"in": "m", "strength": 20})
    assert flat < 0.06 < 0.25 < spread()[0]
    assert auc > 0.64  # The other variable alone gives 0.66.


def skewed(count, seed):
    """Three variables, with a sharp edge, a long tail and a correlation, and their log density."""
    rng = np.random.default_rng(seed)
    a = rng.exponential(20, count)
    x = np.array([a, rng.normal(a / 20), rng.random(count)], np.float32)
    return x, stats.expon.logpdf(a, 0, 20) + stats.norm.logpdf(x[1], a / 20)


def test_a_learned_density_is_right_and_integrates_to_one():
    x = skewed(10_000, 0)[0]
    x[2, ::4] = np.nan
    result = fit("mlp", Events.of(x), "density")
    lower, upper = np.transpose(result.findings.numbers["box"])
    axes = [
        np.linspace(*side, 2 * n + 1)[1::2]
        for *side, n in zip(lower, upper, (400, 50, 20), strict=True)
    ]
    grid = np.reshape(np.meshgrid(*axes), (3, -1))
    integral = np.exp(result.predictor.predict(grid)).mean() * np.prod(upper - lower)
    assert integral == pytest.approx(1, abs=0.02)

    fresh, truth = skewed(10_000, 1)
    assert -0.01 < np.mean(truth - result.predictor.predict(fresh)[0]) < 0.03
    assert np.isneginf(result.predictor.predict(np.array([[-1, 5], [0, 0], [0.5, 1.1]]))).all()


def test_a_constant_has_no_density():
    with pytest.raises(UserError, match="'x1' is constant"):
        fit("mlp", Events.of(np.array([np.arange(100), np.ones(100)])), "density")


@pytest.mark.parametrize(
    ("options", "task", "message"),
    [
        ({"loss": "huber"}, "classification", "cannot do classification"),
        ({"loss": "quadratic"}, "multiclass", "use entropy"),
        ({"loss": "entropy"}, "regression", "cannot do regression"),
        ({"quantile": 0.9}, "regression", "needs `loss: quantile`"),
        ({"targets": [1, -1]}, "classification", "needs `loss: quadratic`"),
        ({"loss": "quadratic", "targets": [1, 1]}, "classification", "must differ"),
        ({"optimiser": "lbfgs", "dropout": 0.1}, "classification", "no use"),
        ({"flat": {"in": "m"}}, "regression", "two classes"),
        ({"hidden": [0]}, "classification", "greater than"),
    ],
)
def test_options_that_would_do_nothing_are_refused(options, task, message):
    with pytest.raises((UserError, ValueError), match=message):
        Recipe.of("mlp", **options).check_task(task)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": [4096] * 3}, "reduce `hidden`"),
        ({"optimiser": "sgd", "learning_rate": 100, "activation": "relu"}, "learning_rate"),
    ],
)
def test_a_hopeless_network_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        fit("mlp", TRAIN, **options)


@pytest.mark.full
def test_the_default_network_finds_the_exact_d_of_six_variables():
    (train, _), (test, truth) = six_variables(100_000, 1), six_variables(50_000, 2)
    error = rms(expit(fit("mlp", train).predictor.predict(test.x)[0]) - truth)
    assert error < 0.025


# Test AUCs of TMVA's MLP and MLPBNN in ROOT 6.38, with its tutorial's settings.
TMVA = {
    "example": (0.9245, 0.9248),
    "vbf": (0.8380, 0.8345),
    "magic": (0.9249, 0.9115),
    "higgs": (0.6720, 0.6215),
    "higgsml": (0.8915, 0.8678),
    "diboson": (0.6317, 0.6423),
}


@pytest.mark.parametrize("name", TMVA)
def test_the_defaults_are_as_good_as_tmva(name, shared, tmp_path):
    kinds = ["mlp", "bnn"]
    settings = [f"methods.{kind}={{}}" for kind in kinds]
    job = shared / "jobs" / f"{name}.yaml"
    summary = mvatool.train(job, methods=kinds, settings=settings, output=tmp_path, plots=False)
    aucs = [summary["methods"][kind]["auc_test"] for kind in kinds]
    assert np.all(aucs > np.array(TMVA[name]) - 0.003)
    assert summary["methods"]["bnn"]["mixed"]
    assert name != "magic" or aucs[0] > 0.932


def test_multiclass_is_as_good_as_tmva_and_lightgbm(shared):
    from lightgbm import LGBMClassifier

    with uproot.open(shared / "data/tmva-tutorial/tmva_multiclass_example.root") as file:
        x = np.hstack([list(file[tree].arrays(library="np").values()) for tree in file])
    label = np.arange(4).repeat(x.shape[1] // 4)
    ours = fit("mlp", Events.of(x[:, ::2], label[::2]), "multiclass").predictor.predict(x[:, 1::2])
    lightgbm = LGBMClassifier(verbose=-1, n_jobs=1).fit(x[:, ::2].T, label[::2]).booster_
    loss = log_loss(label[1::2], softmax(ours.T, axis=1))
    assert loss < log_loss(label[1::2], lightgbm.predict(x[:, 1::2].T))
    assert loss < 0.4089  # ROOT 6.38's MLP on this split; its BDTG has 0.498 and its DL 0.573.


def test_regression_is_as_good_as_tmva_and_lightgbm(shared):
    from lightgbm import LGBMRegressor

    with uproot.open(shared / "data/tmva-tutorial/tmva_reg_example.root") as file:
        *x, y = file["TreeR"].arrays(["var1", "var2", "fvalue"], library="np").values()
    x = np.array(x)
    ours = fit("mlp", Events.of(x[:, ::2], target=y[::2]), "regression").predictor
    lightgbm = LGBMRegressor(verbose=-1, n_jobs=1).fit(x[:, ::2].T, y[::2]).booster_
    error = rms(ours.predict(x[:, 1::2]) - y[1::2])
    assert error < rms(lightgbm.predict(x[:, 1::2].T) - y[1::2])
    assert error < 0.5737  # ROOT 6.38's DNN on this split; its BDTG has 1.33.
