"""Read a TTree's branches basket by basket.

uproot's own iteration decompresses a basket again for each chunk that it reaches into, or else
needs boundaries common to all branches, which may lie gigabytes apart. Here chunks share baskets.
"""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from queue import SimpleQueue
from typing import Any

import awkward as ak
import numpy as np
import uproot

from mvatool.ntuple.source import blaming_the_file

_LIBRARIES = {
    "np": uproot.interpretation.library.NumPy(),
    "ak": uproot.interpretation.library.Awkward(),
}
_OPTIONS = {"ak_add_doc": False}


class Basket:
    """Decoded once, by the first thread that asks for it."""

    def __init__(self, reader: "BranchReader", number: int) -> None:
        self.reader, self.number = reader, number
        self.entries = range(*reader.offsets[number : number + 2])
        self.bytes: Any = None  # uproot's handle on them; None if the basket is inside the tree's
        self.values: Any = None
        self._lock = threading.Lock()

    def load(self, *, wait: bool) -> None:
        if self._lock.acquire(blocking=wait):
            try:
                if self.values is None:
                    self.values, self.bytes = self.reader.decode(self), None
            finally:
                self._lock.release()


class BranchReader:
    def __init__(self, branch: Any) -> None:
        self.branch, self.interpretation = branch, branch.interpretation
        self.doing = f"the branch '{branch.name}'"
        with blaming_the_file(self.doing):
            self.offsets: list[int] = branch.entry_offsets
            self.stored = branch.num_baskets - len(branch.embedded_baskets)
            if self.offsets[-1] != branch.tree.num_entries:
                raise ValueError(f"it has {self.offsets[-1]} of {branch.tree.num_entries} entries")
        self._plain = type(self.interpretation) is uproot.AsDtype
        flat = self._plain or isinstance(self.interpretation, uproot.AsStrings)
        self._library = _LIBRARIES["np" if flat else "ak"]
        self._latest: Basket | None = None
        self._forth = threading.local()

    def baskets(self, entries: range) -> list[Basket]:
        """Those that hold these entries. Ask in order, so that a shared one is handed on."""
        if not entries:
            return []
        first = bisect_right(self.offsets, entries.start) - 1
        baskets = [Basket(self, n) for n in range(first, bisect_left(self.offsets, entries.stop))]
        if self._latest and self._latest.number == first:
            baskets[0] = self._latest
        self._latest = baskets[-1]
        return baskets

    def decode(self, basket: Basket) -> Any:
        branch = self.branch
        with blaming_the_file(self.doing):
            if basket.bytes is None:
                model = branch.basket(basket.number)
            else:
                cursor, context = uproot.Cursor(basket.bytes.start), {"basket_num": basket.number}
                model = uproot.models.TBasket.Model_TBasket.read(
                    basket.bytes, cursor, context, branch.file, branch.file, branch
                )
            if self._plain:
                values = np.frombuffer(model.data, self.interpretation.from_dtype)
            else:
                context = branch.context | {"forth": self._forth}
                values = self.interpretation.basket_array(
                    model.data,
                    model.byte_offsets,
                    model,
                    branch,
                    context,
                    model.member("fKeylen"),
                    self._library,
                    _OPTIONS,
                )
            if len(values) != len(basket.entries):
                raise ValueError(f"a basket has {len(values)} of {len(basket.entries)} entries")
        return values

    def values(self, baskets: Sequence[Basket], entries: range) -> Any:
        """A NumPy array for numbers, leaf lists and text, and otherwise an awkward array."""
        if not baskets:
            return self._empty()
        for basket in baskets:
            basket.load(wait=True)
        if self._plain:
            parts = [
                b.values[max(entries.start - b.entries.start, 0) : entries.stop - b.entries.start]
                for b in baskets
            ]
            return np.concatenate(parts, dtype=parts[0].dtype.newbyteorder("="))
        with blaming_the_file(self.doing):
            return self.interpretation.final_array(
                {number: basket.values for number, basket in enumerate(baskets)},
                entries.start,
                entries.stop,
                [*(basket.entries.start for basket in baskets), baskets[-1].entries.stop],
                self._library,
                self.branch,
                _OPTIONS,
            )

    def _empty(self) -> Any:
        if self._library.name == "np":
            return np.empty(0, self.interpretation.numpy_dtype)
        return ak.Array(self.interpretation.awkward_form(self.branch.file).length_zero_array())


def request(file: Any, baskets: Sequence[Basket]) -> None:
    """Ask for the bytes of all these at once, which is one round trip to a server."""
    stored = [basket for basket in baskets if basket.number < basket.reader.stored]
    ranges = []
    for basket in stored:
        branch = basket.reader.branch
        start = int(branch.member("fBasketSeek")[basket.number])
        ranges.append((start, start + branch.basket_compressed_bytes(basket.number)))
    with blaming_the_file("its baskets"):
        chunks = file.source.chunks(ranges, SimpleQueue()) if ranges else []
    by_start = {chunk.start: chunk for chunk in chunks}  # merging requests reorders them
    for basket, (start, _) in zip(stored, ranges, strict=True):
        basket.bytes = by_start[start]
