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

NUMBER_TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64"
NUMBERS = {pa.from_numpy_dtype(np.dtype(code)): np.dtype(code) for code in NUMBER_TYPES.split()}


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
    if (dtype := NUMBERS.get(array.type)) is not None:
        return _numbers(name, array, dtype)
    if pa.types.is_dictionary(array.type):
        return from_arrow(name, array.dictionary_decode())
    if pa.types.is_null(array.type):
        return np.full(len(array), np.nan)
    if pa.types.is_decimal(array.type) or pa.types.is_float16(array.type):
        return from_arrow(name, array.cast(pa.float64()))
    if pa.types.is_nested(array.type):
        import awkward

        return from_awkward(awkward.from_arrow(array))
    return np.array([text or "" for text in array.cast(pa.string()).to_pylist()], object)


def to_arrow(values: Any) -> Any:
    if not isinstance(values, np.ndarray) or values.ndim > 1:
        import awkward

        return awkward.to_arrow(values, extensionarray=False)
    if is_text(values):
        return pa.array(values.tolist(), pa.string())
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _numbers(name: str, array: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "b":
        values = _bits(array, 1)
    else:
        values = np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))
        values = values[array.offset :]
    if not array.null_count:
        return values
    present = _bits(array, 0)
    if dtype.kind in "iu" and np.any(present & (np.abs(values) > LARGEST_EXACT)):
        raise UserError(f"'{name}' has gaps among integers that are too long for floating point")
    return np.where(present, values, np.nan)


def _bits(array: Any, buffer: int) -> Any:
    bits = np.unpackbits(np.frombuffer(array.buffers()[buffer] or b"", np.uint8), bitorder="little")
    return bits[array.offset :][: len(array)].view(bool)
