"""Open ROOT files, and tell the ways in which they are damaged."""

import os
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import uproot

from mvatool.errors import UserError, suggest
from mvatool.files import is_url
from mvatool.ntuple.deferred import DeferringFile
from mvatool.ntuple.rntuple import RNTuple
from mvatool.ntuple.source import BadFileError, NoTreeError, Ntuple, Source, blaming_the_file
from mvatool.ntuple.ttree import TTree

# libdeflate is about twice as fast as zlib. uproot's public switch only affects writing.
uproot.compression._DecompressZLIB.library = "deflate"

TREE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
HEADER_BYTES = 100


@contextmanager
def open_root(source: Source, expected: Collection[str]) -> Iterator[Ntuple]:
    with open_root_file(source.path) as file:
        yield read_tree(file, _chosen(source.tree, trees_in(file)), expected)


@contextmanager
def open_root_file(path: str) -> Iterator[Any]:
    """The top folder of a ROOT file that is whole and was closed."""
    options = {"array_cache": None, "handler": None if is_url(path) else _LocalFile}
    with blaming_the_file("its header"):
        try:
            file = DeferringFile(path, **options)
        except ValueError as error:
            if "not a ROOT file" not in str(error):
                raise
            raise BadFileError("it is not a ROOT file") from None
    with file:
        with blaming_the_file("its list of contents"):
            _check_whole(file)
            folder = file.root_directory
        yield folder


def contents(file: Any) -> dict[str, str]:
    """The class of each object, by its path in the file."""
    with blaming_the_file("its list of contents"):
        return dict(file.classnames(cycle=False))


def trees_in(file: Any) -> list[str]:
    found = contents(file)
    if trees := [name for name, kind in found.items() if kind in TREE_CLASSES]:
        return trees
    held = ", ".join(f"{name} ({kind})" for name, kind in list(found.items())[:10])
    raise NoTreeError(f"the file has no tree; it holds {held or 'nothing'}")


def read_tree(file: Any, name: str, expected: Collection[str]) -> Ntuple:
    with blaming_the_file(f"the tree '{name}'"):
        try:
            tree = file[name]
        except uproot.KeyInFileError:
            raise UserError(f"the file has no cycle '{name}'") from None
        is_tree = isinstance(tree, uproot.TTree)
        return TTree(name, tree, expected) if is_tree else RNTuple(name, tree)


def _chosen(name: str | None, trees: list[str]) -> str:
    if name is None and len(trees) > 1:
        listed = ", ".join(trees)
        raise UserError(f"the file has several trees ({listed}); choose with `tree:` or --tree")
    name = trees[0] if name is None else name.strip("/")
    if name.partition(";")[0] not in trees:
        in_folders = [tree for tree in trees if tree.endswith(f"/{name}")]
        raise UserError(f"no tree '{name}'. {suggest(name, in_folders or trees)}")
    return name


def _serves_ranges(file: Any) -> bool:
    try:
        return len(file.source.chunk(1, 4).future.result()) == 3
    except Exception as error:  # fsspec has only words for this
        if "range requests" in str(error):
            return False
        raise


def _check_whole(file: Any) -> None:
    size = file.source.num_bytes
    if size < file.fEND:
        raise BadFileError(f"the file is truncated: it has {size} of its {file.fEND} bytes")
    if is_url(file.file_path) and not _serves_ranges(file):
        raise UserError("the server does not serve byte ranges, which reading ROOT files needs")
    # Closing writes the list of free space. Bytes beyond the recorded end are harmless leftovers of
    # deleted objects, unless they start a basket that was filled after the last save.
    beyond = b""
    if size > file.fEND:
        beyond = bytes(file.source.chunk(file.fEND, min(size, file.fEND + 48)).raw_data)
    if file.fSeekFree == 0 or (b"\7TBasket" in beyond and struct.unpack_from(">i", beyond)[0] > 0):
        raise BadFileError(
            "the file was never closed, so entries may be lacking: its job crashed or still runs"
        )


@dataclass(frozen=True)
class _Range:
    """Stands in for a future, so that bytes are read by the thread that first needs them."""

    file: Any
    start: int
    stop: int

    def result(self) -> bytes:
        return os.pread(self.file.fileno(), self.stop - self.start, self.start)


class _LocalFile(uproot.source.chunk.Source):  # type: ignore[misc]
    """uproot's own sources give `::` in a name a meaning, or map the whole file into memory."""

    def __init__(self, file_path: str, **options: Any) -> None:
        super().__init__()
        self._file_path, self._num_bytes = file_path, os.path.getsize(file_path)
        self._file = open(file_path, "rb", buffering=0)  # noqa: SIM115
        if self._num_bytes < HEADER_BYTES and b"root".startswith(self._file.read(4)):
            self._file.close()
            raise BadFileError(f"the file is truncated: it has only {self._num_bytes} bytes")

    def chunk(self, start: int, stop: int) -> Any:
        lazy = _Range(self._file, start, min(stop, self._num_bytes))
        return uproot.source.chunk.Chunk(self, start, stop, lazy)

    def chunks(self, ranges: list[tuple[int, int]], notifications: Any) -> list[Any]:
        chunks = [self.chunk(start, stop) for start, stop in ranges]
        for chunk in chunks:
            notifications.put(chunk)
        return chunks

    @property
    def closed(self) -> bool:
        return self._file.closed

    def __enter__(self) -> _LocalFile:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()
