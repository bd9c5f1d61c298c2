"""What holds for all the tree methods and cuts: hard inputs, and TMVA's figures on real data."""

import json
from dataclasses import replace

import numpy as np
import pytest
import uproot
import yaml
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, roc_auc_score

import mvatool
from mvatool.errors import UserError
from mvatool.events import Events
from tests.methods.tree_toys import shifted
from tests.toys import fit

METHODS = {
    "bdt": {"type": "bdt"},
    "adaboost": {"type": "bdt", "boost": "adaboost"},
    "tree": {"type": "tree"},
    "forest": {"type": "forest"},
    "rulefit": {"type": "rulefit"},
    "cuts": {"type": "cuts"},
}
every_method = pytest.mark.parametrize("name", METHODS)


def scorer(name, events):
    options = dict(METHODS[name])
    predictor = fit(options.pop("type"), events, **options).predictor
    assert predictor.outputs(len(events.table)) == 1
    return lambda x: predictor.predict(x)[0]


def changed(events, *rows):
    return events.with_x(np.array([np.broadcast_to(row, len(events)) for row in rows]))


HARD = {
    "one variable": lambda e: changed(e, e.x[0]),
    "idle variables": lambda e: changed(e, 1.0, np.nan, e.x[0], e.x[0]),
    "huge values": lambda e: changed(e, np.tanh(e.x[0]) * 3.4e38, e.x[1] * 1e-42),
    "weights": lambda e: replace(e, weight=10 ** np.random.default_rng(0).uniform(-6, 6, len(e))),
}


@every_method
@pytest.mark.parametrize("case", HARD)
def test_hard_inputs_give_sound_scores(name, case):
    train, test = HARD[case](shifted(3000)), HARD[case](shifted(3000, seed=1))
    assert roc_auc_score(test.label == 0, scorer(name, train)(test.x)) > 0.67


@every_method
def test_separated_classes_get_confident_scores(name):
    events = shifted(1000)
    events = changed(events, events.x[0] - 20 * events.label, events.x[1])
    score = expit(scorer(name, events)(events.x))
    assert roc_auc_score(events.label == 0, score) > 0.995
    assert np.mean(np.abs(score - (events.label == 0))) < 0.03


@every_method
def test_identical_classes_get_scores_near_a_half(name):
    events = Events.of(shifted(4000).x[1:], np.arange(4000) % 2)
    assert np.std(expit(scorer(name, events)(shifted(2000, seed=1).x[1:]))) < 0.05


@every_method
def test_constant_variables_are_refused(name):
    with pytest.raises(UserError, match=r"constant|no cut"):
        scorer(name, changed(shifted(200), 1.0, np.nan))


@every_method
def test_ten_events_give_scores_that_differ_or_a_refusal(name):
    events = shifted(10)
    try:
        score = scorer(name, events)(events.x)
    except UserError:
        return
    assert 0 < np.ptp(score) < np.inf


@pytest.mark.parametrize("kind", ["bdt", "tree", "forest"])
def test_a_constant_target_is_refused(kind):
    with pytest.raises(UserError, match="same value"):
        fit(kind, Events.of(shifted(100).x, target=np.ones(100)), "regression")


@pytest.mark.full
@every_method
def test_one_event_in_ten_thousand(name):
    label = np.arange(200_000) >= 20
    x = np.random.default_rng(0).normal(3 * ~label, 1, (2, 200_000))
    test = shifted(2000)
    score = scorer(name, Events.of(x, label))(test.x[1:] + 3 * (test.label == 0))
    assert roc_auc_score(test.label == 0, score) > 0.9


@every_method
def test_negative_weights_empty_a_region(name, emptied):
    x = np.random.default_rng(1).normal(size=(3, 5000))
    assert expit(scorer(name, emptied)(x[:, x[0] > 0.5])).mean() == pytest.approx(0.79, abs=0.06)


# Test AUCs of TMVA in ROOT 6.38 with its tutorial's settings. A forest is held to its AdaBoost.
TMVA = {
    "example": {"bdt": 0.9150, "adaboost": 0.9031, "rulefit": 0.8925, "cuts": 0.7977},
    "vbf": {"bdt": 0.8348, "adaboost": 0.8348, "rulefit": 0.8374, "cuts": 0.8287},
    "magic": {"bdt": 0.9260, "adaboost": 0.9244, "rulefit": 0.9037, "cuts": 0.8338},
    "higgs": {"bdt": 0.7676, "adaboost": 0.7663, "rulefit": 0.7516, "cuts": 0.6193},
    "higgsml": {"bdt": 0.9131, "adaboost": 0.9131, "rulefit": 0.9039, "cuts": 0.5000},
    "diboson": {"bdt": 0.6411, "adaboost": 0.6411, "rulefit": 0.6330, "cuts": 0.5941},
}


@pytest.mark.parametrize("name", TMVA)
def test_the_defaults_are_as_good_as_tmva(name, shared, tmp_path):
    job = yaml.safe_load((shared / "jobs" / f"{name}.yaml").read_text())
    for sample in job["samples"].values():
        sample["files"] = str(shared / "jobs" / sample["files"])
    summary = mvatool.train(job | {"methods": METHODS, "output": str(tmp_path)}, plots=False)
    ours = {method: found["auc_test"] for method, found in summary["methods"].items()}
    theirs = TMVA[name] | {"forest": TMVA[name]["adaboost"]}
    assert not {method: ours[method] for method in theirs if ours[method] < theirs[method] - 0.003}


TRAIN_TMVA = """
import json, sys
import numpy as np, ROOT
analysis, settings, data = sys.argv[1], json.loads(sys.argv[2]), np.load("data.npz")
output = ROOT.TFile("tmva.root", "RECREATE")
factory = ROOT.TMVA.Factory("job", output, f"Silent:!DrawProgressBar:AnalysisType={analysis}")
loader, regression = ROOT.TMVA.DataLoader("loader"), analysis == "Regression"
for k in range(len(data["x"])):
    loader.AddVariable(f"x{k}", "F")
if regression:
    loader.AddTarget("y")
for number, (x, y) in enumerate(zip(data["x"].T.tolist(), data["y"].tolist())):
    side = ROOT.TMVA.Types.kTesting if number % 2 else ROOT.TMVA.Types.kTraining
    values = ROOT.std.vector["double"](x + [y] * regression)
    loader.AddEvent("Regression" if regression else f"c{y}", side, values, 1.0)
loader.PrepareTrainingAndTestTree(ROOT.TCut(""), "NormMode=NumEvents")
for name, options in settings.items():
    factory.BookMethod(loader, ROOT.TMVA.Types.kBDT, name, options)
factory.TrainAllMethods()
factory.TestAllMethods()
factory.EvaluateAllMethods()
output.Close()
"""
BAGGED = "BoostType=Grad:Shrinkage=0.1:UseBaggedBoost:BaggedSampleFraction=0.5:nCuts=20"


def scored_by_tmva(root, folder, analysis, settings, x, y):
    np.savez(folder / "data.npz", x=x, y=y)
    root.python(TRAIN_TMVA, analysis, json.dumps(settings), cwd=folder)
    with uproot.open(folder / "tmva.root") as file:
        return file["loader/TestTree"].arrays(library="np")


def test_multiclass_is_as_good_as_tmva_and_lightgbm(shared, root, tmp_path):
    from lightgbm import LGBMClassifier

    with uproot.open(shared / "data/tmva-tutorial/tmva_multiclass_example.root") as file:
        x = np.hstack([list(file[tree].arrays(library="np").values()) for tree in file])
    label = np.arange(4).repeat(x.shape[1] // 4)
    ours = fit("bdt", Events.of(x[:, ::2], label[::2]), "multiclass").predictor.predict(x[:, 1::2])
    lightgbm = LGBMClassifier(verbose=-1, n_jobs=1).fit(x[:, ::2].T, label[::2]).booster_
    settings = {"BDTG": f"NTrees=1000:MaxDepth=2:{BAGGED}"}
    tmva = scored_by_tmva(root, tmp_path, "multiclass", settings, x, label)
    results = [
        (label[1::2], softmax(ours.T, axis=1)),
        (label[1::2], lightgbm.predict(x[:, 1::2].T)),
        (tmva["classID"], softmax(np.log(tmva["BDTG"].tolist()), axis=1)),
    ]
    losses = [log_loss(*result) for result in results]
    aucs = [roc_auc_score(*result, multi_class="ovr") for result in results]
    assert np.argmin(losses) == np.argmax(aucs) == 0


def test_regression_is_as_good_as_tmva_and_lightgbm(shared, root, tmp_path):
    from lightgbm import LGBMRegressor

    with uproot.open(shared / "data/tmva-tutorial/tmva_reg_example.root") as file:
        *x, y = file["TreeR"].arrays(["var1", "var2", "fvalue"], library="np").values()
    x = np.array(x)
    ours = fit("bdt", Events.of(x[:, ::2], target=y[::2]), "regression").predictor
    lightgbm = LGBMRegressor(verbose=-1, n_jobs=1).fit(x[:, ::2].T, y[::2]).booster_
    settings = {
        "BDTG": f"NTrees=2000:MaxDepth=4:{BAGGED}",
        "BDT": "NTrees=100:MinNodeSize=1.0%:BoostType=AdaBoostR2:nCuts=20:PruneStrength=30:"
        "SeparationType=RegressionVariance:PruneMethod=CostComplexity",
    }
    tmva = scored_by_tmva(root, tmp_path, "Regression", settings, x, y)
    residuals = [p - y[1::2] for p in (ours.predict(x[:, 1::2]), lightgbm.predict(x[:, 1::2].T))]
    residuals += [np.ravel(tmva[name].tolist()) - tmva["y"] for name in settings]
    assert np.argmin([np.mean(residual**2) for residual in residuals]) == 0
