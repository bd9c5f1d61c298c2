"""Find a text table's header among its first lines, and from it how the table is laid out."""

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from mvatool.errors import UserError

SEPARATORS = "\t;,| "  # by preference, where a line has several; a space stands for any run of them
LINES_SEARCHED = 200

GAPS = (
    "", "NA", "N/A", "n/a", "#N/A", "#DIV/0!", "#NUM!", "#VALUE!", "null", "NULL", "None", "<NA>",
    "nan", "NaN", "NAN", "-nan", "-NaN",
)  # fmt: skip
NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
# TTree::ReadFile's header, such as a/F:b:n/I
LEAF_LIST = re.compile(r"[\w.\[\]]+(/\w)?(:[\w.\[\]]+(/\w)?)+|[\w.]+/[FDI]")


class NoHeaderError(UserError):
    """The table starts with its values."""


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]  # one for each cell of a row; "" for an unnamed column
    separator: str
    first_row: int  # the number of lines above the values
    letters: tuple[str, ...] = ()  # ROOT's code for each column's type, if the header gives them


def cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


def is_blank(line: str) -> bool:
    return not line.strip(SEPARATORS + '"')


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and not line.startswith(GAPS[1:])


def find_layout(lines: Sequence[str], expected: Collection[str], columns: Sequence[str]) -> Layout:
    """The layout, with `columns` as the names if they are given."""
    filled = [k for k, line in enumerate(lines[:LINES_SEARCHED]) if not is_blank(line)]
    wanted = {name.casefold() for name in (columns or expected)}
    candidates = [
        found
        for k, number in enumerate(filled)
        if (found := _candidate(lines[number], number, [lines[n] for n in filled[k + 1 :]], wanted))
    ]
    merit, layout = max(candidates, key=lambda pair: pair[0], default=((), None))
    if layout and any(merit[:2]):
        above = [n for n in filled if n < layout.first_row - 1 and _is_row(lines[n], layout)]
        if not above:
            return _with_names(layout, columns) if columns else layout
        if merit[0] and not columns:
            raise UserError(
                f"line {layout.first_row} is the header, but line {above[0] + 1} has values"
            )
    if not columns:
        raise NoHeaderError(
            "no line names the columns. For a table without a header, give `columns: [a, b, ...]`"
        )
    return _with_names(headerless_layout(lines), columns)


def headerless_layout(lines: Sequence[str]) -> Layout:
    for number, line in enumerate(lines):
        if not (is_blank(line) or is_comment(line)):
            row = cells(line, separator := _separator(line))
            if _numbers(row) and 2 * (_numbers(row) + sum(c in GAPS for c in row)) >= len(row):
                names = [f"column{k + 1}" for k in range(len(row))]
                return Layout((*names[:-1], names[-1] if row[-1] else ""), separator, number)
    raise UserError("it is not a table: no line names columns, and none is a row of numbers")


def _candidate(
    line: str, number: int, below: Sequence[str], wanted: Collection[str]
) -> tuple[tuple[int, ...], Layout] | None:
    """A line as the header, and its merit: it has wanted names, and fits the row below."""
    commented = is_comment(line)
    text = line.strip().lstrip("#") if commented else line
    next_line = next((each for each in below if not is_comment(each)), None)
    if LEAF_LIST.fullmatch(text.strip()):
        layout = _leaf_list(text.strip(), _separator(next_line or ""), number + 1)
    else:
        separator = _separator(text)
        layout = Layout(tuple(cells(text, separator)), separator, number + 1)
    names = [name.casefold() for name in layout.names if name]
    if not names or 2 * (
        _numbers(names) + sum(name in GAPS for name in layout.names if name)
    ) >= len(names):
        return None
    fits = not _numbers(names)
    if next_line is not None:
        row = cells(next_line, layout.separator)
        layout = _padded(layout, row, next_line)
        numbers_follow = any(_numbers(cells(each, layout.separator)) for each in below)
        fits = fits and len(row) == len(layout.names) and (_numbers(row) > 0) == numbers_follow
    globs = [name for name in wanted if "*" in name and name.strip("*")]
    matches = sum(name in wanted or any(fnmatchcase(name, g) for g in globs) for name in names)
    adjacent = not below or below[0] is next_line
    return (matches > 0, fits, not commented, matches, commented and adjacent, len(names)), layout


def _separator(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    # Only the possible separators outside quotes, and a space for a table of one column.
    marks = re.sub(rf'"[^"]*"|[^{SEPARATORS}]', "", line.strip(" ")) + " "
    return sniffer.sniff(marks, SEPARATORS).delimiter


def _leaf_list(text: str, separator: str, first_row: int) -> Layout:
    if "[" in text:
        raise UserError(f"the header '{text}' declares arrays; give each element a name of its own")
    names, letters = [], [""]
    for leaf in text.split(":"):
        name, _, letter = leaf.partition("/")
        names.append(name)
        letters.append(letter or letters[-1])
    return Layout(tuple(names), separator, first_row, tuple(letters[1:]))


def _padded(layout: Layout, row: Sequence[str], line: str) -> Layout:
    """Allow for a separator that ends only the header or only the rows, and for R's row names."""
    names = layout.names
    if len(row) == len(names) + 1 and (not row[-1] or line.startswith('"')):
        names = (*names, "") if not row[-1] else ("", *names)
    elif len(row) < len(names) and not any(names[len(row) :]):
        names = names[: len(row)]
    return replace(layout, names=names)


def _with_names(layout: Layout, columns: Sequence[str]) -> Layout:
    found = len(layout.names) - (not layout.names[-1] and len(layout.names) > len(columns))
    if found != len(columns):
        raise UserError(f"`columns` has {len(columns)} names, but the table has {found} columns")
    for own, given in zip(layout.names, columns, strict=False):
        if own != given and own in columns and not re.fullmatch(r"column\d+", own):
            raise UserError(f"`columns` has '{given}' where the table's header has '{own}'")
    return replace(layout, names=(*columns, *layout.names[len(columns) :]))


def _is_row(line: str, layout: Layout) -> bool:
    row = cells(line, layout.separator)
    mostly_numbers = 2 * _numbers(row) > len(row) > 1
    return mostly_numbers and len(row) == len(layout.names) and not is_comment(line)


def _numbers(row: Sequence[str]) -> int:
    return sum(NUMBER.fullmatch(cell) is not None for cell in row)
