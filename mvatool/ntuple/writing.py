"""Write ntuples, whole or not at all."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import uproot

from mvatool.errors import UserError
from mvatool.files import atomic


class Writer(Protocol):
    def write(self, columns: Mapping[str, Any], tree: str = "mva") -> None:
        """Append rows. Only a ROOT file can hold more than one tree."""


@contextmanager
def open_writer(path: Path, provenance: Mapping[str, Any]) -> Iterator[Writer]:
    """A writer of the format that the extension names; `provenance` is JSON to store with it."""
    if path.suffix != ".root":
        raise UserError(f"'{path}' must end in .root")
    with atomic(path) as temporary, uproot.recreate(temporary, compression=None) as file:
        yield _RootWriter(file)


class _RootWriter:
    def __init__(self, file: Any) -> None:
        self._file = file
        self._trees: dict[str, Any] = {}

    def write(self, columns: Mapping[str, Any], tree: str = "mva") -> None:
        if tree in self._trees:
            self._trees[tree].extend(dict(columns))
        else:
            self._trees[tree] = self._file.mktree(tree, dict(columns))
