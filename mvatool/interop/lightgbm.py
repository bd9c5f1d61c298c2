"""LightGBM's text models."""

import re

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Task
from mvatool.interop.source import MOST_OUTPUTS, features, imported, unsupported
from mvatool.interop.trees import Tree, above, at_least, forest_of
from mvatool.model.combinations import Chain, Stack
from mvatool.model.elementwise import ZERO, Elementwise
from mvatool.model.limits import MOST_PARTS, limit
from mvatool.model.links import Link
from mvatool.model.model import Model
from mvatool.model.predictor import Predictor, require

_PLAIN = "regression regression_l1 huber fair quantile mape custom"
OBJECTIVES: dict[str, tuple[Task, Link]] = {
    "binary": ("classification", "logistic"),
    "cross_entropy": ("classification", "logistic"),
    "multiclass": ("multiclass", "softmax"),
    "multiclassova": ("multiclass", "logistic"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), ("regression", "exp")),
    **dict.fromkeys(_PLAIN.split(), ("regression", "identity")),
}
# The bits of a node's `decision_type`. With neither of the last two, NaN counts as zero.
CATEGORICAL, MISSING_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8


def read_lightgbm(text: str, name: str) -> Model:
    limit(text.count("\n"), MOST_PARTS, "lines")
    body, end, _ = text.partition("\nend of trees")
    if not end:
        raise UserError("this LightGBM model is cut short: it lacks 'end of trees'")
    header, *blocks = map(_settings, re.split(r"\nTree=", body))
    objective, *details = header.get("objective", "custom").split()
    if objective not in OBJECTIVES or "sqrt" in details:
        raise unsupported(f"LightGBM's objective '{header['objective']}'")
    task, link = OBJECTIVES[objective]
    variables = features(header["feature_names"].split(" "))
    outputs = limit(int(header["num_tree_per_iteration"]), MOST_OUTPUTS, "outputs")
    require(outputs > 0 and len(blocks) % outputs == 0, "an iteration is incomplete")

    factor = float(dict(detail.split(":") for detail in details).get("sigmoid", 1))
    if "average_output" in header:
        factor *= outputs / len(blocks)
    trees = [_tree(block, len(variables), factor) for block in blocks]
    forest = forest_of(trees, np.arange(len(trees)) % outputs, np.zeros(outputs))
    predictor: Predictor = forest
    if np.any(forest.variable >= len(variables)):
        predictor = Chain.of(Stack((Chain(()), Elementwise("zero_is_missing"))), forest)
    provenance = {"tool": "LightGBM", "method": objective}
    scores = [str(k) for k in range(outputs)]
    return imported(name, task, variables, [predictor], link, scores, provenance)


def _settings(block: str) -> dict[str, str]:
    return dict(line.rstrip("\r").partition("=")[::2] for line in block.split("\n"))


def _tree(block: dict[str, str], inputs: int, factor: float) -> Tree:
    """Nodes for which zero is missing cut on a second copy of the inputs, where it is NaN."""
    if block.get("is_linear", "0") != "0":
        raise unsupported("LightGBM's linear trees")
    variable, kind, left, right = (
        np.array(block.get(key, "").split(), int)
        for key in ("split_feature", "decision_type", "left_child", "right_child")
    )
    cut, leaves = (np.array(block.get(k, "").split(), float) for k in ("threshold", "leaf_value"))
    if np.any(kind & CATEGORICAL):
        raise unsupported("LightGBM's categorical splits")
    require(len(leaves) == len(variable) + 1, "a tree's nodes and leaves do not match")
    require(np.all((variable >= 0) & (variable < inputs)), "a tree cuts on an unknown variable")
    has_default = kind & (ZERO_IS_MISSING | NAN_IS_MISSING)
    nodes = (
        np.where(kind & ZERO_IS_MISSING, variable + inputs, variable),
        np.where(np.abs(cut) <= ZERO, np.where(cut < 0, at_least(-ZERO), ZERO), above(cut)),
        np.where(has_default, (kind & MISSING_LEFT) == 0, cut < 0),
        # Leaf k is written as ~k; here the leaves follow the nodes.
        *(np.where(child < 0, len(variable) + ~child, child) for child in (left, right)),
    )
    padded = (np.append(part, np.full(len(leaves), -1)) for part in nodes)
    return Tree._make([*padded, np.append(np.zeros(len(variable)), leaves * factor)])
