"""Read text tables, a block of lines at a time."""

import codecs
import gzip
import logging
import re
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import islice
from typing import IO, Any

import numpy as np

from mvatool.errors import UserError, suggest
from mvatool.ntuple import header
from mvatool.ntuple.arrow import positions, repeated
from mvatool.ntuple.cells import OPEN, ROOT_TYPES, Block, Parser, decimal_mark, kind_of
from mvatool.ntuple.columns import LARGEST_EXACT
from mvatool.ntuple.paths import name_of
from mvatool.ntuple.remote import open_bytes
from mvatool.ntuple.source import (
    FEWEST_ENTRIES,
    BadFileError,
    Chunk,
    Ntuple,
    Read,
    Source,
    blaming_the_file,
    in_order,
)

log = logging.getLogger(__name__)

BYTES_PER_BLOCK = 4 << 20
BYTES_PER_COLUMN = 1 << 18  # fewer rows in a narrow table, since a chunk's cost goes by rows
HEAD_BYTES = 1 << 18
SAMPLED_ROWS = 50
LONGEST_ROW = 1 << 20
LONGEST_CELL = 1 << 16


@contextmanager
def open_text(source: Source, expected: Collection[str]) -> Iterator[Ntuple]:
    yield TextTable(source, expected)


def invented_names(path: str) -> tuple[str, ...]:
    """Names for the columns of a table without a header; none if it has one."""
    lines = _head(path)
    try:
        header.find_layout(lines, (), ())
    except header.NoHeaderError:
        return tuple(filter(None, header.headerless_layout(lines).names))
    return ()


class TextTable(Ntuple):
    def __init__(self, source: Source, expected: Collection[str]) -> None:
        self._path, lines = source.path, _head(source.path)
        self._layout = layout = header.find_layout(lines, expected, source.columns)
        self._positions = positions(layout.names, expected)
        self.branches = list(self._positions)
        body = [line for line in lines[layout.first_row :] if line]
        spread = body[:: len(body) // SAMPLED_ROWS + 1]
        filled = (line for line in spread if not (header.is_blank(line) or header.is_comment(line)))
        rows = (header.cells(line, layout.separator) for line in filled)
        self._sample = [row for row in rows if len(row) == len(layout.names)]
        self._decimal = decimal_mark([c for row in self._sample for c in row], layout.separator)
        self._widened: dict[str, np.dtype[Any]] = {}
        self._warned = False

    def reads(self, branches: Sequence[str], threads: int, entries: range | None) -> Iterator[Read]:
        parser = self._parser(branches)
        entries = range(2**62) if entries is None else entries
        seen, served = 0, False
        with closing(self._blocks()) as blocks:
            parsed = in_order(parser.parse, blocks if entries else iter(()), threads)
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

    def _blocks(self) -> Generator[Block, None, None]:
        size = min(BYTES_PER_BLOCK, BYTES_PER_COLUMN * len(self._layout.names))
        line, skip, pending = 1, self._layout.first_row, Block(b"", self._layout.first_row + 1)
        for text in _whole_lines(self._path, size):
            if skip:
                *above, text = text.split(b"\n", skip)
                line, skip = line + len(above), skip - len(above)
                text = b"" if skip else text
            if text.strip(b" \t\r")[-1:] not in (b"\n", b"") and not self._warned:
                self._warned = True
                log.warning(
                    "%s: the last row has no line end; check that it is not cut off", self._path
                )
            text, lines = self._tidied(text)
            line += lines
            pending = Block(pending.text + text, pending.first_line)
            # However long the rows are, the first block has enough of them.
            first = pending.first_line == self._layout.first_row + 1
            if not first or _has_enough_rows(pending.text):
                yield pending
                pending = Block(b"", line)
        if pending.text:
            yield pending

    def _tidied(self, text: bytes) -> tuple[bytes, int]:
        """The text with comments and rows of nothing emptied, and its number of lines."""
        if self._layout.separator == " ":
            text = b"\n".join([b" ".join(line.split()) for line in text.split(b"\n")])
        codes = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        initials = text[:1] + codes[ends[ends < len(codes) - 1] + 1].tobytes()
        if re.search(rb'[#\t;,| "]', initials):
            # A row of a table whose first column is text may well start with #, as in #mu.
            comment = rb"#(?=\s)" if self._kind(0) == "string" else rb"#(?!N/A|DIV/0!|NUM!|VALUE!)"
            nothing = rb'[\t;,| "]' if len(self._layout.names) > 1 else rb"[\t ]"
            text = re.sub(
                rb"\n(?:[\t ]*%b.*|%b+\r?$)" % (comment, nothing),
                b"\n",
                b"\n" + text,
                flags=re.MULTILINE,
            )[1:]
        # The job may read only columns in which a spreadsheet's last row has numbers.
        wordy = re.search(rb"[A-Za-z]", initials) and self._kind(0) != "string"
        if wordy and (total := re.search(rb"(?im)^(total|sum|mean|average)\b", text)):
            raise BadFileError(f"the row '{total[0].decode()}' is no event; remove it")
        return text, len(ends)


def _has_enough_rows(text: bytes) -> bool:
    return next(islice(re.finditer(rb"[^\r\n].*", text), FEWEST_ENTRIES, None), None) is not None


def _head(path: str) -> list[str]:
    with closing(_whole_lines(path, HEAD_BYTES)) as blocks:
        head = next(blocks, b"")
    if b"\0" in head:
        raise BadFileError(
            "it is not UTF-8 text. Save a table as that; other files must end in .root or .parquet"
        )
    if not head.strip():
        raise BadFileError("the file has no header and no rows")
    return head.decode(errors="replace").replace("\r", "").split("\n")


def _whole_lines(path: str, size: int) -> Generator[bytes, None, None]:
    """The file in blocks that end where a row does."""
    with ExitStack() as stack, blaming_the_file("its lines"):
        stream: IO[bytes] | gzip.GzipFile = stack.enter_context(open_bytes(path, seekable=False))
        if name_of(path).lower().endswith(".gz"):
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
        rest = _read(stream, len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while more := _read(stream, size):
            text = rest + more
            if b"\n" not in more:  # lines may end in a bare carriage return
                text = text[:-1].replace(b"\r", b"\n") + text[-1:]
            end = _end_of_rows(text)
            if end:
                yield text[:end]
            elif len(text) > LONGEST_ROW:
                raise BadFileError(f"it is not a table: a row is longer than {LONGEST_ROW} bytes")
            rest = text[end:]
        if rest:
            yield rest.replace(b"\r", b"\n")


def _read(stream: IO[bytes] | gzip.GzipFile, size: int) -> bytes:
    try:
        return stream.read(size)
    except EOFError:
        raise BadFileError("the file is truncated: its compressed data stop short") from None


def _end_of_rows(text: bytes) -> int:
    """Just past the last line end that is not within a quoted cell."""
    end = text.rfind(b"\n") + 1
    cut, quotes = end, b'"' in text and text.count(b'"', 0, end)
    while quotes % 2 and cut and end - cut < LONGEST_CELL:
        previous = text.rfind(b"\n", 0, cut - 1) + 1
        cut, quotes = previous, quotes - text.count(b'"', previous, cut)
    return end if quotes % 2 else cut  # no cell is that long, so it was a stray quote
