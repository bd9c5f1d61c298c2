"""XGBoost's and LightGBM's models, against their own predictions."""

import json

import numpy as np
import pytest

from mvatool.errors import UserError
from mvatool.workflows.load import load

pytestmark = pytest.mark.full

NAMES = ["pt", "eta", "n-jets", "sparse"]


def table(seed, count=1500):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 4)).astype(np.float32)
    x[:, 2], x[:, 3] = rng.poisson(2, count), x[:, 3] * (rng.random(count) < 0.5)
    signal = x[:, 0] + x[:, 1] * x[:, 2] / 2 + (x[:, 3] == 0) + rng.normal(size=count)
    x[rng.random(x.shape) < [0.1, 0 if seed == 0 else 0.1, 0, 0.1]] = np.nan
    return x, signal


X, SIGNAL = table(0)
LABELS = {
    "binary": SIGNAL > 1.5,
    "classes": np.digitize(SIGNAL, [-1, 1]),
    "real": SIGNAL + 10,
    "positive": np.exp(SIGNAL / 4),
    "two": np.column_stack([SIGNAL, -2 * SIGNAL + 3]),
}


def probes(model):
    """Fresh events, some of them on a threshold or one float32 step to either side."""
    x, _ = table(1)
    forest = model.members[0].predictor
    forest = getattr(forest, "steps", [forest])[-1]
    if hasattr(forest, "threshold"):
        cutting = np.flatnonzero((forest.variable >= 0) & (np.abs(forest.threshold) < 1e30))[:400]
        cut = forest.threshold[cutting]
        near = np.concatenate([np.nextafter(cut, -np.inf), cut, np.nextafter(cut, np.inf)])
        x[np.arange(len(near)), np.tile(forest.variable[cutting] % 4, 3)] = near
    return x


def assert_same(path, predict, names=NAMES):
    model = load(path)
    x = probes(model)
    scores = np.array(list(model.predict(dict(zip(names, x.T, strict=True))).values())).T
    np.testing.assert_allclose(scores, predict(x).reshape(scores.shape), rtol=2e-6, atol=2e-6)
    return model


@pytest.mark.parametrize(
    ("label", "settings"),
    [
        ("binary", {"objective": "binary:logistic"}),
        ("binary", {"objective": "binary:logistic", "base_score": 0.9}),
        ("binary", {"objective": "binary:logistic", "rate_drop": 0.3}),
        ("binary", {"objective": "binary:logitraw"}),
        ("binary", {"objective": "binary:logistic", "tree_method": "exact", "gamma": 5}),
        ("binary", {"objective": "binary:logistic", "booster": "gblinear"}),
        ("binary", {"objective": "reg:logistic"}),
        ("classes", {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2}),
        ("real", {"objective": "reg:squarederror"}),
        ("real", {"objective": "reg:absoluteerror"}),
        ("two", {"objective": "reg:squarederror"}),
        ("positive", {"objective": "count:poisson"}),
        ("positive", {"objective": "reg:gamma"}),
    ],
)
def test_xgboost(label, settings, tmp_path):
    import xgboost

    def matrix(x, y=None):
        return xgboost.DMatrix(x, y, feature_names=NAMES, nthread=1)

    booster = xgboost.train(settings | {"nthread": 1}, matrix(X, LABELS[label]), 12)
    booster.save_model(tmp_path / "my-model.json")
    model = assert_same(tmp_path / "my-model.json", lambda x: booster.predict(matrix(x)))
    assert model.name == "my_model"


def test_xgboosts_older_layout_of_dropout(tmp_path):
    import xgboost

    settings = {"objective": "binary:logistic", "rate_drop": 0.3, "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(X, LABELS["binary"], feature_names=NAMES), 12)
    document = json.loads(booster.save_raw("json"))
    trees = document["learner"]["gradient_booster"]
    dart = {"name": "dart", "weight_drop": trees["model"].pop("weight_drop"), "gbtree": trees}
    document["learner"]["gradient_booster"] = dart
    (tmp_path / "old.json").write_text(json.dumps(document))
    assert_same(tmp_path / "old.json", booster.inplace_predict)


def test_xgboost_stops_early_as_the_class_that_saved_it_does(tmp_path):
    import xgboost

    y, names = LABELS["binary"], ["f0", "f1", "f2", "f3"]
    classifier = xgboost.XGBClassifier(early_stopping_rounds=5, n_jobs=1)
    classifier.fit(X[:700], y[:700], eval_set=[(X[700:], y[700:])], verbose=False)
    classifier.save_model(tmp_path / "best.json")
    assert_same(tmp_path / "best.json", lambda x: classifier.predict_proba(x)[:, 1], names)
    booster = classifier.get_booster()
    booster.save_model(tmp_path / "all.json")
    assert_same(tmp_path / "all.json", booster.inplace_predict, names)


def test_xgboost_refusals(tmp_path):
    import xgboost

    kinds = {"feature_types": ["q", "q", "c", "q"], "enable_categorical": True}
    data = xgboost.DMatrix(X, X[:, 2] % 2, nthread=1, **kinds)
    booster = xgboost.train({"nthread": 1}, data, 2)
    for name, message in {"m.json": "categorical", "m.ubj": "no binary formats"}.items():
        booster.save_model(tmp_path / name)
        with pytest.raises(UserError, match=message):
            load(tmp_path / name)


def lightgbm_model(path, label, settings, **dataset):
    import lightgbm

    data = lightgbm.Dataset(X, label, feature_name=NAMES, **dataset)
    booster = lightgbm.train(settings | {"verbose": -1, "num_threads": 1}, data, 12)
    booster.save_model(path)
    return booster


@pytest.mark.parametrize(
    ("label", "settings"),
    [
        ("binary", {"objective": "binary"}),
        ("binary", {"objective": "binary", "sigmoid": 0.6, "zero_as_missing": True}),
        ("binary", {"objective": "cross_entropy", "use_missing": False}),
        ("binary", {"objective": "binary", "boosting": "rf", "feature_fraction": 0.5}),
        ("binary", {"objective": "binary", "min_data_in_leaf": 1400}),
        ("classes", {"objective": "multiclass", "num_class": 3}),
        ("classes", {"objective": "multiclassova", "num_class": 3}),
        ("real", {"objective": "regression", "boosting": "dart"}),
        ("positive", {"objective": "poisson"}),
    ],
)
def test_lightgbm(label, settings, tmp_path):
    booster = lightgbm_model(tmp_path / "m.txt", LABELS[label], settings)
    assert_same(tmp_path / "m.txt", lambda x: booster.predict(x, num_threads=1))


@pytest.mark.parametrize(
    ("settings", "dataset", "message"),
    [
        ({"linear_tree": True}, {}, "linear trees"),
        ({"reg_sqrt": True}, {}, "regression sqrt"),
        ({}, {"categorical_feature": [2]}, "categorical"),
    ],
)
def test_lightgbm_refusals(settings, dataset, message, tmp_path):
    lightgbm_model(tmp_path / "m.txt", X[:, 2] % 2, settings, **dataset)
    with pytest.raises(UserError, match=message):
        load(tmp_path / "m.txt")
