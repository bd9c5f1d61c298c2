"""A table whose cells are finished text."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: list[list[str]]
    caption: str = ""
    words: tuple[int, ...] = (0,)  # the columns that hold words, not numbers
    printed: bool = True  # False for the page alone
    printed_rows: int | None = None  # so many, evenly spaced, stand for all in the terminal
