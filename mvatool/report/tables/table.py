"""A table whose cells are finished text."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: list[list[str]]
    caption: str = ""
    words: tuple[int, ...] = (0,)  # the columns that hold words, not numbers
    printed: bool = True  # False for the page alone
    printed_rows: slice = field(default_factory=lambda: slice(None))  # the page has them all


def without_columns(table: Table, *names: str) -> Table:
    """Columns of numbers that follow those of words, where they would say nothing."""
    kept = [name not in names for name in table.header]
    header, *rows = (list(compress(row, kept)) for row in (table.header, *table.rows))
    return replace(table, header=header, rows=rows)
