"""Which fold an event is in. Training and `apply` both ask here."""

from collections.abc import Sequence

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array, scramble
from mvatool.formula import Scope


def event_key(scope: Scope, by: Sequence[str]) -> Array:
    """A uint64 for each row: the value of one expression, or a hash of several."""
    key, *others = (_identity(scope, expression, alone=len(by) == 1) for expression in by)
    for other in others:
        key = scramble(scramble(key) ^ other)
    return key


def fold_of(key: Array, folds: int) -> Array:
    return (key % np.uint64(folds)).astype(np.int32)


def _identity(scope: Scope, expression: str, alone: bool) -> Array:
    """A whole number stands for itself. Among several, so do any other number's float32 bits."""
    values = scope.column(expression)
    if values.dtype.kind in "iub":
        return values.astype(np.uint64)
    if values.dtype.kind != "f" or (alone and not _is_whole(values).all()):
        raise UserError(
            f"'{expression}' identifies the event, so it must always be a whole number. Without "
            "one, list several measured values, as in `by: [lep_pt, met]`"
        )
    # Gaps turn a chunk's integers into floats, which would give a long one another fold there.
    if np.any(np.isfinite(values) & (np.abs(values) > 2**53)):
        raise UserError(f"'{expression}' identifies the event, but is too large to be exact")
    with np.errstate(invalid="ignore"):
        rounded = values.astype(np.float32)
        values = np.where(_is_whole(values), values, rounded)
        bits = np.where(np.isfinite(rounded), rounded, np.float32(np.inf)).view(np.uint32)
        return np.where(_is_whole(values), values.astype(np.int64), bits).astype(np.uint64)


def _is_whole(values: Array) -> Array:
    whole: Array = (values == np.rint(values)) & np.isfinite(values)
    return whole
