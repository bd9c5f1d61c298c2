"""Turn a block of a text table's lines into columns, and say where that fails."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mvatool.errors import UserError
from mvatool.ntuple.arrow import from_arrow
from mvatool.ntuple.columns import LARGEST_EXACT
from mvatool.ntuple.header import FALSE, GAPS, NUMBER, TRUE, Layout
from mvatool.ntuple.source import BadFileError

PADDED_GAPS = [form for gap in GAPS for form in (gap, f" {gap}", f"{gap} ", f" {gap} ")]
WHOLE = re.compile(r"[-+]?\d+")
# A column whose first values are integers may go on with anything, so each block decides anew.
OPEN = "open"
ROOT_TYPES = {
    "F": "float32", "D": "float64", "f": "float32", "d": "float64", "B": "int8", "b": "uint8",
    "S": "int16", "s": "uint16", "I": "int32", "i": "uint32", "L": "int64", "l": "uint64",
    "G": "int64", "g": "uint64", "O": "bool", "C": "string",
}  # fmt: skip


@dataclass(frozen=True)
class Block:
    """Whole lines, of which those that are no rows have been emptied."""

    text: bytes
    first_line: int

    @cached_property
    def has_quotes(self) -> bool:
        return b'"' in self.text

    def line_of(self, row: int) -> int:
        """The line of a row, counted from 0."""
        line, quoted, starts = self.first_line, False, []
        for line, text in enumerate(self.text.split(b"\n"), self.first_line):
            if text.strip(b"\r") and not quoted:
                starts.append(line)
            quoted ^= text.count(b'"') % 2 == 1
        return starts[row] if row < len(starts) else line

    def check_quotes(self, rows: int) -> None:
        """A quote that opens a row's last cell and never closes would swallow the rows below."""
        odd = self.has_quotes and self.text.count(b'"') % 2
        if odd and rows < sum(map(bool, self.text.splitlines())):
            raise BadFileError(f"line {self.line_of(rows - 1)} has a quote that is never closed")


def kind_of(sample: Sequence[str]) -> str:
    """The type of a column that starts with these values: Arrow's name for it, or OPEN."""
    values = [cell for cell in sample if cell not in GAPS]
    if values and all(cell in TRUE + FALSE for cell in values):
        return "bool"
    numbers = [cell for cell in values if NUMBER.fullmatch(cell)]
    if 2 * len(numbers) < len(values):
        return "string"
    return OPEN if all(map(WHOLE.fullmatch, numbers)) else "float64"


def decimal_mark(sample: Sequence[str], separator: str) -> str | None:
    """The mark that most of these cells use; None if it takes a later one to tell."""
    numbers = [cell for cell in sample if NUMBER.fullmatch(cell)]
    commas, points = ([cell for cell in numbers if mark in cell] for mark in ",.")
    if len(commas) <= len(points):
        return "." if points or separator != ";" else None
    grouped = all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
    return "." if grouped and separator != ";" else ","


@dataclass(frozen=True)
class Parser:
    layout: Layout
    positions: Mapping[str, int]  # of the wanted columns
    kinds: Mapping[int, str]
    decimal: str | None
    marks: set[str] = field(default_factory=set)  # without `decimal`: those seen in any block

    def parse(self, block: Block) -> tuple[int, dict[str, Any]]:
        """The number of rows, and the wanted columns."""
        # With no columns asked for, Arrow would convert them all; one is enough to count rows.
        table = self._table(block, self.kinds or {0: "binary"})
        block.check_quotes(len(table))
        columns = {}
        for name, position in self.positions.items():
            column = table[str(position)]
            if self.kinds[position] == OPEN:
                columns[name] = self._open_column(name, column, block)
            elif self.kinds[position] == "string":
                columns[name] = np.array([text.strip() for text in column.to_pylist()], object)
            else:
                columns[name] = from_arrow(name, column)
        return len(table), columns

    def _table(self, block: Block, kinds: Mapping[int, str]) -> Any:
        names = [str(position) for position in range(len(self.layout.names))]
        reading = pyarrow.csv.ReadOptions(column_names=names, use_threads=False)
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.layout.separator, newlines_in_values=block.has_quotes
        )
        gaps = PADDED_GAPS if b" " in block.text else GAPS
        converting = pyarrow.csv.ConvertOptions(
            column_types={str(p): kind for p, kind in kinds.items() if kind != OPEN},
            include_columns=[str(position) for position in kinds],
            null_values=gaps,
            true_values=["1", *TRUE, *(f" {word}" for word in TRUE)],
            false_values=["0", *FALSE, *(f" {word}" for word in FALSE)],
            decimal_point=self.decimal or ".",
        )
        try:
            return pyarrow.csv.read_csv(
                pa.py_buffer(block.text or b"\n"), reading, parsing, converting
            )
        except pa.ArrowInvalid as error:
            raise self._explained(str(error), block) from None

    def _explained(self, message: str, block: Block) -> UserError:
        if found := re.search(r"Row #(\d+): Expected (\d+) columns, got (\d+): (.{0,80})", message):
            row, wanted, got, text = found.groups()
            cause = (
                "it is cut off, or no row"
                if int(got) < int(wanted)
                else "quote a cell that holds the separator"
            )
            line = block.line_of(int(row) - 1)
            return BadFileError(f"line {line} has {got} cells, not {wanted} ({cause}): {text!r}")
        if found := re.search(r"column #(\d+): Row #(\d+): .*? to (\w+): (.*)", message, re.DOTALL):
            position, row, kind, fault = found.groups()
            name, line = self.layout.names[int(position)], block.line_of(int(row) - 1)
            if "UTF8" in fault:
                return BadFileError(f"line {line}: '{name}' is not UTF-8; save the file as that")
            return self._not_a_number(name, fault.removeprefix("invalid value ")[1:-1], line, kind)
        return BadFileError(f"cannot read the lines from {block.first_line} on: {message[:200]}")

    def _not_a_number(self, name: str, text: str, line: int, kind: str = "double") -> UserError:
        cause = "which is not a number" if kind in ("double", "float") else f"which is no {kind}"
        if text.strip().casefold() == name.casefold():
            cause = "so the header is repeated; give the parts as separate files"
        elif re.fullmatch(r"[-+]?[\d.,' ]*\d[.,' ]\d[\d.,' ]*", text.strip()) and "number" in cause:
            mark = self.decimal or "."
            cause = f"which is ambiguous; use '{mark}' as the decimal mark, and do not group digits"
        return BadFileError(f"line {line}: '{name}' is {text[:80]!r}, {cause}")

    def _open_column(self, name: str, column: Any, block: Block) -> Any:
        """Integers if all are, and otherwise floating point."""
        if column.type in (pa.int64(), pa.null()) or (column.type == pa.float64() and self.decimal):
            values = from_arrow(name, column)
            if values.dtype.kind == "i" or not np.any(np.abs(values) >= LARGEST_EXACT):
                return values if len(values) else values.astype(np.int64)
        # Arrow rounds integers that do not fit, so look at what is written.
        position = self.positions[name]
        written = self._table(block, {position: "string"}).column(0).to_pylist()
        cells = [cell.strip() for cell in written]
        if all(cell.isascii() and cell.isdecimal() and len(cell) <= 20 for cell in cells):
            integers = [int(cell) for cell in cells]
            if max(integers) < 2**64:
                return np.array(integers, np.uint64)
        other_mark = {",": ".", ".": ",", None: " "}[self.decimal]
        for row, cell in enumerate(cells):
            if not self.decimal:
                self.marks.update(mark for mark in ",." if mark in cell)
            mixed = other_mark in cell or (len(self.marks) > 1 and not {",", "."}.isdisjoint(cell))
            if cell not in GAPS and (mixed or not NUMBER.fullmatch(cell)):
                raise self._not_a_number(name, cell, block.line_of(row))
            if WHOLE.fullmatch(cell) and abs(float(cell)) >= LARGEST_EXACT:
                raise BadFileError(
                    f"line {block.line_of(row)}: '{name}' is {cell[:80]}, which would be rounded: "
                    "it is too long for 64 bits, or other rows have gaps or fractions"
                )
        return np.array([np.nan if c in GAPS else float(c.replace(",", ".")) for c in cells])
