"""Read text tables, a block of lines at a time."""

import logging
import re
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from mvatool.errors import UserError, suggest
from mvatool.ntuple import header
from mvatool.ntuple.arrow import positions, repeated
from mvatool.ntuple.cells import OPEN, ROOT_TYPES, Block, Parser, decimal_mark, kind_of
from mvatool.ntuple.columns import LARGEST_EXACT
from mvatool.ntuple.lines import first_lines, has_rows, survey_lines, whole_lines
from mvatool.ntuple.pool import Pool
from mvatool.ntuple.source import (
    FEWEST_ENTRIES,
    BadFileError,
    Chunk,
    Ntuple,
    Read,
    Source,
)

log = logging.getLogger(__name__)

BYTES_PER_BLOCK = 4 << 20
BYTES_PER_COLUMN = 1 << 18  # fewer rows in a narrow table, since a chunk's cost goes by rows
SAMPLED_ROWS = 50
TOTAL = re.compile(rb"\n(total|sum|mean|average)\b", re.IGNORECASE)


def invented_names(path: str) -> tuple[str, ...]:
    """Names for the columns of a table without a header; none if it has one."""
    lines = first_lines(path)
    try:
        header.find_layout(lines, (), ())
    except header.NoHeaderError:
        return tuple(filter(None, header.headerless_layout(lines).names))
    return ()


class TextTable(Ntuple):
    def __init__(self, source: Source, expected: Collection[str]) -> None:
        self._path, lines = source.path, first_lines(source.path)
        self._layout = layout = header.find_layout(lines, expected, source.columns)
        self._positions = positions(layout.names, expected)
        self.branches, self.respelled = list(self._positions), {*self._positions} - {*layout.names}
        body = [line for line in lines[layout.first_row :] if line]
        spread = body[:: len(body) // SAMPLED_ROWS + 1]
        filled = (line for line in spread if not (header.is_blank(line) or header.is_comment(line)))
        rows = (header.cells(line, layout.separator) for line in filled)
        self._sample = [row for row in rows if len(row) == len(layout.names)]
        self._decimal = decimal_mark([c for row in self._sample for c in row], layout.separator)
        self._widened: dict[str, np.dtype[Any]] = {}
        self._warned = False

    def reads(self, branches: Sequence[str], pool: Pool, entries: range | None) -> Iterator[Read]:
        parser = self._parser(branches)
        entries = range(2**62) if entries is None else entries
        seen, served = 0, False
        with closing(self._blocks()) as blocks:
            parsed = pool.in_order(parser.parse, blocks if entries else ())
            for count, columns in parsed:
                own, seen = range(seen, seen + count), seen + count
                rows = slice(max(entries.start - own.start, 0), entries.stop - own.start)
                if own[rows]:
                    served = True
                    yield self._read(own[rows], {name: v[rows] for name, v in columns.items()})
                if seen >= entries.stop:
                    break
        if not served:
            yield self._read(range(seen, seen), parser.parse(Block(b"", 1))[1])

    def unreadable(self, branches: Sequence[str]) -> dict[str, str]:
        return repeated(branches, self._layout.names)

    def settle(self, branches: Sequence[str]) -> dict[str, str]:
        unsettled = [
            name for name in branches if self._kind(self._positions[name]) in (OPEN, "bool")
        ]
        kinds: dict[str, set[str]] = {name: set() for name in unsettled}
        for chunk in self.chunks(unsettled) if unsettled else ():
            for name, values in chunk.columns.items():
                kinds[name] |= {values.dtype.kind}
                kinds[name] |= {"negative"} if values.min(initial=0) < 0 else set()
                long = values.dtype.kind in "iu" and np.abs(values).max(initial=0) > LARGEST_EXACT
                kinds[name] |= {"long"} if long else set()
        faults = {}
        for name, seen in kinds.items():
            if seen >= {"f", "long"} or seen >= {"u", "negative"}:
                faults[name] = "no one type holds all its values exactly"
            elif wider := {"f", "u"} & seen:
                self._widened[name] = np.dtype(f"{wider.pop()}8")
        return faults

    def _read(self, entries: range, columns: dict[str, Any]) -> Read:
        for name in self._widened.keys() & columns.keys():
            columns[name] = columns[name].astype(self._widened[name], copy=False)
        return partial(Chunk, entries, columns)

    def _parser(self, branches: Sequence[str]) -> Parser:
        wanted = {name: self._positions[name] for name in branches}
        kinds = {position: self._kind(position) for position in wanted.values()}
        return Parser(self._layout, wanted, kinds, self._decimal)

    def _kind(self, position: int) -> str:
        letter = "".join(self._layout.letters[position : position + 1])
        if letter and letter not in ROOT_TYPES:
            raise UserError(
                f"the header has the unknown type /{letter}. {suggest(letter, ROOT_TYPES)}"
            )
        return ROOT_TYPES.get(letter) or kind_of([row[position] for row in self._sample])

    def _blocks(self) -> Generator[Block]:
        size = min(BYTES_PER_BLOCK, BYTES_PER_COLUMN * len(self._layout.names))
        skip = self._layout.first_row
        line, held = skip + 1, Block(b"", skip + 1)
        for text in whole_lines(self._path, size):
            if skip:
                *above, text = text.split(b"\n", skip)
                skip -= len(above)
            if skip or not text:
                continue
            if text.rstrip(b" \t")[-1:] not in (b"\n", b"") and not self._warned:
                self._warned = True
                log.warning("%s: the last row has no line end; is it cut off?", self._path)
            lines, plain = survey_lines(text)
            if self._layout.separator == " " or not plain:
                text = self._tidied(text)
            line, held = line + lines, Block(held.text + text, held.first_line)
            # However long the rows are, the first block has enough of them.
            if held.first_line > self._layout.first_row + 1 or has_rows(held.text, FEWEST_ENTRIES):
                yield held
                held = Block(b"", line)
        if held.text:
            yield held

    def _tidied(self, text: bytes) -> bytes:
        """The text with its comments and its rows of nothing emptied."""
        if self._layout.separator == " ":
            text = b"\n".join([b" ".join(line.split()) for line in text.split(b"\n")])
        starts_with_text = self._kind(0) == "string"
        # The job may read only columns in which a spreadsheet's last row has numbers.
        if not starts_with_text and (total := TOTAL.search(b"\n" + text)):
            raise BadFileError(f"the row '{total[1].decode()}' is no event; remove it")
        # A row that starts with text may well start with #, as in #mu.
        no_cell = b"(?!%b)#" % header.SPREADSHEET_ERROR.pattern.encode()
        comment = rb"#(?=\s)" if starts_with_text else no_cell
        nothing = rb'[\t;,| "]' if len(self._layout.names) > 1 else rb"[\t ]"
        no_row = re.compile(rb"\n(?:[\t ]*%b.*|%b+\r?$)" % (comment, nothing), re.MULTILINE)
        return no_row.sub(b"\n", b"\n" + text)[1:]
