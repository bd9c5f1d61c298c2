"""The options of TMVA's Cuts, Fisher, LD, Likelihood, PDERS, KNN and SVM."""

from typing import Any

from mvatool.errors import UserError
from mvatool.interop.options.string import OptionString

FITTERS = (
    "SampleSize Sigma Seed PopSize Steps Cycles SC_* ConvCrit SaveBest* Trim MaxCalls KernelTemp "
    "InitialTemp MinTemp Eps TempScale AdaptiveSpeed TempAdaptiveStep UseDefault*"
)


def no_options(string: OptionString) -> dict[str, Any]:
    return {}


def cuts(string: OptionString) -> dict[str, Any]:
    searches = {"GA": "genetic", "SA": "genetic", "MC": "random", "MCEvents": "random"}
    options: dict[str, Any] = {"search": string.choice("FitMethod", "GA", searches)}
    string.only(EffMethod="EffSel")
    string.skip("EffSel")
    if options["search"] == "random":
        options["tries"] = string.count("SampleSize", 100_000)
    else:
        options["population"] = string.count("PopSize", 300)
    shapes = {"NotEnforced": "two-sided"} | dict.fromkeys(("FSmart", "FMin", "FMax"), "one-sided")
    options["shape"] = string.choice("VarProp", "NotEnforced", shapes)
    string.differs("the search is mvatool's own", FITTERS)
    string.differs("the search finds each variable's range and direction", "CutRangeM* VarProp*")
    return options


def fisher(string: OptionString) -> dict[str, Any]:
    """Mahalanobis's coefficients and LD's are proportional to Fisher's."""
    string.choice("Method", "Fisher", dict.fromkeys(("Fisher", "Mahalanobis")))
    string.skip("Fisher Mahalanobis")
    if string.job.task == "regression":
        return {"type": "polynomial", "degree": 1}
    if string.count("Boost_Num", 0):
        string.skip("Boost_*")
        string.warnings.append(
            "mvatool has no boosted Fisher, and trains logistic regression, whose boundary is flat"
        )
        return {"type": "logistic"}
    return {}


def likelihood(string: OptionString) -> dict[str, Any]:
    string.skip("TransformOutput CheckHist*")
    bins = string.count("Nbins", 0)
    string.differs(
        "the densities are penalised fits whose smoothing the data choose",
        "PDFInterpol* NSmooth* MinNSmooth* MaxNSmooth* NAvEvtPerBin* Nbins* KDE*",
    )
    return {"bins": bins} if bins else {}


def pders(string: OptionString) -> dict[str, Any]:
    string.skip("NormTree")
    mode = string.choice(
        "VolumeRangeMode",
        "Adaptive",
        {m: m for m in ("Adaptive", "kNN", "RMS", "MinMax", "Unscaled")},
    )
    options: dict[str, Any] = {
        "metric": "raw" if mode in ("MinMax", "Unscaled") else "standardised"
    }
    events = (string.count("NEventsMin", 100) + string.count("NEventsMax", 200)) // 2
    width = string.number("DeltaFrac", 3)
    if mode in ("Adaptive", "kNN"):
        options |= {"volume": "adaptive", "events": events}
    elif mode == "MinMax":
        if string.text("VarTransform", "None").lower() != "none":
            raise UserError("VolumeRangeMode=MinMax has no equivalent after a VarTransform")
        options |= {"volume": "fixed", "width": 2 * width, "transform": ["normalise"]}
    else:
        options |= {"volume": "fixed", "width": width}
    options["kernel"] = (
        "flat" if string.text("KernelEstimator", "Box").lower() == "box" else "tapered"
    )
    string.differs(
        "the volume is found exactly, and every kernel but Box is one tapered shape",
        "MaxVIterations InitialScale GaussSigma",
    )
    return options


def knn(string: OptionString) -> dict[str, Any]:
    string.skip("BalanceDepth")
    string.only(UseWeight=True, Trim=False, UseLDA=False)
    options = {
        "k": string.count("nkNN", 20),
        "metric": "standardised" if string.number("ScaleFrac", 0.8) > 0 else "raw",
        "kernel": "tapered" if string.flag("UseKernel", False) else "flat",
    }
    string.differs(
        "variables are scaled to unit variance, and there is one kernel", "Kernel SigmaFact"
    )
    return options


def svm(string: OptionString) -> dict[str, Any]:
    string.only(Kernel="RBF")
    if (gamma := string.number("Gamma", 1)) <= 0:
        raise UserError("Gamma must be positive")
    string.differs("the solver runs until it meets its tolerance", "MaxIter")
    return {
        "metric": "raw",
        "width": (2 * gamma) ** -0.5,
        "C": string.number("C", 1),
        "tolerance": string.number("Tol", 0.01),
    }
