"""Tell from a branch's name and values that it is bookkeeping rather than a measurement."""

import re
from typing import Any

import numpy as np

from mvatool.ntuple.columns import is_text
from mvatool.workflows.training.splitting import EVENT_NUMBER_NAMES

MOST_CLASSES = 10
LABEL = re.compile(
    r"labels?|class(_?id|es|_?label)?|target|truth|type|y|(is_?)?(sig|signal|bkg|background)", re.I
)
WEIGHT = re.compile(r"(?i:weight|wgt|wght|scale_?factor|xsec|cross_?section|^w$|^sf_|_sw$)|SF")
# The most complete first.
MAIN_WEIGHTS = (
    "totalweight", "finalweight", "eventweight", "evtweight", "weight", "weights", "wgt", "evtwgt",
    "mcweight", "weightmc", "genweight", "w",
)  # fmt: skip
IDENTIFIER = re.compile(
    r"(run|lumi|luminosity|event|evt|entry|channel|mcchannel|randomrun|dataset|sample|process)"
    r"(block|section)?(number|num|no|nr|id)|run|lumi(nosity)?(block)?|entry|index|id|dsid|seed"
    r"|bcid|bunchcrossing|indexlevel0|row"
)
TRUTH = re.compile(
    r"^n?(MC|Gen(?![a-z])|LHE|HTXS)|^(mc|gen|true)[A-Z_]|(?i:truth|bkgcat|flavour)|_(TRUE|gen[A-Z])"
)


def simplified(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def why_unfit(name: str, values: Any) -> str | None:
    if WEIGHT.search(name):
        return "as weights"
    if (
        name.lower() in EVENT_NUMBER_NAMES
        or IDENTIFIER.fullmatch(simplified(name))
        or _counts_up(values)
    ):
        return "as they number events"
    if LABEL.fullmatch(name) and classes_in(values):
        return "as labels"
    return "as generator truth, which data lacks" if TRUTH.search(name) else None


def classes_in(values: Any) -> list[Any]:
    """A column's values in order of appearance, if they are few and could name classes."""
    if not isinstance(values, np.ndarray):
        return []
    if not is_text(values):
        values = values[np.isfinite(values)]
        if np.any(values != np.rint(values)):
            return []
    found = list(dict.fromkeys(values.tolist()))
    quotable = not any(isinstance(value, str) and re.search(r'["\\\n]', value) for value in found)
    return found if quotable and len(found) <= MOST_CLASSES else []


def _counts_up(values: Any) -> bool:
    whole = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
    return whole and len(values) > 20 and bool(np.all(values[1:] > values[:-1]))
