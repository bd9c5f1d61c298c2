"""The options of TMVA's BDT and RuleFit."""

import math
from typing import Any

from mvatool.errors import UserError
from mvatool.interop.options.string import OptionString

DEEPEST, MOST_CUTS = 20, 255
BOOSTS = {
    "AdaBoost": "adaboost",
    "RealAdaBoost": "real_adaboost",
    "AdaBoostR2": "gradient",
    "Grad": "gradient",
    "Bagging": "bagging",
}
GRAD_LOSSES = {"Huber": "huber", "LeastSquares": "quadratic", "AbsoluteDeviation": "quantile"}
R2_LOSSES = {"Quadratic": "quadratic", "Linear": "quantile", "Exponential": "huber"}


def forest(string: OptionString) -> dict[str, Any]:
    return bdt(string, default_boost="Bagging")


def bdt(string: OptionString, default_boost: str = "") -> dict[str, Any]:
    default_boost = default_boost or (
        "AdaBoostR2" if string.job.task == "regression" else "AdaBoost"
    )
    if string.job.task == "multiclass" and default_boost == "AdaBoost":
        default_boost = "Grad"  # as TMVA does, having no other
    boost = string.choice("BoostType", default_boost, BOOSTS)
    options = _growth(string, by_gini=boost != "gradient" and string.job.task != "regression")
    share = string.number("BaggedSampleFraction", string.number("GradBaggingFraction", 0.6))
    is_bagged = string.flag("UseBaggedBoost", string.flag("UseBaggedGrad", False))
    if is_bagged or boost == "bagging":
        options["row_sample"] = share
    votes = string.flag("UseYesNoLeaf", True)
    if boost == "bagging":
        string.differs("bagged trees average their leaves' purities")
        options |= {"type": "forest", "shrink": 0}
    elif string.text("BoostType", default_boost).lower() == "grad":
        options |= {"boost": boost, "learning_rate": string.number("Shrinkage", 1), "l2": 0}
        if string.job.task == "regression":
            options["loss"] = string.choice("RegressionLossFunctionBDTG", "Huber", GRAD_LOSSES)
            string.differs("Huber's threshold follows the median residual", "HuberQuantile")
    elif boost == "gradient":
        string.warnings.append(
            "mvatool has no AdaBoostR2, TMVA's default in regression, and trains gradient boosting"
        )
        options |= {"boost": boost, "loss": string.choice("AdaBoostR2Loss", "Quadratic", R2_LOSSES)}
    else:
        options["boost"] = boost if votes else "real_adaboost"
        options["learning_rate"] = string.number("AdaBoostBeta", 0.5)
    # These belong to the other boost types, and TMVA ignores them too.
    string.skip("Shrinkage AdaBoostBeta AdaBoostR2Loss RegressionLossFunctionBDTG HuberQuantile")
    if string.flag("UseFisherCuts", False):
        string.warnings.append(
            "mvatool has no UseFisherCuts, and trains trees that cut on one variable at a time"
        )
    string.skip("MinLinCorrForFisher UseExclusiveVars")
    return options


def _growth(string: OptionString, by_gini: bool) -> dict[str, Any]:
    regression = string.job.task == "regression"
    string.skip("DoBoostMonitor PruneStrength PruningValFraction UseNTrainEvents")
    string.only(
        PruneMethod="NoPruning", NodePurityLimit=0.5, SigToBkgFraction=1, UseWeightedTrees=True
    )
    string.only(DoPreselection=False, SkipNormalization=False)
    if by_gini:
        string.only(SeparationType="GiniIndex")
    string.skip("SeparationType")  # Regression trees always use the variance.
    depth = string.count("MaxDepth", 50 if regression else 3)
    if (nodes := string.count("NNodesMax", 0)) > 0:
        depth = min(depth, max(1, math.ceil(math.log2(nodes + 1)) - 1))
    share = string.number("MinNodeSize", 0.2 if regression else 5, unit="%") / 100
    if not 0 <= share < 0.5:
        raise UserError("MinNodeSize must be from 0% to below 50%")
    cuts = string.count("nCuts", 20)
    string.differs(
        f"cuts are spaced by quantile, at most {MOST_CUTS} for each variable, and a tree has at "
        f"most {DEEPEST} levels"
    )
    return {
        "trees": string.count("NTrees", 800),
        "depth": min(depth, DEEPEST),
        "min_leaf": string.count("nEventsMin", 0) or share,
        "cuts": cuts if 0 < cuts < MOST_CUTS else MOST_CUTS,
        "column_sample": _column_sample(string),
    }


def _column_sample(string: OptionString) -> float:
    variables, used = string.job.variables, string.count("UseNvars", 0)
    if not string.flag("UseRandomisedTrees", False):
        string.skip("UsePoissonNvars")
        return 1
    string.differs("every node tries the same number of variables", "UsePoissonNvars")
    return min(1, (used or int(math.sqrt(variables) + 0.6)) / variables)


def rulefit(string: OptionString) -> dict[str, Any]:
    terms = {"ModRuleLinear": "both", "ModRule": "rules", "ModLinear": "linear"}
    options = {
        "trees": string.count("NTrees", 20),
        "terms": string.choice("Model", "ModRuleLinear", terms),
        "min_leaf": string.number("fEventsMin", 0.1),
    }
    string.differs(
        "the rules come from gradient boosting, and the lasso chooses among them",
        "RuleFitModule ForestType MinImp RuleMinDist fEventsMax nCuts LinQuantile GD* RF*",
    )
    return options
