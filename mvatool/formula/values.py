"""What an expression evaluates to: flat data, how it divides into lists, and what is missing."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array


@dataclass(frozen=True, eq=False)
class Lists:
    """A division of flat data into lists."""

    offsets: Array
    collection: str = ""  # the name of the defined collection whose objects these are

    @classmethod
    def of(cls, counts: Array) -> Lists:
        offsets = np.zeros(len(counts) + 1, np.int64)
        np.cumsum(counts, out=offsets[1:])
        return cls(offsets)

    @cached_property
    def counts(self) -> Array:
        return np.diff(self.offsets)

    @cached_property
    def parents(self) -> Array:
        """The list that each element is in."""
        size = self.offsets[-1]
        return np.bincount(self.offsets[1:-1], minlength=size + 1)[:size].cumsum()

    @cached_property
    def positions(self) -> Array:
        """Each element's position in its list."""
        return np.arange(self.offsets[-1]) - self.offsets.take(self.parents)

    def matches(self, other: Lists) -> bool:
        return self is other or (
            self.collection == other.collection and np.array_equal(self.offsets, other.offsets)
        )


@dataclass(frozen=True, eq=False)
class Value:
    data: Array  # without dimensions for a constant; arbitrary where it is missing
    lists: tuple[Lists, ...] = ()  # outermost first; none where there is one value per entry
    missing: Array | None = None
    rescued: Mapping[str, Array] = field(default_factory=dict)  # by kind: where one had an effect
    is_text: bool = False
    padding: Value | None = None  # of `Alt$(array, padding)`: what lies past the lists' ends

    def rearranged(self, change: Callable[[Array], Array], lists: tuple[Lists, ...]) -> Value:
        """With the same change made to the data and to its masks."""
        missing = None if self.missing is None else change(self.missing)
        rescued = {kind: change(mask) for kind, mask in self.rescued.items()}
        return Value(change(self.data), lists, missing, rescued, self.is_text)

    def taken(self, indices: Array, lists: tuple[Lists, ...]) -> Value:
        """These elements. An index out of range gives an arbitrary one."""
        if not len(self.data):
            return self.rearranged(lambda part: np.zeros(len(indices), part.dtype), lists)
        return self.rearranged(lambda part: part.take(indices, mode="clip"), lists)

    def spread(self, lists: tuple[Lists, ...]) -> Value:
        """Repeated for each element of lists that lie deeper than its own."""
        value = self
        if self.data.ndim:
            for depth in range(len(self.lists), len(lists)):
                value = value.taken(lists[depth].parents, lists[: depth + 1])
        return value

    def filled(self, lists: tuple[Lists, ...], entries: int) -> Value:
        """The same, but a constant is repeated too."""
        if self.data.ndim:
            return self.spread(lists)
        size = lists[-1].offsets[-1] if lists else entries
        return self.rearranged(lambda part: np.broadcast_to(part, size), lists)

    def without(self, missing: Array | None) -> Value:
        """Also missing where `missing` says so."""
        if missing is None or not missing.any():
            return self
        return replace(self, missing=shaped(any_of([self.missing, missing]), self.data))

    @property
    def numbers(self) -> Array:
        if self.is_text:
            raise UserError('text can only be compared with text, as in label == "g"')
        return self.data

    @property
    def floats(self) -> Array:
        return self.numbers.astype(np.float64, copy=False)

    @property
    def truth(self) -> Array:
        return self.numbers.astype(bool, copy=False)

    @property
    def passes(self) -> Array:
        """As a cut, which fails where it is missing."""
        return self.truth if self.missing is None else self.truth & ~self.missing

    @property
    def is_integer(self) -> bool:
        return not self.is_text and self.data.dtype.kind != "f"


def any_of(masks: Iterable[Array | None]) -> Array | None:
    given = [mask for mask in masks if mask is not None]
    return reduce(np.logical_or, given) if given else None


def shaped(mask: Array | None, data: Array) -> Array | None:
    return None if mask is None else np.broadcast_to(mask, data.shape)


def merged(rescues: Iterable[Mapping[str, Array]], data: Array) -> dict[str, Array]:
    """The union of several records of rescues."""
    union: dict[str, Array] = {}
    for rescued in rescues:
        for kind, mask in rescued.items():
            if mask.any():
                union[kind] = np.broadcast_to(mask | union.get(kind, False), data.shape)
    return union


def rescued_within(value: Value, relevant: Any) -> dict[str, Array]:
    return {kind: mask & relevant for kind, mask in value.rescued.items()}
