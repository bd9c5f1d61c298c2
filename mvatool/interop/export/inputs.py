"""What whoever calls an exported model has to give it."""

import math
from dataclasses import dataclass, replace
from typing import Any

from mvatool.formula import Variable, expand, presence
from mvatool.model.model import Model


@dataclass(frozen=True)
class Input:
    name: str
    expression: str  # in ROOT's language
    # The value that means "missing", or NaN. Only a branch or an element of one can hold it.
    sentinel: float
    # For any other expression, the ROOT condition without which the caller must pass "missing".
    present_if: str


def inputs_of(model: Model) -> list[Input]:
    return [_input(variable, model) for variable in model.variables]


def in_root_language(expression: str, model: Model) -> str:
    uses_definitions = model.definitions.define or model.definitions.objects
    return expand(expression, model.definitions) if uses_definitions else expression


def _input(variable: Variable, model: Model) -> Input:
    sentinel = model.definitions.missing if variable.missing is None else variable.missing
    expression = in_root_language(variable.expr, model)
    if sentinel is None:
        return Input(variable.name, expression, math.nan, "")
    definitions = replace(model.definitions, missing=sentinel)
    conditions, itself = presence(variable.expr, definitions), expand(variable.expr, definitions)
    own = [each for each in conditions if each.startswith(f"{itself} != ")]
    others = " && ".join(each for each in conditions if each not in own)
    return Input(variable.name, expression, sentinel if own else math.nan, others)


def fold_rule(model: Model) -> dict[str, Any]:
    """Which fold's model scores an event."""
    keys = [in_root_language(expression, model) for expression in model.fold_by]
    rule = f"key % {len(model.members)}, in unsigned 64-bit integers"
    if len(keys) > 1:
        rule += (
            "; key starts as the first of `by`, and for each other becomes mix(mix(key) ^ other), "
            "where mix(x) is the next output of SplitMix64 from the state x"
        )
    return {"by": keys, "fold": rule}
