"""XGBoost's JSON models."""

import json
import logging
from typing import Any

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array, Task
from mvatool.interop.source import MOST_OUTPUTS, MOST_VARIABLES, features, imported, unsupported
from mvatool.interop.trees import Tree, at_least, forest_of
from mvatool.model.combinations import Chain
from mvatool.model.fill import Fill
from mvatool.model.limits import MOST_PARTS, limit
from mvatool.model.linear import Affine
from mvatool.model.links import Link
from mvatool.model.model import Model
from mvatool.model.predictor import Predictor, require

log = logging.getLogger(__name__)

_PLAIN = "squarederror linear squaredlogerror pseudohubererror absoluteerror quantileerror"
OBJECTIVES: dict[str, tuple[Task, Link]] = {
    "binary:logistic": ("classification", "logistic"),
    "binary:logitraw": ("classification", "identity"),
    "multi:softprob": ("multiclass", "softmax"),
    "multi:softmax": ("multiclass", "softmax"),
    "reg:logistic": ("regression", "logistic"),
    "reg:gamma": ("regression", "exp"),
    "reg:tweedie": ("regression", "exp"),
    "count:poisson": ("regression", "exp"),
    **{f"reg:{loss}": ("regression", "identity") for loss in _PLAIN.split()},
}


def read_xgboost(text: str, name: str) -> Model:
    limit(text.count("[") + text.count("{"), MOST_PARTS, "JSON lists and objects")
    document = json.loads(text)
    if "learner" not in document:
        raise UserError('this JSON is no XGBoost model; write one with save_model("model.json")')
    learner = document["learner"]
    sizes, objective = learner["learner_model_param"], learner["objective"]["name"]
    if objective not in OBJECTIVES:
        raise unsupported(f"XGBoost's objective '{objective}'")
    task, link = OBJECTIVES[objective]
    inputs = limit(int(sizes["num_feature"]), MOST_VARIABLES, "variables")
    outputs = max(1, int(sizes["num_class"]), int(sizes.get("num_target", 1)))
    limit(outputs, MOST_OUTPUTS, "outputs")
    names = learner.get("feature_names") or [f"f{k}" for k in range(inputs)]
    require(len(names) == inputs, "the features and their names differ in number")

    base = np.broadcast_to(_base_margin(sizes["base_score"], link), outputs)
    booster = learner["gradient_booster"]
    if booster["name"] == "gblinear":
        predictor = _linear(booster["model"]["weights"], inputs, base)
    else:
        predictor = _forest(booster, base, _rounds_in_use(learner.get("attributes", {})))
    version = ".".join(map(str, document.get("version", [])))
    provenance = {"tool": f"XGBoost {version}", "method": f"{booster['name']}, {objective}"}
    task = "multiclass" if task == "classification" and outputs > 1 else task
    scores = [str(k) for k in range(outputs)]
    return imported(name, task, features(names), [predictor], link, scores, provenance)


def _base_margin(text: str, link: Link) -> Array:
    """The file holds it after the link, except for softmax; from XGBoost 3.1 on, as a list."""
    score = np.array(text.strip("[]").split(","), np.float32).astype(float)
    if link == "logistic":
        score = score / (1 - score)
    return np.log(score) if link in ("exp", "logistic") else score


def _rounds_in_use(attributes: dict[str, str]) -> int | None:
    """After early stopping, XGBoost's scikit-learn classes use fewer rounds than a Booster does."""
    if "best_iteration" not in attributes:
        return None
    rounds = int(attributes["best_iteration"]) + 1
    if "scikit_learn" in attributes:
        log.info("using XGBoost's best %d rounds, as its scikit-learn classes do", rounds)
        return rounds
    log.info("using all of XGBoost's rounds, as Booster.predict does; the best was %d", rounds)
    return None


def _forest(booster: dict[str, Any], base: Array, rounds: int | None) -> Predictor:
    if booster["name"] not in ("gbtree", "dart"):
        raise unsupported(f"XGBoost's booster '{booster['name']}'")
    model = booster.get("gbtree", booster)["model"]
    # XGBoost 3.4 keeps dropout's weights in the model; its older `dart` has them beside it.
    weights = (model | booster).get("weight_drop") or [1.0] * len(model["trees"])
    per_round = len(base) * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
    used = slice(rounds and rounds * per_round)
    trees = [_tree(*each) for each in zip(model["trees"][used], weights[used], strict=True)]
    require(len(model["tree_info"]) == len(weights), "a tree has no output")
    return forest_of(trees, model["tree_info"][used], base)


def _tree(tree: dict[str, Any], weight: float) -> Tree:
    if any(tree.get("split_type", ())):
        raise unsupported("XGBoost's categorical splits")
    if int(tree["tree_param"].get("size_leaf_vector", 0)) > 1:
        raise unsupported("XGBoost's vector leaves (multi_strategy='multi_output_tree')")
    left, right = np.array(tree["left_children"], int), np.array(tree["right_children"], int)
    variable, cut = np.array(tree["split_indices"], int), np.array(tree["split_conditions"], float)
    require(np.all(variable[left != -1] >= 0), "a tree cuts on a variable that does not exist")
    goes_right = ~np.array(tree["default_left"], bool)
    # A leaf keeps its value where a node keeps its cut.
    variable = np.where(left == -1, -1, variable)
    return Tree(variable, at_least(cut), goes_right, left, right, cut * weight)


def _linear(weights: list[float], inputs: int, base: Array) -> Predictor:
    table = np.array(weights, float).reshape(inputs + 1, len(base))
    missing_adds_nothing = Fill(np.zeros(inputs, np.float32), np.zeros(0, np.int32))
    return Chain.of(missing_adds_nothing, Affine(table[:-1].T.copy(), table[-1] + base))
