"""Scoring trees

In memory and on one thread. XGBoost's forests are imported, so both tools score the same trees.
"""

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

    # CatBoost's defaults set the AUC; each tool then takes its cheapest model that reaches it.
    def auc(score):
        return roc_auc_score(test_label == 0, score)

    goal = auc(train_catboost(rows, label == 0, 2)(test_rows)) - 0.001
    by_variable = np.asfortranarray(test_rows)
    ladder = [(trees, depth) for trees in (100, 200, 400, 800) for depth in (3, 6)]

    def cheapest(timed):
        reached, done = [], set()
        for trees, depth in ladder:
            if depth not in done:
                time, score = timed(trees, depth, min(0.3, 120 / trees / depth))
                if auc(score) >= goal:
                    reached.append((time, auc(score)))
                    done.add(depth)
        return min(reached)

    def time_ours(trees, depth, rate):
        forest = ours(x, label, 2, trees=trees, depth=depth, learning_rate=rate)
        return seconds(lambda: predict_in_blocks(forest, test_x, 1)[0])

    def time_catboost(trees, depth, rate):
        score = train_catboost(
            rows, label == 0, 2, iterations=trees, depth=depth, learning_rate=rate
        )
        return seconds(lambda: score(by_variable))

    (own, own_auc), (theirs, their_auc) = cheapest(time_ours), cheapest(time_catboost)
    check = f"AUC {own_auc:.4f}, {their_auc:.4f}"
    yield Row(
        "Score with each tool's cheapest model of equal AUC", own, "CatBoost", theirs, 2, check
    )
