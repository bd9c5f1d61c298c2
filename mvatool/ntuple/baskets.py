"""Read a TTree's branches basket by basket.

uproot's own iteration decompresses a basket again for each chunk that it reaches into, or else
needs boundaries common to all branches, which may lie gigabytes apart. Here chunks share baskets.
"""

import struct
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from queue import SimpleQueue
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import uproot

from mvatool.ntuple.source import blaming_the_file

_LIBRARIES = {
    "np": uproot.interpretation.library.NumPy(),
    "ak": uproot.interpretation.library.Awkward(),
}
_OPTIONS = {"ak_add_doc": False}
# ROOT compresses a basket in blocks of at most this size, each behind a header of its own.
BLOCK_BYTES, BLOCK_HEADER_BYTES = 0xFFFFFF, 9
LONGEST_KEY = 1 << 15
KEY_SIZES = struct.Struct(">i2xi4xh")  # TKey's fNbytes, fObjlen and fKeylen


class Extent(NamedTuple):
    """Where a basket is, or a block of a huge one."""

    basket: int
    place: tuple[int, int] | None  # in the file; None for a basket within the tree's description
    is_block: bool = False
    unpacked: int = 0  # the size that a block decompresses to, if it is compressed


class Key(NamedTuple):
    """The sizes at a basket's start. uproot takes as long over them as over a small basket."""

    length: int
    stored: int  # of what follows it
    unpacked: int

    @classmethod
    def of(cls, chunk: Any, bytes_of_values: int) -> Key:
        data = chunk.raw_data
        whole, unpacked, length = KEY_SIZES.unpack_from(data)
        (last,) = struct.unpack_from(">i", data, length - 5)  # fLast, which a flag follows
        _check_length(last - length, bytes_of_values, "bytes")
        return cls(length, whole - length, unpacked)


@dataclass(eq=False)
class Part:
    """The contents of an extent. They are decoded once, by the first thread that asks."""

    extent: Extent
    span: range  # in its reader's `offsets`
    bytes: Any = None  # uproot's handle on them
    values: Any = None
    lock: Any = field(default_factory=threading.Lock)


class BranchReader:
    """For any branch that uproot can interpret. Its `offsets` count entries."""

    def __init__(self, branch: Any) -> None:
        self.branch, self.interpretation = branch, branch.interpretation
        self._doing = f"the branch '{branch.name}'"
        self.edges: list[int] = branch.entry_offsets
        if self.edges[-1] != branch.tree.num_entries:
            raise ValueError(f"it has {self.edges[-1]} of {branch.tree.num_entries} entries")
        stored = branch.num_baskets - len(branch.embedded_baskets)
        starts, sizes = (branch.member(name).tolist() for name in ("fBasketSeek", "fBasketBytes"))
        self.extents = [
            Extent(k, (starts[k], starts[k] + sizes[k]) if k < stored else None)
            for k in range(branch.num_baskets)
        ]
        self.offsets, self.per_entry = self.edges, 1
        is_text = isinstance(self.interpretation, uproot.AsStrings)
        self._library = _LIBRARIES["np" if is_text else "ak"]
        self._latest: Part | None = None
        self._forth = threading.local()

    def parts(self, entries: range) -> list[Part]:
        """Those that hold these entries. Ask in order, so that a shared one is handed on."""
        if not entries:
            return []
        first = bisect_right(self.offsets, entries.start * self.per_entry) - 1
        end = bisect_left(self.offsets, entries.stop * self.per_entry)
        parts = [Part(self.extents[k], range(*self.offsets[k : k + 2])) for k in range(first, end)]
        if self._latest and self._latest.extent == parts[0].extent:
            parts[0] = self._latest
        self._latest = parts[-1]
        return parts

    def load(self, part: Part, *, wait: bool) -> None:
        if part.lock.acquire(blocking=wait):
            try:
                if part.values is None:
                    with blaming_the_file(self._doing):
                        part.values, part.bytes = self._decoded(part), None
            finally:
                part.lock.release()

    def values(self, parts: Sequence[Part], entries: range) -> Any:
        """A NumPy array for numbers, leaf lists and text, and otherwise an awkward array."""
        for part in parts:
            self.load(part, wait=True)
        with blaming_the_file(self._doing):
            return self._joined(parts, entries)

    def _decoded(self, part: Part) -> Any:
        branch, number, chunk = self.branch, part.extent.basket, part.bytes
        if chunk is None:
            basket = branch.basket(number)
        else:
            cursor, context = uproot.Cursor(chunk.start), {"basket_num": number}
            model = uproot.models.TBasket.Model_TBasket
            basket = model.read(chunk, cursor, context, branch.file, branch.file, branch)
        values = self.interpretation.basket_array(
            basket.data,
            basket.byte_offsets,
            basket,
            branch,
            branch.context | {"forth": self._forth},
            basket.member("fKeylen"),
            self._library,
            _OPTIONS,
        )
        _check_length(len(values), len(part.span), "entries")
        return values

    def _joined(self, parts: Sequence[Part], entries: range) -> Any:
        if not parts and self._library.name == "np":
            return np.empty(0, self.interpretation.numpy_dtype)
        if not parts:
            return ak.Array(self.interpretation.awkward_form(self.branch.file).length_zero_array())
        return self.interpretation.final_array(
            {number: part.values for number, part in enumerate(parts)},
            entries.start,
            entries.stop,
            [*(part.span.start for part in parts), parts[-1].span.stop],
            self._library,
            self.branch,
            _OPTIONS,
        )


class PlainReader(BranchReader):
    """For entries of one size, so that a huge basket can be read a block at a time.

    Its `offsets` count bytes, since a block may end within a number.
    """

    def __init__(self, branch: Any) -> None:
        super().__init__(branch)
        self._dtype = self.interpretation.from_dtype
        baskets, self.extents = self.extents, []
        self.offsets, self.per_entry = [0], self._dtype.itemsize
        for basket, (start, stop) in zip(baskets, pairwise(self.edges), strict=True):
            for extent, size in self._divided(basket, (stop - start) * self.per_entry):
                self.extents.append(extent)
                self.offsets.append(self.offsets[-1] + size)

    def _divided(self, basket: Extent, size: int) -> Iterator[tuple[Extent, int]]:
        """The basket or its blocks, each with the number of bytes of values in it."""
        if size <= BLOCK_BYTES or basket.place is None:
            yield basket, size
            return
        (start, end), source = basket.place, self.branch.file.source
        key = Key.of(source.chunk(start, min(end, start + LONGEST_KEY)), size)
        start += key.length
        while size:
            held = stored = min(size, BLOCK_BYTES)
            unpacked = 0
            if key.stored != key.unpacked:
                header = bytes(source.chunk(start, start + BLOCK_HEADER_BYTES).raw_data)
                stored = BLOCK_HEADER_BYTES + int.from_bytes(header[3:6], "little")
                unpacked = int.from_bytes(header[6:], "little")
                held = min(size, unpacked)
            if not held or start + stored > end:
                raise ValueError("a basket's blocks do not add up")
            yield Extent(basket.basket, (start, start + stored), True, unpacked), held
            start, size = start + stored, size - held

    def _decoded(self, part: Part) -> Any:
        extent, chunk, size = part.extent, part.bytes, len(part.span)
        if chunk is None:
            data = self.branch.basket(extent.basket).data
        elif extent.is_block:
            data = _contents(chunk, 0, extent.unpacked)[:size]
        else:
            key = Key.of(chunk, size)
            data = _contents(chunk, key.length, key.unpacked * (key.stored != key.unpacked))[:size]
        _check_length(len(data), size, "bytes")
        return data

    def _joined(self, parts: Sequence[Part], entries: range) -> Any:
        """In the file's byte order, and without a copy if one part has them all."""
        start, stop = entries.start * self.per_entry, entries.stop * self.per_entry
        data = [p.values[max(start - p.span.start, 0) : stop - p.span.start] for p in parts]
        return np.frombuffer(data[0] if len(data) == 1 else bytearray().join(data), self._dtype)


def reader_of(branch: Any) -> BranchReader:
    with blaming_the_file(f"the branch '{branch.name}'"):
        is_plain = type(branch.interpretation) is uproot.AsDtype
        return PlainReader(branch) if is_plain else BranchReader(branch)


def request(file: Any, parts: Sequence[Part]) -> None:
    """Ask for the bytes of all these at once, which is one round trip to a server."""
    places = {part: part.extent.place for part in parts if part.extent.place}
    with blaming_the_file("its baskets"):
        chunks = file.source.chunks(list(places.values()), SimpleQueue()) if places else []
    by_start = {chunk.start: chunk for chunk in chunks}  # merging requests reorders them
    for part, (start, _) in places.items():
        part.bytes = by_start[start]


def _contents(chunk: Any, skip: int, unpacked: int) -> Any:
    """What follows the first `skip` bytes; decompressed, unless `unpacked` is 0."""
    if not unpacked:
        return chunk.raw_data[skip:]
    cursor, stored = uproot.Cursor(chunk.start + skip), chunk.stop - chunk.start - skip
    return uproot.compression.decompress(chunk, cursor, {}, stored, unpacked).raw_data


def _check_length(found: int, declared: int, unit: str) -> None:
    if found != declared:
        raise ValueError(f"a basket has {found} of {declared} {unit}")
