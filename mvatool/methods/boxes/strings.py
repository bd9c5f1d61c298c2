"""Selections as text: short for people, and exact for ROOT."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.formula import Definitions, Variable, expand
from mvatool.formula.grammar import parse
from mvatool.formula.guarding import Guarded, guarded
from mvatool.formula.nodes import leaves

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
) -> tuple[str, ...]:
    """Selections (points, steps, variables) in terms of branches.

    ROOT passes exactly the events that `Boxes` does.
    """

    def conditions(k: int, a: np.float32, b: np.float32) -> list[str]:
        x, sentinel = reading(k)
        is_outside = x.is_stored and sentinel is not None and not a < np.float32(sentinel) <= b
        guards = (guard for guard in x.guards if not (is_outside and guard.startswith(x.value)))
        return [f"{x.value} {_above(a)}", f"{x.value} {_at_most(b)}", *guards]

    @cache
    def reading(k: int) -> tuple[Guarded, float | None]:
        sentinel = definitions.missing if variables[k].missing is None else variables[k].missing
        own = replace(definitions, missing=sentinel)
        return guarded(variables[k].expr, own, optional=low.shape[1] > 1), sentinel

    return tuple(
        _any_of([[c for bounds in box for c in conditions(*bounds)] for box in _boxes(*selection)])
        for selection in zip(low, high, strict=True)
    )


def beyond_root(variables: Sequence[Variable], definitions: Definitions) -> list[str]:
    """A warning for each variable that ROOT has no words for."""
    warnings = []
    for variable in variables:
        start = f"ROOT cannot read the cuts on '{variable.name}'"
        text = expand(variable.expr, definitions)
        if any(re.search(rf"\bn{name}\b|\b{name}[_.]", text) for name in definitions.objects):
            warnings.append(f"{start}: it does not know the job's `objects`")
        elif any(map(_needs_quotes, (variable.expr, text))):
            warnings.append(f"{start}: it has no way to quote a branch's name")
        elif re.fullmatch(r"\w+(-\w+)+", variable.expr):
            warnings.append(f"{start} if that is a branch's name: it subtracts at the minus sign")
    return warnings


def _needs_quotes(expression: str) -> bool:
    try:
        tree = parse(expression)
    except UserError:
        return True
    return any(not re.fullmatch(r"[\w.$]+", name) for name in leaves(tree, "name"))


def _boxes(low: Array, high: Array) -> list[list[tuple[int, np.float32, np.float32]]]:
    """Each variable's bounds where it has any, for the steps that lie in no other step."""
    holds = np.all((low[:, None] <= low) & (high[:, None] >= high), axis=2)
    # Of equal steps, the first stays.
    is_idle = np.any(holds & (~holds.T | np.triu(holds, 1)), axis=0)
    return [
        [(k, a[k], b[k]) for k in np.flatnonzero(np.isfinite(a) | np.isfinite(b)).tolist()]
        for a, b in zip(low[~is_idle], high[~is_idle], strict=True)
    ]


def _any_of(boxes: list[list[str]]) -> str:
    texts = [" && ".join(dict.fromkeys(conditions)) for conditions in boxes]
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
