"""Boosted trees

In Python, on synthetic events with 28 variables. All tools grow the same number of trees with 255
bins and learning rate 0.1, and the times include binning. The peer is the fastest of XGBoost,
LightGBM (plain and quantised) and CatBoost. mvatool fits 90% of the million events and follows its
loss on the rest; on 10,000 events it fits 80%, and then again all of them.
"""

import catboost
import lightgbm
import numpy as np
import xgboost
from sklearn.metrics import roc_auc_score

from benchmarks.harness import Row, seconds, synthetic
from mvatool.events import Events
from mvatool.model.predictor import predict_in_blocks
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


def training(test_x, test_label):
    def aucs(forest, score):
        both = forest.predict(test_x)[0], score(test_x.T)
        return "AUC {:.4f}, {:.4f}".format(*(roc_auc_score(test_label == 0, s) for s in both))

    for events, depth, threads, target in (
        (1_000_000, 3, 1, 2), (1_000_000, 6, 1, 2), (1_000_000, 3, 2, 2), (1_000_000, 6, 2, 2),
        (10_000, 3, 1, 1), (10_000, 6, 1, 1),
    ):  # fmt: skip
        x, label = synthetic(events)
        repeats, options = (1, 2) if events > 10_000 else (5, 5), {"trees": 100, "depth": depth}
        own, forest = seconds(lambda: ours(x, label, threads, **options), repeats[1])  # noqa: B023
        times = {n: seconds(f, repeats[0]) for n, f in peers(x, label, 100, depth, threads).items()}
        name = min(times, key=lambda name: times[name][0])
        work = f"Train 100 trees of depth {depth} on {events:,} events, threads: {threads}"
        yield Row(work, own, name, times[name][0], target, aucs(forest, times[name][1]))


def scoring(test_x, test_label, folder):
    from mvatool import load

    x, label = synthetic(100_000)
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
    ladder = [(trees, depth) for trees in (100, 200, 400, 800, 1600) for depth in (3, 6)]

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


def run(folder):
    test_x, test_label = synthetic(200_000, seed=1)
    ours(test_x, test_label, trees=1).predict(test_x)
    yield from training(test_x, test_label)
    yield from scoring(test_x, test_label, folder)
