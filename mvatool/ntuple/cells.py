"""Turn a block of a text table's lines into columns, and say where that fails."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mvatool.errors import UserError
from mvatool.ntuple.arrow import from_arrow
from mvatool.ntuple.columns import LARGEST_EXACT
from mvatool.ntuple.header import GAPS, NUMBER, Layout
from mvatool.ntuple.source import BadFileError

TRUE, FALSE = ("true", "True", "TRUE"), ("false", "False", "FALSE")
WHOLE = re.compile(r"[-+]?\d+")
# A column whose first values are integers may go on with anything, so it is parsed as text and
# converted a block at a time.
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

    def line_of(self, row: int) -> int:
        """The line of a row, counted from 0."""
        line, quoted, starts = self.first_line, False, []
        for line, text in enumerate(self.text.split(b"\n"), self.first_line):
            if text.strip(b"\r") and not quoted:
                starts.append(line)
            quoted ^= text.count(b'"') % 2 == 1
        return starts[row] if row < len(starts) else line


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

    def parse(self, block: Block) -> tuple[int, dict[str, Any]]:
        """The number of rows, and the wanted columns."""
        table = self._table(block)
        columns = {}
        for name, position in self.positions.items():
            column = table[str(position)]
            if self.kinds[position] == OPEN:
                columns[name] = self._numbers(name, column, block)
            elif self.kinds[position] == "string":
                columns[name] = np.array([text.strip() for text in column.to_pylist()], object)
            else:
                columns[name] = from_arrow(name, column)
        return len(table), columns

    def _table(self, block: Block) -> Any:
        # With no columns asked for, Arrow would convert them all; one is enough to count rows.
        kinds = {str(p): self.kinds[p] for p in self.positions.values()} or {"0": "binary"}
        types = {p: pa.type_for_alias("string" if k == OPEN else k) for p, k in kinds.items()}
        names = [str(position) for position in range(len(self.layout.names))]
        reading = pyarrow.csv.ReadOptions(column_names=names, use_threads=False)
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.layout.separator, newlines_in_values=b'"' in block.text
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=[form for gap in GAPS for form in (gap, f" {gap}", f"{gap} ", f" {gap} ")],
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

    def _numbers(self, name: str, column: Any, block: Block) -> Any:
        """Integers if all are, and otherwise floating point."""
        import pyarrow.compute as pc

        if pc.all(pc.ascii_is_decimal(column), min_count=0).as_py():
            digits, signed = column, False
        else:
            digits, signed = pc.ascii_ltrim(pc.ascii_trim_whitespace(column), "+"), True
        if not signed or pc.all(pc.match_substring_regex(digits, r"^-?\d+$")).as_py():
            for kind in (pa.int64(), pa.uint64()):
                try:
                    return from_arrow(name, digits.cast(kind))
                except pa.ArrowInvalid:  # too long for it
                    continue
        return self._floats(name, digits, block)

    def _floats(self, name: str, column: Any, block: Block) -> Any:
        encoded = column.combine_chunks().dictionary_encode()
        rows, wrong = (
            from_arrow(name, encoded.indices),
            {",": ".", ".": ","}.get(self.decimal or "", " "),
        )
        values = np.full(len(encoded.dictionary), np.nan)
        for number, text in enumerate(encoded.dictionary.to_pylist()):
            if text in GAPS:
                continue
            valid = NUMBER.fullmatch(text) and wrong not in text
            if not valid or (WHOLE.fullmatch(text) and abs(float(text)) >= LARGEST_EXACT):
                line = block.line_of(int(np.argmax(rows == number)))
                if not valid:
                    raise self._not_a_number(name, text, line)
                raise BadFileError(
                    f"line {line}: '{name}' is {text[:80]}, which would be rounded: it is too long "
                    "for 64 bits, or other rows have gaps or fractions"
                )
            values[number] = float(text.replace(",", "."))
        return values[rows]
