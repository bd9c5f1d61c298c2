"""Every method on real data

Test AUC with signed weights, and in brackets the training seconds on one thread, with no options.
Odd entries are the test sample; 3,000 to 11,000 events train. The data are TMVA's four Gaussians
(example), VBF against gluon-fusion Higgs production (vbf), the MAGIC telescope, the UCI HIGGS set,
the ATLAS HiggsML challenge, and ATLAS Open Data's ZZ against WZ (diboson). The libraries have their
defaults, balanced classes and absolute weights. A star would mark a method that is `overtrained`.
"""

import json

import lightgbm
import numpy as np
import xgboost
from catboost import CatBoostClassifier

import mvatool
from benchmarks.harness import SHARED, seconds
from mvatool.compose.registry import MODULES
from tests.toys import read_tree, signed_auc

JOBS = ("example", "vbf", "magic", "higgs", "higgsml", "diboson")
HEADER = f"| Method | {' | '.join(JOBS)} |\n|---|{'--:|' * len(JOBS)}"
METHODS = {kind: {} for kind in MODULES if kind != "category"}
METHODS["adaboost"] = {"type": "bdt", "boost": "adaboost"}
LIBRARIES = {
    "XGBoost": lambda: xgboost.XGBClassifier(n_jobs=1),
    "LightGBM": lambda: lightgbm.LGBMClassifier(n_jobs=1, verbose=-1),
    "CatBoost": lambda: CatBoostClassifier(
        thread_count=1, verbose=False, allow_writing_files=False
    ),
}


def library(make, results):
    train, test = (read_tree(results / "scores.root", name) for name in ("TrainTree", "TestTree"))
    variables = [name for name in test if test[name].dtype == np.float32]
    rows = [np.transpose([tree[name] for name in variables]) for tree in (train, test)]
    weight, label = np.abs(train["weight"]), train["classID"]
    weight *= len(weight) / 2 / np.bincount(label, weight)[label]
    time, model = seconds(lambda: make().fit(rows[0], 1 - label, sample_weight=weight), 1)
    score = model.predict_proba(rows[1])[:, 1]
    return f"{signed_auc(score, test['classID'], test['weight']):.4f} ({time:.1f})"


def column(job, results):
    settings = [f"methods={json.dumps(METHODS)}", "spectators=[]"]
    path = SHARED / f"jobs/{job}.yaml"
    summary = mvatool.train(path, output=results, settings=settings, plots=False, threads=1)
    cells = {
        f"`{name}`": "{auc_test:.4f} ({train_seconds:.1f})".format(**own) + "*" * own["overtrained"]
        for name, own in summary["methods"].items()
    }
    return cells | {name: library(make, results) for name, make in LIBRARIES.items()}


def run(folder):
    column("vbf", folder / "warm")
    columns = [column(job, folder / job) for job in JOBS]
    for name in columns[0]:
        yield f"| {name} | {' | '.join(each[name] for each in columns)} |"
