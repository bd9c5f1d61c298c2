"""What every kind of ntuple looks like to the rest of the program."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any

from mvatool.errors import UserError, suggest
from mvatool.files import is_url
from mvatool.ntuple.columns import native
from mvatool.ntuple.pool import Pool
from mvatool.ntuple.writing import listed, writer_for

# Each thread holds a chunk and a few times as much that is computed from it.
BYTES_PER_CHUNK = 4 << 20
FEWEST_ENTRIES, MOST_ENTRIES = 1024, 1 << 16
STRETCH = 3  # A chunk may be this many times as long, to end where its baskets do.


class BadFileError(UserError):
    """A file is damaged or cannot be read, whatever is asked of it."""


class NoTreeError(BadFileError):
    """A sound ROOT file holds no events."""


@dataclass(frozen=True)
class Source:
    """Where to find one ntuple."""

    path: str  # or a URL
    tree: str | None = None  # not needed where the file has only one
    columns: tuple[str, ...] = ()  # the names for a text table without a header
    friends: tuple[Source, ...] = ()

    def absolute(self) -> Source:
        """For a process with another working folder."""
        path = self.path if is_url(self.path) else str(Path(self.path).absolute())
        return replace(self, path=path, friends=tuple(each.absolute() for each in self.friends))


@dataclass(frozen=True)
class Chunk:
    entries: range
    # NumPy arrays (text too) where there is one value per entry, and awkward arrays otherwise.
    columns: dict[str, Any]

    def native(self) -> Chunk:
        return Chunk(self.entries, {name: native(values) for name, values in self.columns.items()})


# Reads one chunk, on any thread.
Read = Callable[[], Chunk]


class Ntuple(ABC):
    """An open ntuple."""

    tree: str | None = None  # its name in a ROOT file
    branches: Sequence[str]
    respelled: Collection[str] = ()  # the branches that the file has in another letter case
    entries: int | None = None  # None where only reading to the end tells

    @abstractmethod
    def reads(self, branches: Sequence[str], pool: Pool, entries: range | None) -> Iterator[Read]:
        """What reads each chunk, in order. There is at least one.

        What cannot be left to those, and is heavy, goes to `pool`.
        """

    def chunks(
        self, branches: Sequence[str], threads: int = 1, entries: range | None = None
    ) -> Iterator[Chunk]:
        """These branches, in order and in bounded memory. No entries give one empty chunk.

        The first chunk has at least 1,000 entries if the file has them.
        """
        return self.map(Chunk.native, branches, threads, entries)

    def map[Result](
        self,
        function: Callable[[Chunk], Result],
        branches: Sequence[str],
        threads: int = 1,
        entries: range | None = None,
    ) -> Iterator[Result]:
        """`function` of each chunk, in order. A chunk is read and processed on one thread.

        Unlike those of `chunks`, its numbers may have the file's byte order, which saves a copy.
        """
        known = set(self.branches)
        if absent := [name for name in branches if name not in known]:
            raise self._absent(absent)
        if faults := self.unreadable(branches):
            raise UserError(listed(faults))
        with Pool(threads) as pool:
            reads = self.reads(list(dict.fromkeys(branches)), pool, entries)
            yield from pool.in_order(lambda read: function(read()), reads)

    def type_name(self, branch: str) -> str | None:
        """The type that the file declares for a branch, if it declares one."""
        return None

    def counters(self, branches: Iterable[str]) -> dict[str, str]:
        """For the counted arrays among these, the branches that hold their lengths."""
        return {}

    def unreadable(self, branches: Sequence[str]) -> dict[str, str]:
        """Why some of these branches cannot be read."""
        return {}

    def settle(self, branches: Sequence[str]) -> dict[str, str]:
        """Give each branch one type for all chunks. Returns why some have none that is faithful."""
        return {}

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """The branches that these names and globs select, in file order. Each must select some."""
        matches = {p: [b for b in self.branches if b == p or fnmatchcase(b, p)] for p in patterns}
        if absent := [pattern for pattern, found in matches.items() if not found]:
            raise self._absent(absent)
        wanted = set(chain(*matches.values()))
        return [name for name in self.branches if name in wanted]

    def copyable(self, patterns: Sequence[str], output: Path) -> list[str]:
        """The branches that these names and globs select, with their counters, in file order.

        Call it before reading. It refuses all that the output's format cannot hold faithfully.
        """
        if not patterns:
            return []
        wanted = set(self.matching(patterns))
        wanted |= set(self.counters(wanted).values())
        names = [name for name in self.branches if name in wanted]
        faults = self.unreadable(names)
        faults |= self.settle([name for name in names if name not in faults])
        empty = next(self.chunks([name for name in names if name not in faults], entries=range(0)))
        faults |= writer_for(output).faults(empty.columns)
        if faults:
            raise UserError(f"cannot copy to {output.suffix}: {listed(faults)}")
        return names

    def _absent(self, names: Iterable[str]) -> UserError:
        return UserError(" ".join(f"no branch '{n}'. {suggest(n, self.branches)}" for n in names))


def entries_per_chunk(bytes_per_entry: float) -> int:
    entries = BYTES_PER_CHUNK // max(bytes_per_entry, 1) // FEWEST_ENTRIES * FEWEST_ENTRIES
    return int(min(max(entries, FEWEST_ENTRIES), MOST_ENTRIES))


def spans(total: int, entries: range | None, step: int, edges: Sequence[int] = ()) -> list[range]:
    """The wanted entries in steps that prefer to end at `edges`; one empty span for none."""
    wanted = range(total) if entries is None else range(total)[entries.start : entries.stop]
    found: list[range] = []
    while wanted or not found:
        k = bisect_left(edges, wanted.start + step)
        near = k < len(edges) and edges[k] <= wanted.start + STRETCH * step
        length = edges[k] - wanted.start if near else step
        found.append(wanted[:length])
        wanted = wanted[length:]
    return found


@contextmanager
def blaming_the_file(doing: str) -> Iterator[None]:
    """Around a library's reading: damaged bytes make decoders raise anything at all."""
    try:
        yield
    except UserError, MemoryError:
        raise
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        if isinstance(error, OSError) and error.errno:
            raise BadFileError(f"cannot read {doing}: {cause}") from error
        raise BadFileError(f"the file is corrupt: cannot read {doing} ({cause})") from error
