"""Translate an option string, with TMVA's defaults for what it omits."""

import json
import logging
import re
from collections.abc import Callable
from typing import Any

from mvatool.errors import UserError
from mvatool.interop.options import networks, simple, trees
from mvatool.interop.options.string import OptionString, Surroundings

log = logging.getLogger(__name__)

TRANSLATIONS: dict[str, Callable[[OptionString], dict[str, Any]]] = {
    "bdt": trees.bdt,
    "forest": trees.forest,
    "rulefit": trees.rulefit,
    "mlp": networks.mlp,
    "bnn": networks.bnn,
    "cuts": simple.cuts,
    "fisher": simple.fisher,
    "qda": simple.no_options,
    "hmatrix": simple.no_options,
    "category": simple.no_options,
    "likelihood": simple.likelihood,
    "pders": simple.pders,
    "knn": simple.knn,
    "svm": simple.svm,
}
_SPELLINGS = {
    "normalise": "n norm normalise normalize",
    "decorrelate": "d deco decorrelate",
    "pca": "p pca",
    "gauss": "g gauss",
    "uniform": "u uniform",
    "": "none i ident identity",
}
TRANSFORMS = {word: ours for ours, words in _SPELLINGS.items() for word in words.split()}
DISPLAY = "H V VerbosityLevel CreateMVAPdfs *MVAPdf *MVAPdfSig *MVAPdfBkg"


def translate(name: str, kind: str, text: str, job: Surroundings) -> dict[str, Any]:
    """Our `type` and options for the method called `name`. The log says what they are."""
    if kind not in TRANSLATIONS:
        raise UserError(
            f"TMVA has no method like '{kind}'. Set `type` to one of: {', '.join(TRANSLATIONS)}."
        )
    string = OptionString(job)
    string.add(text)
    string.skip(DISPLAY)
    transforms = _transforms(string)
    ignored = string.flag("IgnoreNegWeightsInTraining", False)
    treatment = string.text("NegWeightTreatment", "").lower()
    if (ignored or treatment.startswith(("ignore", "noneg"))) and not job.drops_negative_weights:
        raise UserError(
            "ignoring negative weights is for the whole job: set `negative_weights: drop`"
        )
    if treatment:
        string.differs("negative weights follow the job's `negative_weights`")
    options = (
        {"type": kind}
        | TRANSLATIONS[kind](string)
        | ({"transform": transforms} if transforms else {})
    )
    string.refuse_the_rest()
    log.info("%s: TMVA's options are %s", name, json.dumps(options).replace('"', ""))
    for note in string.notes:
        log.info("%s: unlike in TMVA, %s", name, note)
    for warning in string.warnings:
        log.warning("%s will NOT be TMVA's model: %s", name, warning)
    return options


def _transforms(string: OptionString) -> list[str]:
    text, transforms = string.text("VarTransform", "None"), []
    for item in filter(None, re.split(r"[,+]", text)):
        word = item.lower().removesuffix("_allclasses")
        if word not in TRANSFORMS:
            raise UserError(
                f"VarTransform={text} has no equivalent. N, D, P, G and U have, on all the "
                "variables and all the classes."
            )
        transforms.append(TRANSFORMS[word])
    return list(filter(None, transforms))
