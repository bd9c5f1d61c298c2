"""Applying a model

`mvatool apply` as a whole process: 800 trees of depth 3 on 28 float32 branches of a compressed ROOT
file, on one thread unless stated. The peers read with uproot and libdeflate, and XGBoost scores its
own forest of that size, trained on the same events. A ratio of 0.77 to a bare read is 1.3 times its
time.
"""

import sys
from functools import partial

import numpy as np

import mvatool
from benchmarks.harness import MVATOOL, Row, process_seconds, seconds, two_thread_row
from benchmarks.ntuples import (
    BARE_READ,
    BLOCK,
    READING,
    columns,
    scores_in,
    train_forest,
    write_root,
)

SCRIPT = f"""{READING}
import numpy as np, xgboost
booster = xgboost.Booster({{"nthread": 1}}, model_file=sys.argv[1])
with uproot.recreate(sys.argv[3], compression=None) as file:
    tree = file.mktree("mva", {{"bdt": "f8"}})
    for block in blocks(sys.argv[2]):
        tree.extend({{"bdt": booster.inplace_predict(np.stack(block, axis=1)).astype(float)}})
"""


def train_xgboost(path):
    import xgboost

    *x, label = columns(50_000, seed=1).values()
    settings = {"objective": "binary:logistic", "max_depth": 3, "eta": 0.1, "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(np.transpose(x), label == 0), 800)
    booster.save_model(path)
    return booster


def auc(path):
    from sklearn.metrics import roc_auc_score

    return f"{roc_auc_score(columns(BLOCK)['label'] == 0, scores_in(path, BLOCK)):.4f}"


def run(folder):
    model, booster = train_forest(folder), train_xgboost(folder / "xgboost.ubj")
    ours, theirs = folder / "ours.root", folder / "theirs.root"

    def apply(path, threads=1, output=ours):
        return [*MVATOOL, "apply", model, path, "-o", output, "--force", "--threads", threads]

    yield from start_up(folder, apply(write_root(folder / "small.root", 1000)))
    yield one_event(mvatool.load(model), booster)
    path, work = write_root(folder / "events.root", 10**7), "10 million events"
    one = process_seconds(apply(path))
    script = [sys.executable, "-c", SCRIPT, folder / "xgboost.ubj", path, theirs]
    peer = process_seconds(script, 1)
    yield Row(work, one, "uproot + XGBoost", peer, 4, f"AUC {auc(ours)} and {auc(theirs)}")
    yield Row(work, one, "a bare read", process_seconds([*BARE_READ, path]), 1 / 1.3)
    two = folder / "two.root"
    runs = (partial(process_seconds, each, 1) for each in (apply(path), apply(path, 2, two)))
    row = two_thread_row(work, *runs, "equal scores", repeats=2)
    assert np.array_equal(scores_in(ours), scores_in(two))
    yield row


def start_up(folder, command):
    yield Row("`mvatool --help`", process_seconds([*MVATOOL, "--help"]), "the limit", 0.2, 1)
    cache = {"MVATOOL_CACHE": str(folder / "cache")}
    first, warm = process_seconds(command, 1, **cache), process_seconds(command, **cache)
    imports = process_seconds([sys.executable, "-c", "import uproot, numba"])
    yield Row("1,000 events", warm, "`import uproot, numba`", imports, 0.5)
    yield Row("What an empty compile cache adds", first - warm, "the limit", 5, 1)


def one_event(model, booster, calls=500):
    event = {name: values for name, values in columns(1).items() if name != "label"}

    def ours():
        return [model.predict(event) for _ in range(calls)]

    def theirs():
        return [
            booster.inplace_predict(np.stack(list(event.values()), axis=1)) for _ in range(calls)
        ]

    ours_us, theirs_us = (1e6 * seconds(work)[0] / calls for work in (ours, theirs))
    return Row("`predict` of one event", ours_us, "XGBoost", theirs_us, unit="µs")
