"""Operations on arrays: alignment, indexing, reductions, and selecting and sorting objects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.formula import integers
from mvatool.formula.columns import unmeasured
from mvatool.formula.misreadings import MASK_ADVICE
from mvatool.formula.operations import operate
from mvatool.formula.values import Lists, Value, any_of, merged


def aligned(values: Sequence[Value], strict: bool) -> list[Value]:
    """The values, each with one element for each of the deepest one's."""
    arrays = [value for value in values if value.lists]
    if not arrays:
        return list(values)
    lists = max(arrays, key=lambda value: (len(value.lists), value.padding is None)).lists
    if not strict and all(len(value.lists) == 1 for value in arrays):  # ROOT stops at the shortest
        counts = [value.lists[0].counts for value in arrays if value.padding is None]
        lists = (Lists.of(np.minimum.reduce(counts)),) if len(counts) > 1 else lists
    return [fitted(value, lists, resize=not strict) for value in values]


def fitted(value: Value, lists: tuple[Lists, ...], resize: bool = False) -> Value:
    """The value for each element of these lists. An array must have their lengths."""
    if len(value.lists) > len(lists):
        raise UserError("it has a list for each object. Add an index, or use a reduction")
    for own, other in zip(value.lists, lists, strict=False):
        if own.matches(other):
            continue
        if own.collection != other.collection:
            name = own.collection or other.collection
            raise UserError(
                f"it pairs the objects of '{name}' with those of another array. Use only "
                f"{name}_... arrays together, and index or reduce the others"
            )
        if len(lists) == 1 and (resize or value.padding):
            cut = _element(value, Value(other.positions, lists), strict=True)
            padding = value.padding and value.padding.spread(lists)
            return operate("Alt$", [cut, padding], not resize) if padding else cut
        first = np.flatnonzero(own.counts != other.counts)[0]
        raise UserError(
            f"it pairs arrays of different lengths, such as {other.counts[first]} and "
            f"{own.counts[first]}. Index one of them, as in x[0], or reduce it, as in Sum$(x)"
        )
    return value.spread(lists)


def indexed(array: Value, positions: Sequence[Value | None], strict: bool) -> Value:
    """`array[i][j]`. None stands for every position, as in `array[][j]`."""
    if len(positions) > len(array.lists):
        raise UserError(
            "it has too many indices" if array.lists else "only an array can have an index"
        )
    depth = 0
    for position in positions:
        if position is None:
            depth += 1
        else:
            array = _element(array, position, strict, depth)
            depth = max(depth, len(position.lists))
    return array


def _element(array: Value, position: Value, strict: bool, depth: int = 0) -> Value:
    """From each list at this depth, the element at `position`, which may itself be an array."""
    if strict and position.lists and position.data.dtype == bool:
        raise UserError(MASK_ADVICE)
    own, inner = array.lists[depth], array.lists[depth + 1 :]
    outer = max(array.lists[:depth], position.lists, key=len)
    position = operate("int", [fitted(position, outer)], strict)
    starts, counts = (
        fitted(Value(part, array.lists[:depth]), outer).data
        for part in (own.offsets[:-1], own.counts)
    )
    place = np.clip(position.data.astype(float), -1, 2**53).astype(np.int64)
    absent = any_of([place >= counts, position.missing, place < 0])
    assert absent is not None
    if inner:
        return _sublists(array, starts + place, absent, outer, inner)
    value = array.taken(starts + place, outer)
    value = replace(value, rescued=merged([value.rescued, position.rescued], value.data))
    if not strict and not value.is_text and np.any(negative := place < 0):  # NaN, not "no value"
        value = replace(value, data=np.where(negative, np.nan, value.floats))
        absent = any_of([place >= counts, position.missing])
    return value.without(absent)


def _sublists(
    array: Value, chosen: Array, absent: Array, outer: tuple[Lists, ...], inner: tuple[Lists, ...]
) -> Value:
    """The `chosen` ones of the lists `inner[0]`, and empty ones where they are `absent`."""
    for level in inner:
        starts, ends = (level.offsets.take(chosen + step, mode="clip") for step in (0, 1))
        lists = Lists.of(np.where(absent, 0, ends - starts))
        chosen, outer = starts.take(lists.parents) + lists.positions, (*outer, lists)
        absent = np.asarray(False)
    return array.taken(chosen, outer)


def as_root_reads(value: Value) -> Value:
    """Where no other array gives it a length, ROOT takes `Alt$(array, x)` as one element."""
    if value.padding is None:
        return value
    first = _element(value, Value(np.asarray(0)), strict=False)
    return operate("Alt$", [first, value.padding], strict=False)


def size(array: Value) -> Value:
    if not array.lists:
        raise UserError("only an array has a size()")
    return Value(array.lists[0].counts)


def iteration(values: Sequence[Value], strict: bool) -> Value:
    """`Iteration$` among these values."""
    lists = max((value.lists for value in aligned(values, strict)), key=len, default=())
    return Value(_by_entry(lists).positions, lists) if lists else Value(np.asarray(0))


def _by_entry(lists: tuple[Lists, ...]) -> Lists:
    """One list for each entry, however deeply its elements are nested."""
    whole = lists[0]
    for level in lists[1:]:
        whole = Lists(level.offsets.take(whole.offsets))
    return whole


def reduced(op: str, args: Sequence[Value], entries: int, strict: bool) -> Value:
    """`Sum$` and its relatives. A missing element makes the result missing."""
    args = aligned(args if strict or len(args) > 1 else [as_root_reads(args[0])], strict)
    levels = max((arg.lists for arg in args), key=len)
    lists = _by_entry(levels) if levels else Lists(np.arange(entries + 1))
    value, *conditions = (arg.filled(levels, entries) for arg in args)
    tests = [condition.passes for condition in conditions]
    if value.missing is not None and (not strict or (op == "Length$" and not levels)):
        tests.append(~value.missing)
    rescued = {k: _any(mask, lists) for c in conditions for k, mask in c.rescued.items()}
    if tests:
        chosen = _passing(np.logical_and.reduce(tests), lists)
        value, lists = value.taken(chosen.data, chosen.lists), chosen.lists[0]
    if op == "Length$":
        return Value(lists.counts)
    own = {kind: _any(mask, lists) for kind, mask in value.rescued.items()}
    if op == "Sum$":
        data = _sums(value, lists)
    else:
        data = _extremes(np.maximum if op.startswith("Max") else np.minimum, value, lists)
        own[f"{op} of nothing"] = lists.counts == 0
    result = Value(data, (), None, merged([own, rescued], data))
    result = result.without(None if value.missing is None else _any(value.missing, lists))
    return result.without(unmeasured(data, None)) if strict else result


def _any(mask: Array, lists: Lists) -> Array:
    found = np.zeros(len(lists.counts), bool)
    found[lists.parents.compress(mask)] = True
    return found


def _sums(value: Value, lists: Lists) -> Array:
    if not value.is_integer:
        return np.bincount(lists.parents, value.floats, len(lists.counts)).astype(float, copy=False)
    if value.data.dtype == bool:
        return _passing(value.data, lists).lists[0].counts
    dtype = integers.type_for(bound * len(value.data) for bound in integers.bounds(value.data))
    totals: Array = np.zeros(len(value.data) + 1, dtype)
    np.cumsum(value.data.astype(dtype, copy=False), out=totals[1:])
    return np.diff(totals.take(lists.offsets))


def _extremes(pick: np.ufunc, value: Value, lists: Lists) -> Array:
    result = value.taken(lists.offsets[:-1], ()).numbers
    pick.at(result, lists.parents, value.data)
    result[lists.counts == 0] = 0
    return result


def _passing(mask: Array, lists: Lists) -> Value:
    """The indices of the elements that pass, in lists."""
    indices = np.flatnonzero(mask)
    counts = np.bincount(lists.parents.take(indices), minlength=len(lists.counts))
    return Value(indices, (Lists.of(counts),))


def selected(name: str, source: Value, cut: Value, key: Value) -> Value:
    """A collection: the indices in `source` of the objects that pass, in the order of `key`."""
    from mvatool.kernels.lists import select_and_sort  # numba is slow to import

    lists = source.lists[:1]
    cut, key = (fitted(value, lists).filled(lists, 0) for value in (cut, key))
    keys = key.numbers.astype(float)
    if key.missing is not None:
        np.putmask(keys, key.missing, np.inf)
    indices, offsets = np.empty(len(keys), np.int64), np.empty(len(lists[0].offsets), np.int64)
    select_and_sort(lists[0].offsets.copy(), cut.passes.copy(), keys, indices, offsets)
    return Value(indices[: offsets[-1]], (Lists(offsets, name),))


def member(array: Value, collection: Value, source: Value) -> Value:
    """`Good_pt` from `Jet_pt`. A value that belongs to the whole entry is repeated."""
    if len(array.lists) > 1:
        fitted(Value(array.lists[0].parents, array.lists[:1]), source.lists[:1])
        nowhere = np.asarray(False)
        return _sublists(array, collection.data, nowhere, collection.lists, array.lists[1:])
    lists = source.lists[:1]
    return fitted(array, lists).filled(lists, 0).taken(collection.data, collection.lists)
