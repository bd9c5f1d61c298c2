"""Columns of a chunk: NumPy arrays where there is one value per entry, and else awkward ones."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

# Beyond this, float64 no longer holds every integer.
LARGEST_EXACT = 2**53


def from_awkward(array: Any) -> Any:
    """An awkward array as a column. Absent numbers become NaN, and absent lists empty."""
    import awkward as ak

    text = array.layout.purelist_parameter("__array__") == "string"
    if array.layout.is_option and (text or array.ndim > 1):
        array = ak.fill_none(array, "" if text and array.ndim == 1 else [], axis=0)
    if array.fields or text:
        return np.array(array.tolist(), object) if array.ndim == 1 and not array.fields else array
    if "?" in str(array.type):
        whole = ak.drop_none(array)
        gaps = ak.count(whole) != ak.count(ak.is_none(array, axis=-1))
        array = ak.fill_none(array, np.float32("nan")) if gaps else whole
    return array.to_numpy() if array.ndim == 1 else array


def native(values: Any) -> Any:
    """A column whose numbers are contiguous, and in this machine's byte order."""
    if isinstance(values, np.ndarray) and not is_text(values):
        return np.require(values, values.dtype.newbyteorder("="), ["C", "A"])
    return values


def is_text(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "OUT"


def type_of(values: Any) -> str:
    """One entry's type: `float32`, `text`, `var * int32`, `3 * bool`."""
    if isinstance(values, np.ndarray):
        item = "text" if is_text(values) else values.dtype.name
        return " * ".join([*map(str, values.shape[1:]), item])
    import awkward as ak

    return str((ak.without_parameters(values) if _is_numeric(values) else values).type.content)


def numbers_in(values: Any) -> Any:
    """All of a column's numbers in one flat array; None if it holds text or objects."""
    if isinstance(values, np.ndarray):
        return None if is_text(values) else values.ravel()
    import awkward as ak

    return ak.ravel(values).to_numpy() if _is_numeric(values) else None


def _is_numeric(values: Any) -> bool:
    return not values.fields and "string" not in str(values.type)


def concatenate(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    if len(parts) == 1:
        return dict(parts[0])
    # NumPy hands awkward arrays to awkward's own function.
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class Rows:
    """Serves a stream of (length, columns) in other portions than it comes in."""

    def __init__(self, parts: Iterator[tuple[int, dict[str, Any]]]) -> None:
        self._parts = parts
        self._length, self._columns = next(parts)

    def take(self, wanted: int) -> tuple[int, dict[str, Any]]:
        """The next rows, which are fewer than `wanted` only at the end."""
        taken, parts = 0, []
        while True:
            count = min(wanted - taken, self._length)
            parts.append((count, {name: v[:count] for name, v in self._columns.items()}))
            self._columns = {name: v[count:] for name, v in self._columns.items()}
            self._length, taken = self._length - count, taken + count
            if taken == wanted or (following := next(self._parts, None)) is None:
                filled = [columns for count, columns in parts if count]
                return taken, concatenate(filled or [parts[0][1]])
            self._length, self._columns = following
