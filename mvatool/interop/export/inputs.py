"""What whoever calls an exported model has to give it."""

import math
from dataclasses import dataclass, replace
from typing import Any

from mvatool.formula import Variable, expand, guarded, needs_expanding, presence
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
    """As it is written, unless it has words that ROOT lacks."""
    definitions = model.definitions
    return (
        expand(expression, definitions) if needs_expanding(expression, definitions) else expression
    )


def _input(variable: Variable, model: Model) -> Input:
    text = variable.expr
    expression = in_root_language(text, model)
    if not model.definitions.propagate_missing:
        return Input(variable.name, expression, math.nan, "")
    if text in model.provenance.get("titles", ()):
        text, expression = f"`{text}`", text
    sentinel = model.definitions.missing if variable.missing is None else variable.missing
    definitions = replace(model.definitions, missing=sentinel)
    conditions, itself = presence(text, definitions), expand(text, definitions)
    if sentinel is not None and definitions.objects and "Sum$" in expression:  # a count
        expression = guarded(text, definitions).value
    own = [each for each in conditions if each.startswith(f"{itself} != ")]
    others = " && ".join(each for each in conditions if each not in own)
    return Input(
        variable.name, expression, math.nan if sentinel is None or not own else sentinel, others
    )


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
