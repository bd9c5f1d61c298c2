"""Read Parquet files."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mvatool.files import is_url
from mvatool.ntuple.arrow import NUMBERS, from_arrow, positions, repeated
from mvatool.ntuple.columns import Rows, from_awkward, type_of
from mvatool.ntuple.pool import Pool
from mvatool.ntuple.remote import open_bytes
from mvatool.ntuple.source import (
    STRETCH,
    BadFileError,
    Chunk,
    Ntuple,
    Read,
    blaming_the_file,
    entries_per_chunk,
    spans,
)

MAGIC = b"PAR1"
BYTES_PER_VALUE = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8}


@contextmanager
def open_parquet(path: str, expected: Collection[str]) -> Iterator[Ntuple]:
    with blaming_the_file("the file"):
        stream = open_bytes(path, seekable=True) if is_url(path) else pa.OSFile(path)
    with stream:
        with blaming_the_file("its list of contents"):
            if stream.read(4) != MAGIC:
                raise BadFileError("it is not a Parquet file")
            stream.seek(-4, 2)
            if stream.read(4) != MAGIC:
                raise BadFileError("the file is truncated or was never closed: it has no footer")
            # Buffered, or else a whole row group is read at once, which may be the whole file.
            options = {"buffer_size": 1 << 16, "pre_buffer": False}
            file = pq.ParquetFile(stream, page_checksum_verification=True, **options)
        yield Parquet(file, expected)


class Parquet(Ntuple):
    def __init__(self, file: Any, expected: Collection[str]) -> None:
        self._file, self.entries = file, file.metadata.num_rows
        fields = list(_fields(file.schema_arrow, ()))
        self._names = [".".join(path).strip() for path, _ in fields]
        self._fields = {name: fields[k] for name, k in positions(self._names, expected).items()}
        self.branches, self.respelled = list(self._fields), {*self._fields} - {*self._names}

    def reads(self, branches: Sequence[str], pool: Pool, entries: range | None) -> Iterator[Read]:
        step = entries_per_chunk(self._bytes_per_entry(branches))
        wanted = spans(self.entries or 0, entries, step)
        groups, start, first = [], 0, wanted[0].start
        for number in range(self._file.num_row_groups):
            stop = start + self._file.metadata.row_group(number).num_rows
            if stop > wanted[0].start and start < wanted[-1].stop:
                groups.append(number)
                first = min(first, start)
            start = stop
        rows = Rows(self._batches(branches, groups, step))
        for skipped in spans(wanted[0].start - first, None, step):
            rows.take(len(skipped))
        for span in wanted:
            count, columns = rows.take(len(span))
            if branches and count < len(span):
                raise BadFileError("the file is corrupt: it has fewer rows than it declares")
            yield partial(Chunk, span, columns)

    def type_name(self, branch: str) -> str | None:
        return str(self._fields[branch][1])

    def unreadable(self, branches: Sequence[str]) -> dict[str, str]:
        return repeated(branches, self._names)

    def settle(self, branches: Sequence[str]) -> dict[str, str]:
        kinds = {name: _innermost(self._fields[name][1]) for name in branches}
        faults = {
            name: f"outputs lack the type {kind}"
            for name, kind in kinds.items()
            if not (kind in NUMBERS or "string" in str(kind))
        }
        # Gaps turn these into floating point, which only reading them shows.
        whole = [
            n for n, kind in kinds.items() if kind in NUMBERS and not pa.types.is_floating(kind)
        ]
        for chunk in self.chunks(whole):
            gaps = (name for name, values in chunk.columns.items() if "float" in type_of(values))
            faults |= {name: f"outputs have no gaps in {kinds[name]}" for name in gaps}
        return faults

    def _bytes_per_entry(self, branches: Sequence[str]) -> float:
        if not self._file.num_row_groups:
            return 0
        group = self._file.metadata.row_group(0)
        tops = {self._fields[name][0][0] for name in branches}
        columns = (group.column(number) for number in range(group.num_columns))
        size = sum(
            column.num_values * BYTES_PER_VALUE.get(column.physical_type, 64)
            for column in columns
            if {column.path_in_schema, column.path_in_schema.split(".")[0]} & tops
        )
        return float(size / max(group.num_rows, 1))

    def _batches(
        self, branches: Sequence[str], groups: list[int], step: int
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        tops = list(dict.fromkeys(self._fields[name][0][0] for name in branches))
        schema = self._file.schema_arrow
        empty = [pa.concat_arrays([pa.nulls(0, schema.field(top).type)]) for top in tops]
        yield 0, self._columns(pa.RecordBatch.from_arrays(empty, names=tops), branches)
        with blaming_the_file("its rows"):
            # A group at a time, as one reader for them all keeps what it has read.
            for group in groups:
                for batch in self._file.iter_batches(
                    STRETCH * step, [group], tops, use_threads=False
                ):
                    yield len(batch), self._columns(batch, branches)

    def _columns(self, batch: Any, branches: Sequence[str]) -> dict[str, Any]:
        columns = {}
        for name in branches:
            top, *members = self._fields[name][0]
            array = batch.column(top)
            while members and pa.types.is_struct(array.type):
                array = array.flatten()[array.type.get_field_index(members.pop(0))]
            if members:  # of the records in a list
                import awkward

                columns[name] = from_awkward(awkward.from_arrow(array)[tuple(members)])
            else:
                columns[name] = from_arrow(name, array)
        return columns


def _fields(fields: Any, parents: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The path and type of each column; a record's members are columns of their own."""
    for field in fields:
        if pa.types.is_struct(inner := _innermost(field.type)):
            yield from _fields(inner, (*parents, field.name))
        else:
            yield (*parents, field.name), field.type


def _innermost(kind: Any) -> Any:
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    return kind
