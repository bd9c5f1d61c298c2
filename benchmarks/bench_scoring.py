"""Scoring trees

In memory and on one thread. XGBoost's forests are imported, so both tools score the same trees.
"""

import itertools

import numpy as np
import xgboost
from sklearn.metrics import roc_auc_score

from benchmarks.bench_trees import ours, train_catboost
from benchmarks.harness import Row, seconds, synthetic
from mvatool import load
from mvatool.model.predictor import predict_in_blocks


def run(folder):
    test_x, test_label = synthetic(200_000, seed=1)
    x, label = synthetic(50_000)
    rows, test_rows = np.ascontiguousarray(x.T), np.ascontiguousarray(test_x.T)
    unbalanced = {"max_depth": 0, "max_leaves": 500, "grow_policy": "lossguide", "eta": 0.05}
    for work, trees, settings, target in (
        ("800 trees of depth 3", 800, {"max_depth": 3}, 20),
        ("400 trees of depth 6", 400, {"max_depth": 6}, 6),
        ("100 unbalanced trees of 500 leaves", 100, unbalanced, 2),
    ):
        settings = {"objective": "binary:logistic", "eta": 0.1} | settings
        booster = xgboost.train(settings, xgboost.QuantileDMatrix(rows, label == 0), trees)
        booster.set_param("nthread", 1)
        booster.save_model(folder / "model.json")
        model = load(folder / "model.json")
        own, raw = seconds(lambda: model.raw_from_table(test_x, None))  # noqa: B023
        theirs, expected = seconds(lambda: booster.inplace_predict(test_rows))  # noqa: B023
        check = f"same forest; differs by {np.abs(model.linked(raw)[0] - expected).max():.0e}"
        yield Row(f"Score {len(test_rows):,} events, {work}", own, "XGBoost", theirs, target, check)

    yield at_equal_auc(x, label, test_x, test_label)


def at_equal_auc(x, label, test_x, test_label):
    """Each tool's cheapest model that comes within 0.001 of the AUC that both can reach."""
    by_variable = np.asfortranarray(test_x.T)

    def own(trees, depth, rate):
        forest = ours(x, label, 2, trees=trees, depth=depth, learning_rate=rate, cuts=8)
        return seconds(lambda: predict_in_blocks(forest, test_x, 1)[0])

    def theirs(trees, depth, rate):
        settings = {"iterations": trees, "depth": depth, "learning_rate": rate}
        score = train_catboost(x.T, label == 0, 2, **settings)
        return seconds(lambda: score(by_variable))

    def ladder(tool):
        sizes = itertools.product((100, 200, 400, 800), (3, 6))
        timed = (tool(trees, depth, min(0.3, 150 / trees / depth)) for trees, depth in sizes)
        return [(time, roc_auc_score(test_label == 0, score)) for time, score in timed]

    ladders = ladder(own), ladder(theirs)
    best = [max(auc for _, auc in each) for each in ladders]
    first, second = (min(step for step in each if step[1] >= min(best) - 0.001) for each in ladders)
    check = f"AUC {first[1]:.4f}, {second[1]:.4f}; at best {best[0]:.4f}, {best[1]:.4f}"
    return Row("Each tool's cheapest model of equal AUC", first[0], "CatBoost", second[0], 2, check)
