"""Find a text table's header among its first lines, and from it how the table is laid out."""

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from mvatool.errors import UserError

SEPARATORS = "\t;,| "  # by preference, where a line has several; a space stands for any run of them
LINES_SEARCHED = 200

GAPS = (
    "", "NA", "N/A", "n/a", "#N/A", "#DIV/0!", "#NUM!", "#VALUE!", "null", "NULL", "None", "<NA>",
    "nan", "NaN", "NAN", "-nan", "-NaN",
)  # fmt: skip
TRUE, FALSE = ("true", "True", "TRUE"), ("false", "False", "FALSE")
WORDS = frozenset(GAPS[1:] + TRUE + FALSE)
NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
# Such as #N/A, #REF! or the ##### of a narrow column: a cell, and no comment.
SPREADSHEET_ERROR = re.compile(r"#(?:N/A|(?:DIV/0|NUM|VALUE|REF|NULL|SPILL|CALC)!|NAME\?|#+[,;|])")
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


class Merit(NamedTuple):
    """How much a line looks like the header, by the weightiest evidence first."""

    has_matches: bool
    fits: bool  # it has no numbers, and the row below is as wide and has some
    uncommented: bool
    matches: int  # with the names that are wanted
    ends_comments: bool
    names: int


def cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
    except csv.Error as error:
        raise UserError(f"it is not a table: {error}") from None


def is_blank(line: str) -> bool:
    return not line.strip(SEPARATORS + '"')


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and not SPREADSHEET_ERROR.match(line)


def find_layout(lines: Sequence[str], expected: Collection[str], columns: Sequence[str]) -> Layout:
    """The layout, with `columns` as the names if they are given."""
    if found := _best_header(lines[:LINES_SEARCHED], columns or expected):
        merit, layout = found
        above = [n for n, line in enumerate(lines[: layout.first_row - 1]) if _is_row(line, layout)]
        if not above:
            return _with_names(layout, columns) if columns else layout
        if merit.matches and not columns:
            fault = f"line {layout.first_row} is the header, but line {above[0] + 1} has values"
            raise UserError(fault)
    if not columns:
        raise NoHeaderError(
            "no line names the columns. For a table without a header, give `columns: [a, b, ...]` "
            "or --columns"
        )
    return _with_names(headerless_layout(lines), columns)


def headerless_layout(lines: Sequence[str]) -> Layout:
    for number, line in enumerate(lines):
        if not (is_blank(line) or is_comment(line)):
            row = cells(line, separator := _separator(line))
            # Even one number makes a row, unless it is in a title that is narrower than the rest.
            last = next(
                each for each in reversed(lines) if not (is_blank(each) or is_comment(each))
            )
            as_wide = len(row) == len(cells(last, _separator(last))) and all(row)
            if _values(row) and (as_wide or 2 * _values(row) > sum(map(bool, row)) > 1):
                names = [f"column{k + 1}" for k in range(len(row))]
                return Layout((*names[:-1], names[-1] if row[-1] else ""), separator, number)
    raise UserError("it is not a table: no line names columns, and none is a row of numbers")


def _best_header(lines: Sequence[str], names: Collection[str]) -> tuple[Merit, Layout] | None:
    wanted = {name.casefold() for name in names}
    filled = [(number, line) for number, line in enumerate(lines) if not is_blank(line)]
    best: tuple[Merit, Layout] | None = None
    for k, (number, line) in enumerate(filled):
        if best and best[0].fits and best[0].matches and number > best[1].first_row + 20:
            break
        found = _candidate(line, number, [below for _, below in filled[k + 1 :]], wanted)
        if found and (found[0].fits or found[0].matches) and (not best or found[0] > best[0]):
            best = found
    return best


def _candidate(
    line: str, number: int, below: Sequence[str], wanted: Collection[str]
) -> tuple[Merit, Layout] | None:
    commented = is_comment(line)
    text = line.strip().lstrip("#") if commented else line
    next_line = next((each for each in below if not is_comment(each)), None)
    if LEAF_LIST.fullmatch(text.strip()):
        layout = _leaf_list(text.strip(), _separator(next_line or ""), number + 1)
    else:
        separator = _separator(text)
        layout = Layout(tuple(cells(text, separator)), separator, number + 1)
    names = [name for name in layout.names if name]
    if 2 * _values(names) >= len(names):
        return None
    fits = not any(map(NUMBER.fullmatch, names))
    if next_line is not None:
        row = cells(next_line, layout.separator)
        layout = _padded(layout, row, next_line)
        only_text = not any(_values(cells(each, _separator(each))) for each in below)
        fits = fits and len(row) == len(layout.names) and (only_text or _values(row) > 0)
    globs = [name for name in wanted if "*" in name and name.strip("*")]
    matches = sum(
        name in wanted or any(fnmatchcase(name, glob) for glob in globs)
        for name in map(str.casefold, names)
    )
    adjacent = commented and (not below or below[0] is next_line)
    return Merit(matches > 0, fits, not commented, matches, adjacent, len(names)), layout


def _separator(line: str) -> str:
    """The first of them that stands outside quotes; a space for a table of one column."""
    unquoted = re.sub(r'"[^"]*"', "", line)
    return next((mark for mark in SEPARATORS if mark in unquoted), " ")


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
    mostly_numbers = 2 * _values(row) > len(row) > 1
    return mostly_numbers and len(row) == len(layout.names) and not is_comment(line)


def _values(row: Sequence[str]) -> int:
    """How many cells are numbers, truth values or written-out gaps."""
    return sum(cell in WORDS or NUMBER.fullmatch(cell) is not None for cell in row)
