"""The numbers of summary.json, recomputed from scores.root."""

import json
import re

import numpy as np
import pytest
from scipy.stats import norm
from sklearn import metrics

import mvatool
from mvatool.compose.registry import MODULES, method_of
from mvatool.errors import UserError
from mvatool.evaluation.significance import asimov
from mvatool.workflows.summary.remarks import REMEDIES
from tests.toys import gaussians, read_tree, two_class_job, write_tree

OVERFITTED = {
    "type": "bdt",
    "trees": 150,
    "depth": 10,
    "learning_rate": 0.7,
    "l2": 0,
    "min_leaf": 1,
}


def job_in(folder, methods=("fisher",), count=3000, **keys):
    signal, background = gaussians(count, 1, seed=1), gaussians(count, 0, seed=2)
    signal["w"] *= 0.02
    methods = methods if isinstance(methods, dict) else list(methods)
    return two_class_job(folder, signal, background, methods, **keys)


def add_sample(job, folder, name, columns, **keys):
    job["samples"][name] = {"files": write_tree(folder / f"{name}.root", columns)} | keys


def run(job):
    summary = mvatool.train(job, plots=False)
    return summary, read_tree(f"{job['output']}/scores.root", "TestTree")


def auc(test, score, rows=slice(None), label=0):
    truth, weight = test["classID"] == label, test["yieldWeight"]
    return metrics.roc_auc_score(truth[rows], score[rows], sample_weight=weight[rows])


@pytest.fixture(scope="module")
def main(tmp_path_factory):
    folder = tmp_path_factory.mktemp("main")
    methods = {"fisher": None, "qda": None, "bdt": None, "over": OVERFITTED}
    job = job_in(folder, methods, spectators=["twin := a + 0.1 * c", "w"])
    add_sample(job, folder, "rare", gaussians(600, 1, 3), role="evaluate", scale=0.5)
    job["samples"]["rare"]["class"] = "background"
    return *run(job), folder / "results"


def test_the_file_holds_what_train_returns(main):
    summary, _, folder = main
    assert json.loads((folder / "summary.json").read_text()) == summary


def test_the_ranking_counts_samples_that_were_not_trained_on(main):
    summary, test, _ = main
    areas = {name: auc(test, test[name]) for name in summary["methods"]}
    assert summary["ranking"] == sorted(areas, key=areas.get, reverse=True)
    for name, method in summary["methods"].items():
        assert method["auc_test"] == pytest.approx(areas[name], abs=1e-12)
    assert summary["methods"]["over"]["versus"]["fisher"]["p_value"] < 1e-4
    assert summary["methods"]["qda"]["versus"]["fisher"]["p_value"] > 0.01


def test_only_the_overfitted_forest_is_overtrained(main):
    summary, test, _ = main
    methods = summary["methods"]
    assert [name for name in methods if methods[name]["overtrained"]] == ["over"]
    assert any(
        re.match(r"over: overtrained.*overconfident.*`trees`", w) for w in summary["warnings"]
    )
    # The signal-like sample that only the test has must not pass for a gap.
    like_train = auc(test, test["fisher"], test["sampleID"] < 2)
    gap = methods["fisher"]["overtraining"][0]["gap"]
    assert gap == pytest.approx(methods["fisher"]["auc_train"] - like_train)


def test_the_cut_is_quoted_on_half_of_the_test_events_at_the_full_yields(main):
    summary, test, _ = main
    assert np.mean(test["quoteWeight"] != 0) == pytest.approx(0.5, abs=0.04)
    totals = [sample["yield"] for sample in summary["samples"].values()]
    np.testing.assert_allclose(np.bincount(test["sampleID"], test["quoteWeight"]), totals)
    for name, method in summary["methods"].items():
        cut = method["cut"]
        yields = np.bincount(
            test["sampleID"], test["quoteWeight"] * (test[name] >= cut["threshold"])
        )
        np.testing.assert_allclose([each["yield"] for each in cut["samples"].values()], yields)
        assert cut["value"] == pytest.approx(asimov(yields[0], yields[1:].sum()))


def test_variables_and_spectators_are_judged(main):
    summary, _, _ = main
    fisher = summary["methods"]["fisher"]
    assert fisher["importance"]["a"]["value"] > fisher["importance"]["b"]["value"] > 0.01
    assert abs(fisher["importance"]["c"]["value"]) < 0.005
    assert sum(summary["methods"]["bdt"]["own_importance"].values()) == pytest.approx(1)
    assert [name for name, each in fisher["sculpting"].items() if each["sculpted"]] == ["twin"]
    assert any("sculpted in twin" in warning for warning in summary["warnings"])


def test_the_remedies_name_options_that_exist():
    for kind, remedy in REMEDIES.items():
        assert set(re.findall(r"`(\w+)`", remedy)) <= set(method_of(kind).options.keys())


def test_the_sample_table(tmp_path):
    background = gaussians(2000, 0, seed=2)
    background["w"][::10] *= -1
    background["b"][::4] = -999
    job = two_class_job(tmp_path, gaussians(500, 1, 1), background, ["fisher"], missing=-999)
    summary, _ = run(job)
    found, weight = summary["samples"]["background"], background["w"]
    assert found["yield"] == pytest.approx(weight.sum())
    assert found["effective_events"] == pytest.approx(weight.sum() ** 2 / (weight @ weight))
    assert (found["negative_fraction"], found["missing_fraction"]) == (0.1, 0.25)
    assert found["closure"] == pytest.approx(1, abs=0.03)
    assert summary["variables"]["b"]["shapes"]["edges"][0] > -10


def test_a_heavy_sample_that_is_absent_past_the_cut_gets_a_warning(tmp_path):
    job = job_in(tmp_path)
    add_sample(job, tmp_path, "qcd", gaussians(40, -2, 3), role="evaluate", scale=1e4)
    job["samples"]["qcd"]["class"] = "background"
    summary, test = run(job)
    assert any("No simulated event of qcd" in warning for warning in summary["warnings"])
    signal, *backgrounds = totals = [sample["yield"] for sample in summary["samples"].values()]
    np.testing.assert_allclose(np.bincount(test["sampleID"], test["quoteWeight"]), totals)
    assert summary["methods"]["fisher"]["cut"]["prior"] == pytest.approx(signal / sum(backgrounds))


def test_a_yields_error_is_binomial_about_the_known_total(tmp_path):
    summary, test = run(job_in(tmp_path, weight="1"))
    cut = summary["methods"]["fisher"]["cut"]
    kept, quoted = (
        cut["signal_efficiency"],
        np.count_nonzero(test["quoteWeight"][test["classID"] == 0]),
    )
    expected = 3000 * np.sqrt(kept * (1 - kept) / quoted + kept**2 / 3000)
    assert cut["signal_error"] == pytest.approx(expected)
    assert cut["samples"]["signal"]["error"] == pytest.approx(expected)


def test_each_fold_is_reported(tmp_path):
    summary, test = run(job_in(tmp_path, split={"folds": 3, "by": "event"}))
    assert len(test["fold"]) == 6000
    areas = [auc(test, test["fisher"], test["fold"] == fold) for fold in range(3)]
    fisher = summary["methods"]["fisher"]
    assert [fold["auc_test"] for fold in fisher["folds"]] == pytest.approx(areas)
    assert fisher["fold_spread"] == pytest.approx(np.std(areas, ddof=1))


def test_working_points_have_the_test_events_efficiencies(tmp_path):
    summary, test = run(job_in(tmp_path, {"cuts": {"search": "random", "tries": 300}}))
    points = summary["methods"]["cuts"]["working_points"]
    assert len(points) > 5
    for point in points:
        passes = np.ones(len(test["a"]), bool)
        for name, sign, bound in re.findall(r"(\w+) ([<>])=? (\S+)", point["cut"]):
            passes &= (test[name].astype(float) > float(bound)) == (sign == ">")
        kept = np.bincount(test["classID"], test["weight"] * passes)
        expected = kept / np.bincount(test["classID"], test["weight"])
        found = point["signal_efficiency"], point["background_efficiency"]
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("unblind", [False, True])
def test_blinded_data_changes_no_output(tmp_path, unblind):
    outputs = []
    for excess in (0, 77):
        parts = gaussians(2500, 0, seed=5), gaussians(excess, 5, seed=6)
        data = {name: np.append(parts[0][name], parts[1][name]) for name in parts[0]}
        job = job_in(tmp_path, ["fisher", "qda"], cut="c > -2", report={"unblind": unblind})
        add_sample(job, tmp_path, "data", data, role="data")
        summary, _ = run(job)
        for method in summary["methods"].values():
            method["train_seconds"] = None
        outputs.append((summary, read_tree(tmp_path / "results/scores.root", "DataTree")["fisher"]))
    (summary, scores), (with_excess, more_scores) = outputs
    assert (summary == with_excess) == (len(scores) == len(more_scores)) == (not unblind)
    assert (scores.max() < summary["methods"]["fisher"]["cut"]["threshold"]) == (not unblind)
    assert summary["data"]["observed"] == len(scores) > 1000
    assert summary["data"]["expected"] * 2500 / 3000 == pytest.approx(len(scores), rel=0.08)


def test_each_parameter_point_is_judged_against_all_the_background(tmp_path):
    job = job_in(tmp_path, ["qda"], parameters=["mass"])
    del job["samples"]["signal"]
    for mass in (1, 2):
        keys = {"class": "signal", "define": {"mass": mass}, "scale": 0.02}
        add_sample(job, tmp_path, f"m{mass}", gaussians(2000, mass, 10 + mass), **keys)
    summary, test = run(job)
    model = mvatool.load(tmp_path / "results/weights/qda.weights.npz")
    points = summary["methods"]["qda"]["parameter_points"]
    assert [point["at"] for point in points] == [{"mass": 1}, {"mass": 2}]
    for mass, point in enumerate(points, 1):
        score = model.predict(test | {"mass": np.full(len(test["a"]), mass)})["qda"]
        rows = np.isin(test["sampleID"], [0, mass])
        assert point["auc_test"] == pytest.approx(auc(test, score, rows))
        assert list(point["cut"]["samples"]) == ["background", f"m{mass}"]


def test_multiclass_figures_are_scikit_learns(tmp_path):
    job, names = job_in(tmp_path, task="multiclass"), ["signal", "background", "third"]
    add_sample(job, tmp_path, "third", gaussians(1500, -1, 3), scale=5)
    summary, test = run(job)
    fisher, label = summary["methods"]["fisher"], test["classID"]
    scores = np.array([test[f"fisher_{name}"] for name in names])
    areas = [auc(test, scores[k], label=k) for k in range(3)]
    assert [fisher["classes"][name]["auc_test"] for name in names] == pytest.approx(areas)
    assert fisher["auc_test"] == pytest.approx(np.mean(areas))
    pair = auc(test, scores[2] / (scores[2] + scores[1]), label > 0, label=2)
    assert fisher["classes"]["third"]["against"]["background"]["auc_test"] == pytest.approx(pair)
    confusion = metrics.confusion_matrix(
        label, scores.argmax(axis=0), sample_weight=test["weight"], normalize="true"
    )
    np.testing.assert_allclose(fisher["confusion"], confusion, atol=1e-7)
    assert [check["name"] for check in fisher["overtraining"]] == names


def test_regression_figures(tmp_path):
    columns = gaussians(9000, 0, seed=1)
    columns["y"] = 2 * columns["a"] + np.random.default_rng(2).normal(size=9000)
    methods = {"polynomial": {"degree": 1}, "over": OVERFITTED}
    job = job_in(tmp_path, methods, task="regression", target="y", samples={})
    add_sample(job, tmp_path, "all", columns)
    summary, test = run(job)
    found = summary["methods"]["polynomial"]
    rmse = metrics.root_mean_squared_error(
        test["y"], test["polynomial"], sample_weight=test["weight"]
    )
    assert found["rmse_test"] == pytest.approx(rmse)
    assert [method["overtrained"] for method in summary["methods"].values()] == [False, True]
    # At a given target, the best estimate is four fifths of it, with a spread of 2 / sqrt(5).
    profile = found["targets"]["y"]["profile"]
    np.testing.assert_allclose(profile["bias"], -np.array(profile["target"]) / 5, atol=0.2)
    np.testing.assert_allclose(profile["resolution"], 2 / np.sqrt(5), atol=0.15)


def test_a_density_counts_events_outside_its_box(tmp_path):
    columns = gaussians(4000, 0, seed=1)
    columns["a"][1] = 50
    keys = {"task": "density", "variables": ["a", "b"], "split": {"test": "Entry$ % 2 == 1"}}
    job = job_in(tmp_path, {"bdt": {"trees": 60}, "mixture": {"components": 1}}, samples={}, **keys)
    add_sample(job, tmp_path, "all", columns)
    summary, test = run(job)
    bdt, inside = summary["methods"]["bdt"], test["bdt"] > 0
    assert bdt["outside_box"] == np.sum(~inside) > 0
    mean = np.average(np.log(test["bdt"][inside]), weights=test["weight"][inside])
    assert bdt["log_likelihood_test"] == pytest.approx(mean)
    assert summary["ranking"] == ["mixture", "bdt"]
    projection = summary["methods"]["mixture"]["projections"]["b"]["model"]
    exact = np.diff(norm.cdf(projection["edges"]))
    np.testing.assert_allclose(projection["values"][0][1:-1], exact[1:-1], atol=0.008)


@pytest.mark.parametrize(
    "keys",
    [
        {"spectators": ["weight := w"]},
        {"variables": ["a", "fisher := b"]},
        {"variables": ["abs(a)", "abs_a := b"]},
        {"spectators": ["a := b"]},
    ],
)
def test_two_columns_of_one_name_are_refused_before_training(tmp_path, keys):
    with pytest.raises(UserError, match="two columns"):
        run(job_in(tmp_path, count=100, **keys))
    assert not (tmp_path / "results").exists()


def test_root_draws_every_column(tmp_path, root):
    run(job_in(tmp_path, variables=["a / 2", "abs(b)", "c > 0"], spectators=["event", "a / 2"]))
    script = """
import ROOT, sys
file = ROOT.TFile(sys.argv[1])
tree = file.Get("TestTree")
names = [branch.GetName() for branch in tree.GetListOfBranches()]
print(len(names), {tree.Draw(name, "", "goff") - tree.GetEntries() for name in names})
"""
    assert root.python(script, tmp_path / "results/scores.root").strip() == "10 {0}"


@pytest.mark.parametrize("name", ["example", "vbf"])
def test_on_real_data_defaults_are_healthy_and_an_overfitted_forest_is_not(shared, tmp_path, name):
    kinds = [kind for kind in MODULES if kind not in ("category", "polynomial", "bnn", "auto")]
    methods = json.dumps({kind: {} for kind in kinds} | {"over": OVERFITTED})
    job, settings = shared / "jobs" / f"{name}.yaml", [f"methods={methods}"]
    summary = mvatool.train(job, output=tmp_path, settings=settings, plots=False)
    assert [name for name, each in summary["methods"].items() if each["overtrained"]] == ["over"]


def test_another_tools_model_is_ranked_and_cut_on_its_own_scale(shared, tmp_path):
    old = {
        "type": "import",
        "file": str(shared / "tmva-weights/local-adaboost-fishercuts/weights.xml.gz"),
    }
    settings = [f"methods={json.dumps({'fisher': {}, 'old': old})}"]
    summary = mvatool.train(shared / "jobs/example.yaml", output=tmp_path, settings=settings)
    test, found = read_tree(tmp_path / "scores.root", "TestTree"), summary["methods"]["old"]
    assert test["old"].min() < 0
    assert found["auc_test"] == pytest.approx(auc(test, test["old"]))
    passed = test["quoteWeight"] * (test["old"] >= found["cut"]["threshold"])
    assert found["cut"]["signal"] == pytest.approx(passed[test["classID"] == 0].sum())
    assert not {"brier", "importance"} & set(found)
    assert "plots/overtraining_old.png" in summary["plots"]
