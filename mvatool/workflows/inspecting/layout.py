"""Plain text that is safe to print and easy to search."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

WIDEST_COLUMN = 44
LONGEST_LIST = 12


def printable(text: str) -> str:
    """One line, in which nothing from a file can steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def aligned(rows: Sequence[Sequence[str]], indent: str = "  ") -> Iterator[str]:
    """A row's last cell may run on over the columns that it lacks."""
    widths = [
        min(WIDEST_COLUMN, max(len(row[k]) if k < len(row) - 1 else 0 for row in rows))
        for k in range(max(map(len, rows), default=0))
    ]
    for row in rows:
        yield indent + "  ".join(map(str.ljust, row, widths, strict=False)).rstrip()


def outline(record: Mapping[str, Any], indent: str = "  ") -> Iterator[str]:
    """A JSON record as indented `key: value` lines."""
    for key, value in record.items():
        if isinstance(value, Mapping) and value:
            yield f"{indent}{key}:"
            yield from outline(value, indent + "  ")
        elif isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
            yield f"{indent}{key}:"
            yield from (f"{indent}  - {brief(item)}" for item in value[:LONGEST_LIST])
            if len(value) > LONGEST_LIST:
                yield f"{indent}  ... and {len(value) - LONGEST_LIST} more"
        elif value not in (None, [], (), {}):
            yield f"{indent}{key}: {brief(value)}"


def brief(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {brief(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        more = [f"... and {len(value) - LONGEST_LIST} more"] * (len(value) > LONGEST_LIST)
        return f"[{', '.join([*map(brief, value[:LONGEST_LIST]), *more])}]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) else str(value)
