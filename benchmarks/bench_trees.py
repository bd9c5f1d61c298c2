"""Boosted trees

In Python, on synthetic events with 28 variables. All tools grow the same number of trees with 255
bins and learning rate 0.1, and the times include binning. The peer is the fastest of XGBoost,
LightGBM (plain and quantised) and CatBoost. mvatool has LightGBM's settings: every cut, no `l2` and
20 events in a leaf. It fits 90% of the million events and follows its loss on the rest; on 10,000
events it fits 80%, and then again all of them.
"""

import itertools
from functools import partial

import catboost
import lightgbm
import numpy as np
import xgboost
from sklearn.metrics import roc_auc_score

from benchmarks.harness import Row, seconds, synthetic, two_thread_row
from mvatool.events import Events
from tests.toys import fit


def peers(x, label, trees, depth, threads):
    """Functions that train, and return a function that scores (events, variables)."""
    rows, truth = np.ascontiguousarray(x.T), label == 0

    def with_xgboost():
        settings = {
            "objective": "binary:logistic",
            "max_depth": depth,
            "eta": 0.1,
            "nthread": threads,
        }
        data = xgboost.QuantileDMatrix(rows, truth, nthread=threads)
        return xgboost.train(settings, data, trees).inplace_predict

    def with_lightgbm(quantised):
        settings = {
            "objective": "binary",
            "max_depth": depth,
            "num_leaves": 2**depth,
            "verbose": -1,
        }
        settings |= {"num_threads": threads, "use_quantized_grad": quantised}
        return lightgbm.train(settings, lightgbm.Dataset(rows, truth), trees).predict

    def with_catboost():
        return train_catboost(
            rows,
            truth,
            threads,
            iterations=trees,
            depth=depth,
            learning_rate=0.1,
            bootstrap_type="No",
        )

    return {
        "XGBoost": with_xgboost,
        "LightGBM": lambda: with_lightgbm(False),
        "LightGBM quantised": lambda: with_lightgbm(True),
        "CatBoost": with_catboost,
    }


def train_catboost(rows, truth, threads, weight=None, **settings):
    quiet = {"thread_count": threads, "verbose": False, "allow_writing_files": False}
    model = catboost.CatBoostClassifier(**quiet, **settings).fit(rows, truth, sample_weight=weight)
    return lambda rows: model.predict(rows, prediction_type="RawFormulaVal", thread_count=1)


def ours(x, label, threads=1, **options):
    return fit("bdt", Events.of(x, label), threads=threads, **options).predictor


def run(folder):
    test_x, test_label = synthetic(200_000, seed=1)
    ours(test_x, test_label, trees=1).predict(test_x)
    for events, depth in itertools.product((1_000_000, 10_000), (3, 6)):
        yield from compare(*synthetic(events), depth, test_x, test_label)


def compare(x, label, depth, test_x, test_label):
    def auc(score):
        return roc_auc_score(test_label == 0, score)

    def train(threads):
        return ours(x, label, threads, trees=100, depth=depth, cuts=255, l2=0, min_leaf=20)

    large = len(label) > 10_000
    work, ranked = f"100 trees of depth {depth}, {len(label):,} events", None
    for threads in (1, 2) if large else (1,):
        trainers = peers(x, label, 100, depth, threads)
        # Only the two fastest on one thread are tried on two.
        times = {name: seconds(trainers[name], 1 if large else 5) for name in ranked or trainers}
        ranked = sorted(times, key=lambda name: times[name][0])[:2]
        theirs, score = times[ranked[0]]
        own, forest = seconds(partial(train, threads), 2 if large else 5)
        check = f"AUC {auc(forest.predict(test_x)[0]):.4f} and {auc(score(test_x.T)):.4f}"
        yield Row(f"{work}, threads: {threads}", own, ranked[0], theirs, 2 if large else 1, check)
    if large:
        yield two_thread_row(work, partial(train, 1), partial(train, 2), repeats=2)
