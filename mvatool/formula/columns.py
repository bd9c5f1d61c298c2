"""From a chunk's NumPy and awkward arrays to values."""

from typing import Any

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.formula.values import Lists, Value, any_of


def value_of(name: str, column: Any, known: list[Lists]) -> Value:
    """A column, without a copy. Lists already `known` are shared, and new ones are added."""
    offsets, data = _split_numpy(column) if isinstance(column, np.ndarray) else _split(column)
    lists = tuple(_shared(Lists(level), known) for level in offsets)
    # The kernels trust offsets, and a damaged file can give any.
    sizes = [*(len(level.counts) for level in lists[1:]), len(data)]
    for level, size in zip(lists, sizes, strict=False):
        if level.offsets[-1] != size or np.any(level.counts < 0):
            raise UserError(f"the branch '{name}' is damaged: its lists overlap or are cut short")
    missing = None
    if type(data) is not np.ndarray:
        data, missing = np.asarray(data), np.ma.getmaskarray(data)
    if data.dtype.kind in "biuf":
        return Value(data.astype(data.dtype.newbyteorder("="), copy=False), lists).without(missing)
    if data.dtype.kind == "O" and set(map(type, data)) <= {str, type(None)}:
        missing = any_of([missing, np.equal(data, np.array(None))])
    elif data.dtype.kind not in "SUT":
        raise UserError(f"the branch '{name}' holds neither numbers nor text")
    text = np.strings.decode(data, errors="replace") if data.dtype.kind == "S" else data
    return Value(text, lists, is_text=True).without(missing)


def unmeasured(data: Array, sentinel: float | None) -> Array | None:
    """Where numbers are NaN, infinite or the sentinel; None if nowhere."""
    finite = np.isfinite(data) if data.dtype.kind == "f" else None
    not_finite = None if finite is None or finite.all() else ~finite
    return not_finite if sentinel is None else any_of([not_finite, at_sentinel(data, sentinel)])


def at_sentinel(data: Array, sentinel: float) -> Array | None:
    masks: list[Array] = []
    if data.dtype.kind == "f":
        # -999.9 is another number once it has been a float32, even in a wider column.
        with np.errstate(over="ignore"):
            forms = {data.dtype.type(sentinel), data.dtype.type(np.float32(sentinel))}
        masks = [data == form for form in forms]
    elif data.dtype.kind in "iu" and float(sentinel).is_integer():
        masks = [data == int(sentinel)]
    return any_of(mask for mask in masks if mask.any())


def _shared(lists: Lists, known: list[Lists]) -> Lists:
    for other in known:
        if other.offsets[-1] == lists.offsets[-1] and other.matches(lists):
            return other
    known.append(lists)
    return lists


def _split_numpy(column: Array) -> tuple[list[Array], Array]:
    offsets, count = [], len(column)
    for size in column.shape[1:]:
        offsets.append(np.arange(count + 1) * size)
        count *= size
    return offsets, column.reshape(count)


def _split(column: Any) -> tuple[list[Array], Array]:
    import awkward

    offsets, layout = [], awkward.to_layout(column)
    while layout.purelist_depth > 1:
        if not (layout.is_list or layout.is_numpy):
            layout = awkward.fill_none(layout, [], axis=0, highlevel=False).to_packed()
        lists = layout.to_RegularArray() if layout.is_numpy else layout
        layout = lists.to_ListOffsetArray64(start_at_zero=True)
        offsets.append(np.asarray(layout.offsets))
        layout = layout.content[: offsets[-1][-1]]
    if layout.fields or layout.is_union:
        return offsets, np.zeros(len(layout), "V1")  # neither numbers nor text
    return offsets, awkward.to_numpy(layout)
