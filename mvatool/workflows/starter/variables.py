"""Choose the variables and the weights, and say why the other branches were left out."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.formula import Definitions, Scope, Variable
from mvatool.ntuple.columns import type_of
from mvatool.workflows.starter.kinds import why_unfit
from mvatool.workflows.starter.samples import Plan
from mvatool.workflows.starter.survey import reference
from mvatool.workflows.training.checks import MOSTLY_MISSING, separates

MOST_VARIABLES = 60
# These come first where there are too many.
KINEMATIC = re.compile(r"(^|[_.])(pt|eta|mass|m|met|ht)(\[\d\])?$", re.IGNORECASE)
LEADING_OBJECTS, FIXED_ELEMENTS = 2, 10
SENTINELS = (-999, -9999, -99999, -999999, -99, -1000, -10000, 999, 9999, 99999)
LEAKING = "as each separates the classes perfectly, and so may hold the answer"


@dataclass
class Choice:
    variables: list[Variable] = field(default_factory=list)
    missing: float | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)  # by reason

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(name)


def choose_variables(plan: Plan) -> Choice:
    choice, seen = Choice(), set()
    fit, leaking = [], []
    for variable, by_sample in _candidates(plan, choice):
        values = np.concatenate(by_sample)
        sentinel = _sentinel(values)
        by_sample = [np.where(own == sentinel, np.nan, own) for own in by_sample]
        variable, digest = replace(variable, missing=sentinel), hashlib.sha256(values.data).digest()
        reason = "as duplicates" if digest in seen else None
        if reason := _why_useless(by_sample, plan) or reason:
            if not variable.name.startswith("Length$"):  # mostly the same as a counter
                choice.leave_out(variable.name, reason)
            leaking += [variable] * (reason == LEAKING)
        else:
            fit.append(variable)
        seen.add(digest)

    best = sorted(fit or leaking, key=lambda v: not KINEMATIC.search(v.name))[:MOST_VARIABLES]
    chosen = [variable for variable in fit or leaking if variable in best]
    if not chosen:
        reasons = "; ".join(
            f"{', '.join(names[:5])} {why}" for why, names in choice.left_out.items()
        )
        raise UserError(f"no branch can serve as a variable. Left out were: {reasons}")
    if not fit:  # The classes are simply that far apart.
        del choice.left_out[LEAKING]
    for variable in fit:
        if variable not in chosen:
            choice.leave_out(variable.name, f"to start with {MOST_VARIABLES} variables")
    sentinels = Counter(variable.missing for variable in chosen if variable.missing is not None)
    choice.missing = next((value for value, _ in sentinels.most_common(1)), None)
    choice.variables = [
        replace(v, missing=None) if v.missing == choice.missing else v for v in chosen
    ]
    return choice


def _candidates(plan: Plan, choice: Choice) -> Iterator[tuple[Variable, list[Array]]]:
    """Each possible variable, with its values in each sample."""
    samples = plan.examined
    everywhere = set.intersection(*(set(sample.glimpse.branches) for sample in plan.samples))
    for name in dict.fromkeys(name for sample in samples for name in sample.columns):
        having = [sample.columns[name] for sample in samples if name in sample.columns]
        reason = "as labels" if name == plan.label else why_unfit(name, having[0])
        if len(having) < len(samples) or name not in everywhere:
            reason = reason or "as some samples lack them"
        elif len({_shape(values) for values in having}) > 1 or _shape(having[0]) is None:
            reason = reason or "as they are not numbers or lists of numbers"
        if name == plan.target:
            continue
        if reason:
            choice.leave_out(name, reason)
            continue
        scopes = [Scope({name: v}, range(len(v)), Definitions()) for v in having]
        for variable in _variables_of(name, _shape(having[0]) or ""):
            by_sample = [scope.table([variable])[0] for scope in scopes]
            yield variable, by_sample


def _shape(values: Any) -> str | None:
    """`one`, `var` or a fixed length; None for what is not made of numbers."""
    *lengths, item = type_of(values).split(" * ")
    numeric = item.rstrip("0123456789") in ("bool", "int", "uint", "float")
    return (lengths or ["one"])[0] if numeric and len(lengths) < 2 else None


def _variables_of(name: str, shape: str) -> list[Variable]:
    if shape == "one":
        return [Variable(name, reference(name))]
    count = LEADING_OBJECTS if shape == "var" else min(int(shape), FIXED_ELEMENTS)
    expressions = [f"{reference(name)}[{index}]" for index in range(count)]
    expressions += [f"Length$({reference(name)})"] * (shape == "var")
    return [Variable(expression, expression) for expression in expressions]


def _sentinel(values: Array) -> float | None:
    """A conventional value that occurs repeatedly, with no other value near it."""
    for sentinel in SENTINELS:
        equal = np.count_nonzero(values == sentinel)
        if equal > 1 and equal == np.count_nonzero(values / sentinel > 0.5):
            return sentinel
    return None


def _why_useless(by_sample: list[Array], plan: Plan) -> str | None:
    by_class: dict[str | None, list[Array]] = {}
    for sample, own in zip(plan.examined, by_sample, strict=True):
        if sample.class_ != "data":
            by_class.setdefault(sample.class_, []).append(own)
    classes = [np.concatenate(parts) for parts in by_class.values()]
    values = np.concatenate(classes)
    if min(np.isnan(own).mean() for own in classes) > MOSTLY_MISSING:
        return "as mostly missing"
    if np.all(values == values[0]):
        return "as constant"
    return LEAKING if len(classes) > 1 and separates(classes) else None
