"""What every kind of ntuple looks like to the rest of the program."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Source:
    """Where to find one ntuple."""

    path: str  # or a URL
    tree: str | None = None  # not needed where the file has only one
    columns: tuple[str, ...] = ()  # the names for a text table without a header
    friends: tuple["Source", ...] = ()


@dataclass(frozen=True)
class Chunk:
    entries: range
    # NumPy arrays (text too) where there is one value per entry, and awkward arrays otherwise.
    columns: dict[str, Any]


class Ntuple(ABC):
    """An open ntuple."""

    tree: str | None  # its name in a ROOT file
    branches: Sequence[str]
    entries: int | None  # None where only reading to the end tells

    @abstractmethod
    def chunks(self, branches: Sequence[str], threads: int = 1) -> Iterator[Chunk]:
        """These branches, in order and in bounded memory. An empty ntuple gives one empty chunk."""
