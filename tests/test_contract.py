"""The rules that hold everywhere (docs/design.md), for every method in the registry."""

import json
import zipfile

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import mvatool
from mvatool.compose.registry import MODULES, method_of
from tests.toys import exact_d, gaussians, read_tree, two_class_job, write_tree

# Only what a method cannot do without, or what keeps a slow one quick.
OPTIONS = {
    "bnn": {"samples": 40, "chains": 2, "thin": 1},
    "auto": {"effort": "quick"},
    "category": {
        "regions": [
            {"cut": "c < 0", "method": "polynomial"},
            {"cut": "c >= 0", "method": "polynomial"},
        ]
    },
}
# Their scores come in steps.
COARSE = ("cuts", "tree")


def sample(signal):
    columns = gaussians(2400 if signal else 3600, signal, seed=signal)
    columns["b"][::50] = -999
    columns["w"] *= 0.01 if signal else 30
    return columns


class Run:
    def __init__(self, folder, kind, signal=None, background=None, threads=1, **keys):
        keys = {"missing": -999, "split": {"test": "event % 3 == 0"}} | keys
        signal, background = signal or sample(1), background or sample(0)
        job = two_class_job(folder, signal, background, {kind: OPTIONS.get(kind)}, **keys)
        self.kind, self.results = kind, folder / "results"
        self.summary = mvatool.train(job, plots=False, threads=threads)
        self.path = self.results / "weights" / f"{kind}.weights.npz"
        self.model = mvatool.load(self.path)

    def score(self, columns):
        return self.model.predict(columns)[self.kind]


def can(kind, task):
    if task not in method_of(kind).tasks:
        pytest.skip(f"{kind} does not do {task}")


@pytest.fixture(scope="module", params=MODULES)
def run(request, tmp_path_factory):
    return Run(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture(scope="module")
def fresh():
    signal, background = gaussians(2000, 1, seed=7), gaussians(2000, 0, seed=8)
    return {name: np.append(signal[name], background[name]) for name in signal}


def test_1_scores_estimate_d_for_equal_priors(run, fresh):
    score, truth, is_signal = run.score(fresh), exact_d(fresh), np.arange(4000) < 2000
    assert score.dtype == np.float64
    assert np.all((score > 0) & (score < 1))
    coarse = run.kind in COARSE
    assert np.sqrt(np.mean((score - truth) ** 2)) < (0.13 if coarse else 0.08)
    assert abs(score.mean() - 0.5) < 0.03
    limit = roc_auc_score(is_signal, truth)
    assert roc_auc_score(is_signal, score) > limit - (0.04 if coarse else 0.02)


def test_1_extreme_inputs_give_scores_on_the_scale(run):
    grid = np.meshgrid(*[[-3e38, -1e6, 0, 1e6, 3e38]] * 3)
    score = run.score({name: values.ravel() for name, values in zip("abc", grid, strict=True)})
    assert np.all((score >= 0) & (score <= 1))


def test_2_and_8_neither_test_events_nor_threads_change_the_weight_file(run, tmp_path):
    altered = [sample(1), sample(0)]
    for columns in altered:
        tested = columns["event"] % 3 == 0
        columns["a"][tested] *= -5
        columns["w"][tested] *= 3
    assert Run(tmp_path, run.kind, *altered, threads=2).path.read_bytes() == run.path.read_bytes()


def test_3_the_weights_units_change_no_score(run, fresh, tmp_path):
    scaled = Run(tmp_path, run.kind, weight="w * 1.7e-9")
    np.testing.assert_allclose(scaled.score(fresh), run.score(fresh), atol=1e-6)


def test_3_the_auc_uses_the_weights_as_given(run):
    test = read_tree(run.results / "scores.root", "TestTree")
    expected = roc_auc_score(test["classID"] == 0, test[run.kind], sample_weight=test["weight"])
    assert run.summary["methods"][run.kind]["auc_test"] == pytest.approx(expected, abs=1e-9)


def test_3_negative_weights_subtract(run, fresh, tmp_path):
    """Extra signal-like events in the background, and as many with negative weights, cancel."""
    parts = gaussians(4000, 0, seed=2), gaussians(1200, 1, seed=3), gaussians(1200, 1, seed=4)
    parts[2]["w"] *= -1
    background = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    score = Run(tmp_path, run.kind, background=background).score(fresh)
    # Here the truth averages 0.85, and absolute weights would give 0.64.
    signal_like = exact_d(fresh) > 0.7
    assert score[signal_like].mean() == pytest.approx(
        run.score(fresh)[signal_like].mean(), abs=0.08
    )


def test_4_apply_repeats_train_from_the_variables_alone(run):
    test, columns = read_tree(run.results / "scores.root", "TestTree"), sample(1)
    tested = {name: columns[name][columns["event"] % 3 == 0] for name in "cba"}
    np.testing.assert_array_equal(run.score(tested), test[run.kind][test["classID"] == 0])


def test_5_a_weight_file_is_arrays_and_json(run):
    with np.load(run.path, allow_pickle=False) as archive:
        assert json.loads(archive["header"].item())["format"] >= 1
        assert all(archive[name].dtype != object for name in archive)


def test_6_all_kinds_of_missing_are_one(run):
    missing = np.array([np.nan, np.inf, -np.inf, -999])
    for name in "abc":
        score = run.score(dict.fromkeys("abc", np.full(4, 0.3)) | {name: missing})
        assert 0 < score[0] < 1
        assert np.all(score == score[0])


def test_8_a_score_does_not_depend_on_its_chunk(run, fresh):
    whole = run.score(fresh)
    for rows in (slice(0, 0), slice(5, 6), slice(3, 10), slice(1000, 1301), slice(None, None, -7)):
        part = {name: values[rows] for name, values in fresh.items()}
        np.testing.assert_array_equal(run.score(part), whole[rows])


def test_9_only_whole_files_remain(run):
    assert not list(run.results.rglob(".*"))
    with zipfile.ZipFile(run.path) as archive:
        assert archive.testzip() is None


def test_constant_and_collinear_variables_break_nothing(run, fresh, tmp_path):
    variables = ["a", "b", "c", "again := a", "twice := 2 * a", "one := 1 + 0 * a"]
    score = Run(tmp_path, run.kind, variables=variables).score(fresh)
    assert np.sqrt(np.mean((score - exact_d(fresh)) ** 2)) < (0.14 if run.kind in COARSE else 0.1)


@pytest.mark.parametrize("kind", MODULES)
def test_multiclass_scores_are_the_posteriors(kind, fresh, tmp_path):
    can(kind, "multiclass")
    centres = {"low": -1, "middle": 0, "high": 1}
    samples = {
        name: {"files": write_tree(tmp_path / f"{name}.root", gaussians(1500 + 500 * k, centre, k))}
        for k, (name, centre) in enumerate(centres.items())
    }
    outputs = Run(tmp_path, kind, task="multiclass", samples=samples).model.predict(fresh)
    scores = np.array([outputs[f"{kind}_{name}"] for name in centres])
    along = 1.2 * fresh["a"] + 0.6 * fresh["b"]
    truth = np.exp([centre * along - 1.8 * centre**2 / 2 for centre in centres.values()])
    np.testing.assert_allclose(scores.sum(axis=0), 1)
    assert np.sqrt(np.mean((scores - truth / truth.sum(axis=0)) ** 2)) < (
        0.12 if kind in COARSE else 0.08
    )


@pytest.mark.parametrize("kind", MODULES)
def test_regression_gives_the_mean_in_the_targets_units(kind, fresh, tmp_path):
    can(kind, "regression")
    columns, rng = gaussians(5000, 0.5, seed=5), np.random.default_rng(6)
    columns["y"] = 5000 + 300 * columns["a"] + 100 * columns["b"] + rng.normal(0, 100, 5000)
    samples = {"all": {"files": write_tree(tmp_path / "all.root", columns)}}
    run = Run(tmp_path, kind, task="regression", target="y", samples=samples)
    error = run.score(fresh) - (5000 + 300 * fresh["a"] + 100 * fresh["b"])
    assert np.sqrt(np.mean(error**2)) < (110 if kind in COARSE else 80)
