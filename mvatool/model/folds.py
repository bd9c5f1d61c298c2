"""Which fold an event is in. Training and `apply` both ask here."""

from collections.abc import Sequence

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array, scramble
from mvatool.formula import Scope


def event_key(scope: Scope, by: Sequence[str]) -> Array:
    """A uint64 for each row: the value of one expression, or a hash of several."""
    key, *others = (_whole_numbers(scope, expression) for expression in by)
    for other in others:
        key = scramble(scramble(key) ^ other)
    return key


def fold_of(key: Array, folds: int) -> Array:
    return (key % np.uint64(folds)).astype(np.int32)


def _whole_numbers(scope: Scope, expression: str) -> Array:
    values = scope.column(expression)
    if values.dtype.kind == "f" and np.all((values == np.rint(values)) & (np.abs(values) <= 2**53)):
        values = values.astype(np.int64)
    if values.dtype.kind not in "iub":
        raise UserError(f"'{expression}' identifies the event, so it must always be a whole number")
    return values.astype(np.uint64)
