"""Read an RNTuple."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from mvatool.ntuple.columns import Rows, from_awkward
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
NUMBERS = {"float": "float32", "double": "float64", "bool": "bool"} | {
    f"std::{sign}int{bits}_t": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


class RNTuple(Ntuple):
    def __init__(self, name: str, ntuple: Any, expected: Collection[str]) -> None:
        self.tree, self.entries, self._ntuple = name, ntuple.num_entries, ntuple
        fields = dict(ntuple.items())
        records = {path.rpartition(".")[0] for path in fields}
        self._fields = {path: field for path, field in fields.items() if path not in records}
        self.branches = list(self._fields)

    def reads(self, branches: Sequence[str], threads: int, entries: range | None) -> Iterator[Read]:
        step = entries_per_chunk(GUESSED_BYTES_PER_FIELD * len(branches))
        wanted = spans(self.entries or 0, entries, step)
        whole = range(wanted[0].start, wanted[-1].stop)
        streams = {name: Rows(self._parts(name, whole)) for name in branches}
        for span in wanted:
            columns = {name: rows.take(len(span))[1][name] for name, rows in streams.items()}
            if short := [name for name, values in columns.items() if len(values) != len(span)]:
                raise BadFileError(f"the file is corrupt: the field '{short[0]}' lacks entries")
            yield partial(Chunk, span, columns)

    def type_name(self, branch: str) -> str | None:
        return str(self._fields[branch].typename)

    def _parts(self, name: str, entries: range) -> Iterator[tuple[int, dict[str, Any]]]:
        with blaming_the_file(f"the field '{name}'"):
            column = self._plain_column(name) if entries else None
            parts = (
                self._clusters(name, entries) if column is None else self._pages(column, entries)
            )
            yield from ((len(values), {name: values}) for values in parts)

    def _clusters(self, name: str, entries: range) -> Iterator[Any]:
        """uproot decodes whole clusters, however few entries it is asked for."""
        edges = (cluster.num_first_entry for cluster in self._ntuple.cluster_summaries)
        starts = [entries.start, *(edge for edge in edges if entries.start < edge < entries.stop)]
        for start, stop in zip(starts, [*starts[1:], entries.stop], strict=True):
            yield from_awkward(self._fields[name].array(entry_start=start, entry_stop=stop))

    def _plain_column(self, name: str) -> Any:
        """The column of a field that has one number per entry, stored in its own type."""
        field = self._fields[name]
        own = [c for c in self._ntuple.column_records if c.field_id == field.field_id]
        if "." in name or len(own) != 1 or own[0].first_element_index:
            return None
        column = self._ntuple.get_field_metadata(own[0].idx)
        return column if NUMBERS.get(field.typename) == column.dtype.name else None

    def _pages(self, column: Any, entries: range) -> Iterator[Any]:
        """A page is a megabyte at most, where the clusters of a few dozen fields take hundreds."""
        start = 0
        for cluster, columns in enumerate(self._ntuple.page_link_list):
            for number, page in enumerate(columns[column.ncol].pages):
                stop = start + page.num_elements
                if start < entries.stop and stop > entries.start:
                    values = np.empty(page.num_elements, column.dtype)
                    self._ntuple.read_page(values, cluster, column.ncol, number, column)
                    self._ntuple.post_process(values, column)
                    yield values[max(entries.start - start, 0) : entries.stop - start]
                start = stop
