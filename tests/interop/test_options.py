"""TMVA's option strings."""

import logging

import pytest

import mvatool
from benchmarks import tmva
from mvatool.errors import UserError
from mvatool.job.loading import load_job
from mvatool.workflows.export import export
from tests.toys import SAMPLE_DATA, gaussians, two_class_job

TYPES = {"LD": "fisher", "DL": "mlp", "CFMlpANN": "mlp", "TMlpANN": "mlp"}
SAMPLES = {"signal": {"files": "s.root"}, "background": {"files": "b.root"}}


def options_of(kind, text, beside=None, **keys):
    methods = {"m": {"type": kind, "tmva": text} | (beside or {})}
    job = {"samples": SAMPLES, "variables": ["a", "b", "c", "d"], "methods": methods} | keys
    return load_job(job).methods["m"].as_json()


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("bdt", "", {"trees": 800, "depth": 3, "min_leaf": 0.05, "boost": "adaboost", "cuts": 20}),
        (
            "bdt",
            "!H:V: ntrees = 9 :VarTransform=G,D",
            {"trees": 9, "transform": ["gauss", "decorrelate"]},
        ),
        ("bdt", "BoostType=Grad:AdaBoostBeta=0.2", {"learning_rate": 1, "row_sample": 1}),
        ("bdt", "UseBaggedBoost:MinNodeSize=2.5%", {"row_sample": 0.6, "min_leaf": 0.025}),
        ("bdt", "!UseYesNoLeaf:nCuts=-1", {"boost": "real_adaboost", "cuts": 255}),
        (
            "bdt",
            "BoostType=Bagging:UseRandomisedTrees:UseNvars=3",
            {"type": "forest", "column_sample": 0.75},
        ),
        ("mlp", "", {"hidden": [4, 3], "activation": "sigmoid", "epochs": 500, "batch": 1}),
        ("mlp", "HiddenLayers=N+5,7:TrainingMethod=BFGS", {"hidden": [9, 7], "optimiser": "lbfgs"}),
        ("mlp", "Layout=RELU|(N+1)*2,DENSE|2*N+1|RELU,RELU|N*3,LINEAR", {"hidden": [10, 9, 12]}),
        ("svm", "Gamma=0.125:VarTransform=Norm", {"width": 2, "transform": ["normalise"]}),
        ("pders", "NEventsMin=400:NEventsMax=600", {"events": 500, "kernel": "flat"}),
        ("cuts", "FitMethod=MC:VarProp=FSmart", {"search": "random", "shape": "one-sided"}),
    ],
)
def test_translation(kind, text, expected):
    options = options_of(kind, text)
    assert {key: options[key] for key in expected} == expected


def test_the_job_sets_the_defaults_and_options_beside_the_string_win():
    one = {"samples": {"all": {"files": "s.root"}}, "task": "regression", "target": "y"}
    assert options_of("bdt", "BoostType=Grad", **one)["loss"] == "huber"
    assert options_of("bdt", "NTrees=5", {"trees": 7})["trees"] == 7
    assert options_of("bdt", "IgnoreNegWeightsInTraining", negative_weights="drop")
    table = {"files": str(SAMPLE_DATA / "signal.csv")}
    globbed = {"samples": {"signal": table, "background": table}, "variables": ["lep_*", "met"]}
    assert options_of("mlp", "HiddenLayers=N+5", **globbed)["hidden"] == [8]
    region = {"cut": "a > 0", "variables": ["a", "b"], "method": {"type": "mlp", "tmva": ""}}
    assert options_of("category", "", {"regions": [region]})["regions"][0]["method"]["hidden"] == [
        2,
        1,
    ]


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("bdt", "NTres=5", "Did you mean 'NTrees'"),
        ("bdt", "NTrees=many", "not a number"),
        ("bdt", "NTrees=0", "trees 0"),
        ("bdt", "PruneMethod=CostComplexity", "PruneMethod=CostComplexity has no equivalent"),
        ("bdt", "DoPreselection", "DoPreselection"),
        ("bdt", "SeparationType=SDivSqrtSPlusB", "SeparationType"),
        ("bdt", "VarTransform=D_Signal", "VarTransform"),
        ("bdt", "NegWeightTreatment=IgnoreNegWeightsInTraining", "negative_weights: drop"),
        ("mlp", "NeuronType=radial", "radial"),
        ("mlp", "Layout=CONV|12|3|3|1|1|1|1|RELU,LINEAR", "conv"),
        ("kde", "", "no method like"),
        ("bdt", 5, "one string"),
    ],
)
def test_refusals(kind, text, message):
    with pytest.raises(UserError, match=message):
        options_of(kind, text)


def test_the_log_gives_the_options_and_the_differences(caplog):
    with caplog.at_level(logging.INFO, "mvatool"):
        options_of("cuts", "FitMethod=SA:MaxCalls=150000")
    assert "search: genetic" in caplog.text
    assert "not used: MaxCalls" in caplog.text


@pytest.mark.parametrize(
    ("kind", "text", "keys", "instead"),
    [
        ("bdt", "UseFisherCuts", {}, {"type": "bdt", "transform": []}),
        ("fisher", "Boost_Num=20", {}, {"type": "logistic"}),
        ("bdt", "", {"task": "regression", "target": "y"}, {"boost": "gradient"}),
    ],
)
def test_another_model_than_tmvas_comes_with_a_warning(kind, text, keys, instead, caplog):
    assert options_of(kind, text, **keys).items() >= instead.items()
    (warning,) = (record for record in caplog.records if record.levelno == logging.WARNING)
    assert "m will NOT be TMVA's model" in warning.getMessage()


def test_the_tutorials_strings_train_and_its_networks_export(root, tmp_path):
    methods = {
        name: {"type": TYPES.get(kind, kind.lower()), "tmva": text}
        for name, (kind, text) in tmva.tutorial_methods().items()
        if kind not in ("FDA", "PDEFoam")
    }
    assert len(methods) >= 30
    job = two_class_job(tmp_path, gaussians(1200, True, 1), gaussians(1200, False, 2), methods)
    summary = mvatool.train(job, plots=False, threads=1)
    areas = {name: method["auc_test"] for name, method in summary["methods"].items()}
    assert {name: area for name, area in areas.items() if area < 0.75} == {}  # The best is 0.83.
    for name in ("MLP", "MLPBFGS", "MLPBNN", "DNN_CPU", "BDT", "BDTG", "BDTB", "BDTD", "LD"):
        export(tmp_path / f"results/weights/{name}.weights.npz", "tmva", tmp_path / f"{name}.xml")
