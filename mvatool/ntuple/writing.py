"""Write ntuples, whole or not at all."""

import errno
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from mvatool.errors import UserError
from mvatool.files import atomic
from mvatool.ntuple.columns import concatenate, native, type_of

WRITERS = {
    ".root": ("root_writer", "RootWriter"),
    ".csv": ("table_writers", "CsvWriter"),
    ".parquet": ("table_writers", "ParquetWriter"),
}
PROVENANCE_KEY = "mvatool"
# Rows are held back until they make a basket or row group worth having.
BYTES_PER_WRITE, BYTES_PER_COLUMN = 4 << 20, 32 << 10
SPELLED_OUT = {
    "+": "plus",
    "-": "minus",
    "*": "times",
    "/": "over",
    "^": "pow",
    "<": "lt",
    ">": "gt",
}


@dataclass
class _Table:
    types: dict[str, str]
    counters: Mapping[str, str]
    held: list[Mapping[str, Any]] = field(default_factory=list)
    bytes_held: int = 0
    rows: int = 0


class Writer(ABC):
    keeps_types = True

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self._file, self._path = file, path
        self._tables: dict[str, _Table] = {}

    @classmethod
    def faults(cls, columns: Mapping[str, Any]) -> dict[str, str]:
        """Why this format cannot hold some of these columns."""
        return {}

    @classmethod
    @abstractmethod
    def records(cls, path: Path) -> list[str]:
        """The provenance stored with a file."""

    @abstractmethod
    def _append(self, tree: str, columns: dict[str, Any], counters: Mapping[str, str]) -> None: ...

    @abstractmethod
    def _finish(self, provenance: str) -> None: ...

    def write(
        self,
        columns: Mapping[str, Any],
        tree: str = "mva",
        counters: Mapping[str, str] | None = None,
    ) -> None:
        """Append rows. Only a ROOT file has use for several trees, and for `counters`, which name
        the branch with the lengths of each jagged column."""
        types = {name: type_of(values) for name, values in columns.items()}
        (rows,) = {len(values) for values in columns.values()}
        table = self._tables.get(tree)
        if table:
            self._check_alike(table, types, compare_types=bool(rows and table.rows))
        # An empty text table cannot tell its types, so the first rows decide.
        if table is None or (rows and not table.rows):
            if faults := self.faults(columns):
                raise UserError(f"cannot write to {self._path.suffix}: {listed(faults)}")
            table = self._tables[tree] = _Table(types, counters or {})
        elif not rows:
            return
        if types != table.types:
            self._flush(tree)
            table.types = {name: types[name] for name in table.types}
        table.held.append({name: native(columns[name]) for name in table.types})
        table.bytes_held += sum(values.nbytes for values in columns.values())
        table.rows += rows
        if table.bytes_held >= max(BYTES_PER_WRITE, BYTES_PER_COLUMN * len(columns)):
            self._flush(tree)

    def close(self, provenance: Mapping[str, Any]) -> None:
        for tree in self._tables:
            self._flush(tree)
        with _writing(self._path):
            self._finish(json.dumps(dict(provenance)))
            self._file.close()

    def abandon(self) -> None:
        with suppress(OSError):  # closing flushes, which fails again on a full disk
            self._file.close()

    def _flush(self, tree: str) -> None:
        table = self._tables[tree]
        if table.held:
            with _writing(self._path):
                self._append(tree, concatenate(table.held), table.counters)
        table.held, table.bytes_held = [], 0

    def _check_alike(self, table: _Table, types: dict[str, str], *, compare_types: bool) -> None:
        faults = [f"'{name}' is new" for name in types if name not in table.types]
        faults += [f"'{name}' is absent" for name in table.types if name not in types]
        if compare_types and self.keeps_types:
            faults += [
                f"'{name}' is {types[name]}, but was {before}"
                for name, before in table.types.items()
                if types.get(name, before) != before
            ]
        if faults:
            raise UserError(
                f"the columns differ from those already in '{self._path}': {'; '.join(faults)}. "
                "Keep fewer branches, or write a file per input with {stem} in the output's name"
            )


@contextmanager
def open_writer(path: Path, provenance: Mapping[str, Any]) -> Iterator[Writer]:
    """A writer of the format that the extension names.

    `provenance` is JSON to store with the file, as it stands when the block ends.
    """
    kind = writer_for(path)
    with ExitStack() as stack:
        with _writing(path):
            file = stack.enter_context(atomic(path)).open("w+b")
        writer = kind(file, path)
        stack.callback(writer.abandon)
        yield writer
        writer.close(provenance)
        with _writing(path):
            stack.close()


def check_output(path: Path) -> None:
    """Refuse a path whose extension names no format that we write."""
    if path.suffix.lower() not in WRITERS:
        raise UserError(f"the output '{path}' must end in .root, .csv or .parquet")


def writer_for(path: Path) -> type[Writer]:
    check_output(path)
    module, name = WRITERS[path.suffix.lower()]
    kind: type[Writer] = getattr(import_module(f"mvatool.ntuple.{module}"), name)
    return kind


def provenance_records(path: Path) -> list[dict[str, Any]]:
    """What made a file: nothing if we did not, and one record for each file that hadd merged."""
    if not os.path.isfile(path):
        return []
    try:
        records = [json.loads(record) for record in writer_for(path).records(path)]
    except UserError, OSError, ValueError:
        return []
    return [record for record in records if isinstance(record, dict)]


def read_provenance(path: Path) -> dict[str, Any] | None:
    """What an output was written with, or None if it is absent, damaged or merged."""
    records = provenance_records(path)
    return records[0] if len(records) == 1 else None


def branch_name(text: str, taken: Collection[str] = ()) -> str:
    """A name that TTree::Draw takes as it is: `log_x_over_y` for `log(x)/y`."""
    name = text
    if not (text.isascii() and text.isidentifier()):
        spelled = "".join(f" {SPELLED_OUT[c]} " if c in SPELLED_OUT else c for c in text)
        name = "_".join(re.findall(r"\w+", spelled, re.ASCII)) or "variable"
        name = f"_{name}" if name[0].isdigit() else name
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 2))
    return next(each for each in (name, *numbered) if each not in taken)


def listed(faults: Mapping[str, str]) -> str:
    """One clause for each fault, with all the names that have it."""
    names: dict[str, list[str]] = {}
    for name, fault in faults.items():
        names.setdefault(fault, []).append(f"'{name}'")
    return "; ".join(f"{', '.join(own)}: {fault}" for fault, own in names.items())


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"cannot write '{path}': {error.strerror or error}"
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            raise OSError(error.errno, message) from None  # the machine's fault, not the user's
        raise UserError(message) from None
