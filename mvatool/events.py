"""The events that a method learns from.

Throughout the package, a table is stored by column: its shape is (variables or outputs, events).
A missing value is NaN.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mvatool.sorting import sorted_with_order

Array = NDArray[Any]
Task = Literal["classification", "multiclass", "regression", "density"]

SIGNAL, BACKGROUND = 0, 1
KEYS_IN_CACHE = 16384


@dataclass(frozen=True, eq=False)
class Events:
    """Some rows of a table of variables, with their truth and weights.

    Subsets share the table, and copy their rows only when `x` is asked for.
    """

    table: Array  # (variables, all rows) float32
    rows: Array  # (events,) which rows of the table these events are
    label: Array  # (events,) the class: SIGNAL or BACKGROUND in classification, 0 without classes
    target: Array  # (targets, events) float64; no rows except in regression
    weight: Array  # (events,) float64
    key: Array  # (events,) uint64, equal for rows of one physical event, which must stay together
    spectators: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        x: Array,
        label: Array | None = None,
        weight: Array | None = None,
        target: Array | None = None,
    ) -> Events:
        """Independent events from plain arrays."""
        count = x.shape[1]
        return cls(
            np.ascontiguousarray(x, np.float32),
            np.arange(count),
            np.zeros(count, np.int32) if label is None else label.astype(np.int32),
            np.empty((0, count)) if target is None else np.atleast_2d(target).astype(float),
            np.ones(count) if weight is None else weight.astype(float),
            np.arange(count, dtype=np.uint64),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def x(self) -> Array:
        """The variables, (variables, events) float32."""
        return self.table.take(self.rows, axis=1)

    def column(self, variable: int) -> Array:
        """One variable, without the memory that `x` takes."""
        values: Array = self.table[variable].take(self.rows)
        return values

    def take(self, which: Array | slice) -> Events:
        """The events at these positions, or where this mask is true."""
        if isinstance(which, np.ndarray) and which.dtype == bool:
            which = np.flatnonzero(which)  # once, and not for each array
        return Events(
            self.table,
            self.rows[which],
            self.label[which],
            self.target[:, which],
            self.weight[which],
            self.key[which],
            {name: values[which] for name, values in self.spectators.items()},
        )

    def with_x(self, x: Array) -> Events:
        """The same events, described by other variables."""
        return replace(self, table=np.ascontiguousarray(x, np.float32), rows=np.arange(len(self)))

    def joined(self, other: Events) -> Events:
        """These events and then the others, which must be rows of the same table."""
        if other.table is not self.table:
            raise ValueError("only subsets of one table can be joined")
        fields = ("rows", "label", "target", "weight", "key")
        return Events(
            self.table,
            **{f: _joined(getattr(self, f), getattr(other, f)) for f in fields},
            spectators={n: np.append(v, other.spectators[n]) for n, v in self.spectators.items()},
        )

    def parts(self, count: int, seed: int) -> Array:
        """Deal the events at random into `count` parts, keeping those of one key together.

        Each part gets an even share of every class.
        """
        draw, order = sorted_with_order(uniform_from_key(self.key, seed))
        starts = np.flatnonzero(np.diff(draw, prepend=-1))
        del draw
        label = self.label[order[starts]].astype(np.int16)
        dealt, part = np.empty(len(starts), np.int32), np.empty(len(self), np.int32)
        dealt[np.argsort(label, kind="stable")] = np.arange(len(starts), dtype=np.int32) % count
        part[order] = np.repeat(dealt, np.diff(starts, append=len(self)))
        return part

    def balanced(self) -> Events:
        """The same events, with equal total weight in each class.

        The weights, which must not be negative, then sum to the effective number of events, so
        that they carry their statistical meaning whatever their units were.
        """
        weight = self.weight / np.bincount(self.label, self.weight)[self.label]
        weight *= effective_count(weight) / weight.sum()
        # Rounding hides the last bits, which depend on the units, from learners that amplify them.
        return replace(self, weight=weight.astype(np.float32).astype(float))


def _joined(first: Array, second: Array) -> Array:
    """The two in a row; without a copy where they are the two parts of one array."""
    whole, count = first.base, first.shape[-1]
    if isinstance(whole, np.ndarray) and whole is second.base:
        parts = zip((first, second), (whole[..., :count], whole[..., count:]), strict=True)
        if all(given.__array_interface__ == part.__array_interface__ for given, part in parts):
            return whole
    return np.concatenate([first, second], axis=-1)


def effective_count(weight: Array) -> float:
    """How many unweighted events would give the same relative error: (sum w)^2 / sum w^2."""
    largest = np.abs(weight).max(initial=0)
    if not largest:
        return 0.0
    weight = weight / largest
    return float(weight.sum() ** 2 / np.square(weight).sum())


def scramble(key: Array) -> Array:
    """SplitMix64's output function: a one-to-one map of uint64 that looks random."""
    bits = key.astype(np.uint64)
    bits += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def uniform_from_key(key: Array, seed: int) -> Array:
    """A number in [0, 1) that depends only on the key and the seed."""
    uniform, salt = np.empty(len(key)), scramble(np.array([seed], np.uint64))
    for start in range(0, len(key), KEYS_IN_CACHE):
        block = slice(start, start + KEYS_IN_CACHE)
        uniform[block] = (scramble(key[block].astype(np.uint64) ^ salt) >> np.uint64(11)) * 2.0**-53
    return uniform
