"""Tell from names and values what is a weight, a label or other bookkeeping, and what is signal."""

import re
from collections.abc import Iterable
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
    r"^n?(MC|LHE|HTXS|Generator_)|(^|_)(mc|gen|true)[A-Z_]|Gen(?![a-z])|_(MC_|TRUE|nTrue|gen$)"
    r"|(?i:truth|bkgcat|flavour)"
)
BACKGROUNDS = {"background", "backgrounds", "bkg", "bkgd", "bg", "bgd", "qcd", "multijet", "fakes"}


def _simplified(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def weight_names(branches: Iterable[str]) -> list[str]:
    by_name = {_simplified(name): name for name in branches}
    return [by_name[each] for each in MAIN_WEIGHTS if each in by_name]


def could_be_weights(values: Any) -> bool:
    """A variable that happens to be called w has about as many negative values as positive."""
    numeric = isinstance(values, np.ndarray) and not is_text(values)
    return bool(numeric and np.isfinite(values).all() and values.sum() > 0.1 * abs(values).sum())


def named_class(name: str) -> str | None:
    """`signal`, `background` or `data`, if a sample's name or a label says so."""
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
    alone = words - {"tree", "t"}
    if words & BACKGROUNDS or alone == {"b"}:
        return "background"
    if words & {"signal", "sig", "sgn"} or alone == {"s"}:
        return "signal"
    return "data" if re.match(r"data(\d|_|$)", name, re.IGNORECASE) else None


def why_unfit(name: str, values: Any) -> str | None:
    if WEIGHT.search(name):
        return "as weights"
    if (
        name.lower() in EVENT_NUMBER_NAMES
        or IDENTIFIER.fullmatch(_simplified(name))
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
