"""Selections as text: short for people, and exact for ROOT."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mvatool.events import Array
from mvatool.formula import Definitions, Variable, names_in
from mvatool.formula.guarding import guarded

# Beyond this a number is infinite as a float32, and so missing.
LARGEST = "3.4028235e38"


def readable(low: Array, high: Array, variables: Sequence[Variable]) -> str:
    """One selection, given its bounds (steps, variables), in terms of the variables' names."""
    boxes = []
    for bounds in _boxes(low, high):
        lows = [f"{variables[k].name} > {a!s}" for k, a, _ in bounds if np.isfinite(a)]
        highs = [f"{variables[k].name} <= {b!s}" for k, _, b in bounds if np.isfinite(b)]
        boxes.append(sorted(lows + highs))
    return _any_of(boxes)


def for_root(
    low: Array, high: Array, variables: Sequence[Variable], definitions: Definitions
) -> str:
    """The same in terms of branches, so that ROOT passes exactly the events that `Boxes` does."""
    boxes, steps = [], _boxes(low, high)
    for bounds in steps:
        conditions: list[str] = []
        for k, a, b in bounds:
            own = variables[k].missing
            sentinel = definitions.missing if own is None else own
            x = guarded(variables[k].expr, replace(definitions, missing=sentinel), len(steps) > 1)
            conditions += [f"{x.value} {_above(a)}", f"{x.value} {_at_most(b)}"]
            is_outside = x.is_stored and sentinel is not None and not a < np.float32(sentinel) <= b
            conditions += (g for g in x.guards if not (is_outside and g.startswith(x.value)))
        boxes.append(list(dict.fromkeys(conditions)))
    return _any_of(boxes)


def beyond_root(variables: Sequence[Variable], definitions: Definitions) -> list[str]:
    """A warning for each variable that ROOT has no words for."""
    warnings = []
    plain = replace(definitions, objects={})
    for variable in variables:
        start = f"ROOT cannot read the cuts on '{variable.name}'"
        text = guarded(variable.expr, plain).value
        if any(re.search(rf"\bn{name}\b|\b{name}[_.]", text) for name in definitions.objects):
            warnings.append(f"{start}: it does not know the job's `objects`")
        elif "`" in variable.expr or not names_in([text]) - {text} and not _is_name(text):
            warnings.append(f"{start}: it has no way to quote a branch's name")
        elif re.fullmatch(r"\w+(-\w+)+", variable.expr):
            warnings.append(f"{start} if that is a branch's name: it subtracts at the minus sign")
    return warnings


def _is_name(text: str) -> bool:
    return re.fullmatch(r"[\w.$]+", text) is not None


def _boxes(low: Array, high: Array) -> list[list[tuple[int, np.float32, np.float32]]]:
    """Each variable's bounds where it has any, for the steps that lie in no other step."""
    steps = np.unique(np.stack([low, high], axis=1), axis=0)
    return [
        [(k, a[k], b[k]) for k in np.flatnonzero(np.isfinite(a) | np.isfinite(b)).tolist()]
        for a, b in steps
        if np.all((steps[:, 0] <= a) & (steps[:, 1] >= b), axis=1).sum() == 1
    ]


def _any_of(boxes: list[list[str]]) -> str:
    texts = [" && ".join(conditions) for conditions in boxes]
    return texts[0] if len(texts) == 1 else " || ".join(f"({text})" for text in texts)


def _rounding_boundary(bound: np.float32) -> tuple[float, bool]:
    """Where doubles start to round to a float32 above `bound`, and whether this one does."""
    middle = (float(bound) + float(np.nextafter(bound, np.float32(np.inf)))) / 2
    return middle, bool(np.float32(middle) > bound)


def _above(bound: np.float32) -> str:
    if np.isinf(bound):
        return f">= -{LARGEST}"
    middle, rounds_up = _rounding_boundary(bound)
    return f"{'>=' if rounds_up else '>'} {middle!r}"


def _at_most(bound: np.float32) -> str:
    if np.isinf(bound):
        return f"<= {LARGEST}"
    middle, rounds_up = _rounding_boundary(bound)
    return f"{'<' if rounds_up else '<='} {middle!r}"
