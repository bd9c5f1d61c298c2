"""What text tables and Parquet files share: Arrow's arrays, and names in any letter case.

Numbers cross through their buffers, since pyarrow's own conversions import pandas if they find it.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mvatool.errors import UserError
from mvatool.ntuple.columns import LARGEST_EXACT, from_awkward, is_text


def positions(names: Sequence[str], expected: Collection[str]) -> dict[str, int]:
    """Each named column's position. One that is expected in another case takes that spelling."""
    uses = Counter(name.casefold() for name in names)
    spellings: dict[str, list[str]] = {}
    for name in sorted(expected):
        spellings.setdefault(name.casefold(), []).append(name)
    return {
        spelling: position
        for position, name in enumerate(names)
        if name
        for spelling in (uses[name.casefold()] == 1 and spellings.get(name.casefold())) or [name]
    }


def repeated(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    uses = Counter(names)
    return {name: "several columns have this name" for name in wanted if uses[name] > 1}


def from_arrow(name: str, column: Any) -> Any:
    """An array or a chunked array as a column. Absent numbers become NaN, and absent text ""."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_null(array.type):
        return np.full(len(array), np.nan)
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.float64())
    if pa.types.is_nested(array.type):
        import awkward

        return from_awkward(awkward.from_arrow(array))
    if not is_number(array.type):
        return np.array([text or "" for text in array.cast(pa.string()).to_pylist()], object)
    values = _values(array)
    if not array.null_count:
        return values
    present = _bits(array, 0)
    if values.dtype.kind in "iu" and np.any(present & (np.abs(values) > LARGEST_EXACT)):
        raise UserError(f"'{name}' has gaps among integers that are too long for floating point")
    return np.where(present, values, np.nan)


def to_arrow(values: Any) -> Any:
    if not isinstance(values, np.ndarray) or values.ndim > 1:
        import awkward

        return awkward.to_arrow(values, extensionarray=False)
    if is_text(values):
        return pa.array(values.tolist(), pa.string())
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def is_number(kind: Any) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or kind == pa.bool_())


def _values(array: Any) -> Any:
    if array.type == pa.bool_():
        return _bits(array, 1)
    letter = "f" if pa.types.is_floating(array.type) else str(array.type)[0]
    data = np.frombuffer(array.buffers()[1] or b"", np.uint8)
    width = array.type.bit_width // 8
    values = data[array.offset * width :][: len(array) * width].view(f"{letter}{width}")
    return values.astype(np.float32) if values.dtype == np.float16 else values


def _bits(array: Any, buffer: int) -> Any:
    bits = np.unpackbits(np.frombuffer(array.buffers()[buffer] or b"", np.uint8), bitorder="little")
    return bits[array.offset :][: len(array)].view(bool)
