"""A whole job beside TMVA

Cuts, Fisher, H-matrix, likelihood, PDERS, kNN, SVM, RuleFit, MLP, BNN, AdaBoost and gradient
boosting, trained and tested on the same events, as one process on one thread. TMVA has the settings
of its classification tutorial and draws no plots; mvatool has its defaults and writes its report.
On HIGGS, TMVA is spared its PDERS, which takes minutes. In the last rows TMVA's time is that of ten
more trees, times ten, so its set-up is not counted.
"""

import json

import numpy as np

from benchmarks import tmva
from benchmarks.bench_trees import ours
from benchmarks.harness import MVATOOL, SHARED, Row, process_seconds, seconds, synthetic
from tests.toys import read_tree, write_tree

# Our options, by the name of the method in TMVA's tutorial.
METHODS = {
    "CutsGA": {"type": "cuts"},
    "Fisher": {"type": "fisher"},
    "HMatrix": {"type": "qda"},
    "Likelihood": {"type": "likelihood"},
    "PDERS": {"type": "pders"},
    "KNN": {"type": "knn"},
    "SVM": {"type": "svm"},
    "RuleFit": {"type": "rulefit"},
    "MLP": {"type": "mlp"},
    "MLPBNN": {"type": "bnn"},
    "BDT": {"type": "bdt", "boost": "adaboost"},
    "BDTG": {"type": "bdt"},
}


def class_trees(folder, x, label):
    """Files of signal and background, as `tmva.training` takes them."""
    classes = {}
    for number, name in enumerate(("Signal", "Background")):
        columns = {f"x{k}": values[label == number] for k, values in enumerate(x)}
        classes[name] = write_tree(folder / f"{name}.root", columns), "events"
    return classes


def whole_job(folder, job):
    results = folder / job
    command = [*MVATOOL, "train", SHARED / f"jobs/{job}.yaml", "--output", results, "--retrain"]
    command += ["--threads", 1, "--set", f"methods={json.dumps(METHODS)}"]
    own = process_seconds(command, 2)
    methods = json.loads((results / "summary.json").read_text())["methods"]

    # TMVA takes its training events from the start of each tree.
    trees = [read_tree(results / "scores.root", name) for name in ("TrainTree", "TestTree")]
    names = [name for name, values in trees[0].items() if values.dtype == np.float32]
    x = np.hstack([[tree[name] for name in names] for tree in trees])
    classes = class_trees(results, x, np.concatenate([tree["classID"] for tree in trees]))
    split = "nTrain_Signal={}:nTrain_Background={}:SplitMode=Block".format(
        *np.bincount(trees[0]["classID"])
    )
    tutorial = tmva.tutorial_methods()
    booked = {name: tutorial[name] for name in METHODS if (job, name) != ("higgs", "PDERS")}
    # Without the range and direction that the tutorial sets for its own variables.
    booked["CutsGA"] = (
        "Cuts",
        "FitMethod=GA:EffSel:Steps=30:Cycles=3:PopSize=400:SC_steps=10:SC_rate=5:SC_factor=0.95",
    )
    variables = [f"x{k}" for k in range(len(x))]
    request = tmva.training(results / "tmva", classes, variables, booked, split=split, test=True)
    theirs, trained = seconds(lambda: tmva.train(request), 1)
    best = max(m["auc_test"] for m in methods.values()), max(t.auc for t in trained.values())
    return Row(
        f"Twelve methods on {job}", own, "TMVA", theirs, 5, "best AUC {:.4f}, {:.4f}".format(*best)
    )


def large_forests(folder):
    x, label = synthetic(1_000_000)
    classes, variables = class_trees(folder, x, label), [f"x{k}" for k in range(len(x))]
    split = "nTest_Signal=100:nTest_Background=100"
    methods = {
        f"d{depth}t{trees}": (
            "BDT",
            f"NTrees={trees}:MaxDepth={depth}:BoostType=Grad:Shrinkage=0.1:MinNodeSize=0.1%",
        )
        for depth in (3, 6)
        for trees in (1, 11)
    }
    trained = tmva.train(tmva.training(folder, classes, variables, methods, split=split))
    for depth in (3, 6):
        own, _ = seconds(lambda: ours(x, label, trees=100, depth=depth), 2)  # noqa: B023
        theirs = 10 * (trained[f"d{depth}t11"].seconds - trained[f"d{depth}t1"].seconds)
        check = "TMVA with its default of 20 cuts"
        yield Row(
            f"Train 100 trees of depth {depth} on a million events", own, "TMVA", theirs, 40, check
        )


def run(folder):
    yield whole_job(folder, "magic")
    yield whole_job(folder, "higgs")
    yield from large_forests(folder)
