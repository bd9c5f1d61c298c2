"""TMVA's boosted decision trees."""

from xml.etree.ElementTree import Element

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.interop.source import unsupported
from mvatool.interop.tmva.document import Setup, child
from mvatool.interop.tmva.transforms import select
from mvatool.interop.trees import Tree, above, at_least, first_match, forest_of
from mvatool.model.combinations import Chain, Regions, Stack
from mvatool.model.elementwise import Elementwise
from mvatool.model.foreign import WeightedMedian
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor, require
from mvatool.threads import blocks

BOOST_TYPES = ("adaboost", "realadaboost", "adacost", "bagging", "regboost", "adaboostr2", "grad")
# Each Fisher cut is one more input of the forest, so trees that have them are scored in groups.
TREES_PER_GROUP = 32
JUST_ABOVE_ZERO = float(np.finfo(np.float32).smallest_subnormal)


def read_bdt(setup: Setup) -> Predictor:
    boost = setup.option("BoostType", "AdaBoostR2" if setup.task == "regression" else "AdaBoost")
    if boost not in BOOST_TYPES:
        raise unsupported(f"TMVA's BoostType '{boost}'")
    trees, inputs = setup.weights.findall("BinaryTree"), len(setup.variables)
    require(trees, "it has no trees")
    weight = np.array([tree.attrib["boostWeight"] for tree in trees], np.float32).astype(float)
    leaf, number, ones = _leaf_attribute(setup, boost), np.arange(len(trees)), np.ones(len(trees))

    def total(factor: Array, output: Array, base: Array) -> Predictor:
        return _weighted_sum(trees, inputs, leaf, factor, output, base)

    if setup.task == "multiclass":
        return total(ones, number % len(setup.scores), np.zeros(len(setup.scores)))
    if setup.task == "regression" and boost == "adaboostr2":
        return WeightedMedian(total(ones, number, 0 * ones), weight)
    if setup.task == "regression" and boost == "grad":
        return total(ones, 0 * number, weight[:1])
    if boost == "grad":
        response = Chain.of(total(ones, 0 * number, np.zeros(1)), Elementwise("tanh"))
    else:
        require(np.isfinite(weight).all(), "a boostWeight is not finite")
        if not setup.flag("UseWeightedTrees", True) and np.ptp(weight):
            weight = weight if setup.repeats_fault("ignores UseWeightedTrees=False") else ones
        shares = weight / weight.sum() if weight.sum() > np.finfo(float).eps else 0 * ones
        response = total(shares, 0 * number, np.zeros(1))
    if setup.task == "classification" and setup.flag("DoPreselection", False):
        return _preselected(response, setup.weights, inputs)
    return response


def _leaf_attribute(setup: Setup, boost: str) -> str:
    kind = setup.weights.get("TreeType") or setup.weights.attrib["AnalysisType"]
    if int(kind) == 1:
        return "res"
    votes = setup.task == "classification" and boost != "grad" and setup.flag("UseYesNoLeaf", True)
    return "nType" if votes else "purity"


def _weighted_sum(
    trees: list[Element], inputs: int, leaf: str, factor: Array, output: Array, base: Array
) -> Predictor:
    oblique = any(node.get("fC0") for tree in trees for node in tree.iter())
    groups = []
    for group in blocks(len(trees), TREES_PER_GROUP if oblique else len(trees)):
        planes: list[list[float]] = []
        read = [
            _tree(child(tree, "Node"), inputs, leaf, scale, planes)
            for tree, scale in zip(trees[group], factor[group], strict=True)
        ]
        if not oblique:
            return forest_of(read, output, base)
        table = np.reshape(planes, (-1, inputs + 1))
        distances = Affine(table[:, :-1].copy(), table[:, -1].copy())
        used, own = np.unique(output[group], return_inverse=True)
        forest = forest_of(read, own, np.zeros(len(used)))
        groups.append((Chain.of(Stack((Chain(()), distances)), forest), used))
    members, used_by_each = zip(*groups, strict=True)
    belongs = np.arange(len(base))[:, None] == np.concatenate(used_by_each)
    return Chain.of(Stack(members), Affine(belongs.astype(float), base))


def _tree(root: Element, inputs: int, leaf: str, scale: float, planes: list[list[float]]) -> Tree:
    """Adds a row to `planes` for each Fisher cut, whose distance the node then compares with 0."""
    nodes, rows = [root], []
    for node in nodes:
        given = node.attrib
        if int(given["nType"]):
            rows.append((-1, 0.0, 0, 0, _leaf_value(given, leaf)))
            continue
        variable, cut = int(given["IVar"]), float(given["Cut"])
        if int(given.get("NCoef", 0)):
            planes.append(_plane(given, inputs))
            variable, cut = inputs + len(planes) - 1, JUST_ABOVE_ZERO
        elif not 0 <= variable < inputs:
            raise UserError(f"a tree cuts on a variable that does not exist (IVar={variable})")
        sides = [each.get("pos") for each in node]
        require(sides in (["l", "r"], ["r", "l"]), "a node lacks a child")
        first_is_above = (sides[0] == "r") == bool(int(given["cType"]))
        below, at_or_above = len(nodes) + first_is_above, len(nodes) + 1 - first_is_above
        rows.append((variable, cut, below, at_or_above, 0.0))
        nodes += node
    variables, cuts, left, right, value = zip(*rows, strict=True)
    values = np.array(value, np.float32).astype(float) * scale
    return Tree(variables, at_least(cuts), np.zeros(len(rows), bool), left, right, values)


def _plane(given: dict[str, str], inputs: int) -> list[float]:
    require(int(given["NCoef"]) == inputs + 1, "a Fisher cut has the wrong number of terms")
    *slopes, offset = (float(given[f"fC{k}"]) for k in range(inputs + 1))
    return [*slopes, offset - float(np.float32(float(given["Cut"])))]


def _leaf_value(given: dict[str, str], leaf: str) -> float:
    if leaf == "purity" and leaf not in given:  # TMVA 4.0 kept the sums of weights instead.
        return float(given["nS"]) / (float(given["nS"]) + float(given["nB"]))
    return float(given[leaf])


def _preselected(response: Predictor, weights: Element, inputs: int) -> Predictor:
    """Events beyond the range of the other class get +1 or -1. The last rule to match wins."""
    rules = []
    for variable in range(inputs):
        for side, value in (("LowBkg", -1), ("LowSig", 1), ("HighBkg", -1), ("HighSig", 1)):
            key, is_above = f"Preselection{side}Var{variable}", side.startswith("High")
            if int(weights.get(key, 0)):
                cut = float(weights.attrib[f"{key}Value"])
                threshold = above(cut if is_above else np.nextafter(cut, -np.inf))
                rules.append((variable, float(threshold), is_above, float(value)))
    verdict = forest_of([first_match(rules[::-1], 0)], 0, 0)
    always = Affine(np.zeros((1, inputs)), np.ones(1))
    choice = Regions(np.array([0, 1], np.int32), (select([0]), select([2])), np.zeros(1))
    return Chain.of(Stack((verdict, always, response)), choice)
