"""Read an RNTuple."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from operator import methodcaller
from typing import Any

import awkward as ak
import numpy as np
import uproot
import xxhash

from mvatool.ntuple.columns import Rows, from_awkward
from mvatool.ntuple.pool import Pool
from mvatool.ntuple.source import (
    BadFileError,
    Chunk,
    Ntuple,
    Read,
    blaming_the_file,
    entries_per_chunk,
    spans,
)

GUESSED_BYTES_PER_FIELD = 8
CHECKSUM_BYTES = 8
VECTOR = re.compile(r"(?:std::vector|ROOT::VecOps::RVec|ROOT::RVec)<(.+)>")
NUMBERS = {"float": "float32", "double": "float64", "bool": "bool"} | {
    f"std::{sign}int{bits}_t": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


class RNTuple(Ntuple):
    def __init__(self, name: str, ntuple: Any) -> None:
        self.tree, self.entries, self._ntuple = name, ntuple.num_entries, ntuple
        fields = dict(ntuple.items())
        records = {path.rpartition(".")[0] for path in fields}
        self._fields = {path: field for path, field in fields.items() if path not in records}
        self.branches = list(self._fields)
        pages = (page for cluster in ntuple.page_link_list for own in cluster for page in own.pages)
        checked = {page.locator.offset for page in pages if page.has_checksum}
        ntuple.read_locator = partial(_read_page, ntuple.file.source, checked)

    def reads(self, branches: Sequence[str], pool: Pool, entries: range | None) -> Iterator[Read]:
        step = entries_per_chunk(GUESSED_BYTES_PER_FIELD * len(branches))
        wanted = spans(self.entries or 0, entries, step)
        whole = range(wanted[0].start, wanted[-1].stop)
        streams = [Rows(self._parts(name, whole)) for name in branches]
        for span in wanted:
            taken = pool.in_order(methodcaller("take", len(span)), streams)
            columns = {name: values for _, own in taken for name, values in own.items()}
            if short := [name for name, values in columns.items() if len(values) != len(span)]:
                raise BadFileError(f"the file is corrupt: the field '{short[0]}' lacks entries")
            yield partial(Chunk, span, columns)

    def type_name(self, branch: str) -> str | None:
        return str(self._fields[branch].typename)

    def _parts(self, name: str, entries: range) -> Iterator[tuple[int, dict[str, Any]]]:
        with blaming_the_file(f"the field '{name}'"):
            yield from ((len(values), {name: values}) for values in self._values(name, entries))

    def _values(self, name: str, entries: range) -> Iterator[Any]:
        """Numbers and lists of them come a page at a time, which is a megabyte at most.

        The rest is uproot's, which decodes whole clusters however few entries it is asked for.
        """
        field, columns = self._fields[name], self._simple_columns(name)
        if not entries:
            yield from_awkward(field.array(entry_start=entries.start, entry_stop=entries.start))
        for cluster, summary in enumerate(self._ntuple.cluster_summaries):
            first = summary.num_first_entry
            start, stop = max(entries.start, first), min(entries.stop, first + summary.num_entries)
            if start >= stop:
                continue
            if not columns:
                yield from_awkward(field.array(entry_start=start, entry_stop=stop))
            elif len(columns) == 1:
                yield from self._pages(columns[0], cluster, range(start - first, stop - first))
            else:
                yield from self._lists(columns, cluster, range(start - first, stop - first))

    def _simple_columns(self, name: str) -> list[Any]:
        """That of a field of numbers, or the lists' ends and the numbers for a vector of them."""
        field = self._fields[name]
        owners, number_type = [field.field_id], field.typename
        if vector := VECTOR.fullmatch(field.typename):
            records = enumerate(self._ntuple.field_records)
            owners += [k for k, child in records if child.parent_field_id == field.field_id != k]
            number_type = vector[1]
        own = [c for owner in owners for c in self._ntuple.column_records if c.field_id == owner]
        if "." in name or len(own) != 1 + bool(vector) or any(c.first_element_index for c in own):
            return []
        columns = [self._ntuple.get_field_metadata(column.idx) for column in own]
        return columns if NUMBERS.get(number_type) == columns[-1].dtype.name else []

    def _lists(self, columns: list[Any], cluster: int, rows: range) -> Iterator[Any]:
        ends, numbers = columns
        before = self._pages(ends, cluster, range(rows.start - 1, rows.start))
        start = int(next(before)[0]) if rows.start else 0
        pages = chain(
            [np.empty(0, numbers.dtype)], self._pages(numbers, cluster, range(start, 2**62))
        )
        content = Rows((len(page), {"": page}) for page in pages)
        for page in self._pages(ends, cluster, rows):
            counts, start = np.diff(page.astype(np.int64), prepend=start), int(page[-1])
            yield ak.unflatten(content.take(int(counts.sum()))[1][""], counts)

    def _pages(self, column: Any, cluster: int, elements: range) -> Iterator[Any]:
        start = 0
        for number, page in enumerate(self._ntuple.page_link_list[cluster][column.ncol].pages):
            stop = start + page.num_elements
            if max(start, elements.start) < min(stop, elements.stop):
                values = np.empty(page.num_elements, column.dtype)
                self._ntuple.read_page(values, cluster, column.ncol, number, column)
                self._ntuple.post_process(values, column)
                yield values[max(elements.start - start, 0) : elements.stop - start]
            start = stop


def _read_page(source: Any, checked: set[int], locator: Any, size: int) -> tuple[Any, Any]:
    """In place of uproot's, which ignores the checksum. ROOT's usual compression has none."""
    start, stored = locator.offset, locator.num_bytes
    data = source.chunk(start, start + stored + CHECKSUM_BYTES * (start in checked)).raw_data
    data, checksum = data[:stored], bytes(data[stored:])
    if checksum and xxhash.xxh3_64_intdigest(data) != int.from_bytes(checksum, "little"):
        raise ValueError("a page does not match its checksum")
    chunk = uproot.source.chunk.Chunk.wrap(source, data)
    if stored < size:
        chunk = uproot.compression.decompress(chunk, uproot.Cursor(0), {}, stored, size)
    return chunk, uproot.Cursor(0)
