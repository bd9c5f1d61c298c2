"""The bytes of a text table, in blocks of whole rows."""

import codecs
import gzip
import re
from collections.abc import Generator
from contextlib import ExitStack, closing
from itertools import islice
from typing import IO, Any

import numpy as np

from mvatool.ntuple.paths import name_of
from mvatool.ntuple.remote import open_bytes
from mvatool.ntuple.source import BadFileError, blaming_the_file

HEAD_BYTES = 1 << 18
LONGEST_ROW, LONGEST_CELL = 1 << 20, 1 << 16
BYTES_IN_CACHE = 1 << 18


def first_lines(path: str) -> list[str]:
    with closing(whole_lines(path, HEAD_BYTES)) as blocks:
        head = next(blocks, b"")
    if b"\0" in head:
        raise BadFileError(
            "it is not UTF-8 text. Save a table as that; other files must end in .root or .parquet"
        )
    if not head.strip():
        raise BadFileError("the file has no header and no rows")
    return head.decode(errors="replace").replace("\r", "").split("\n")


def whole_lines(path: str, size: int) -> Generator[bytes]:
    """The file in blocks of about this size, which end where a row does."""
    with ExitStack() as stack, blaming_the_file("its lines"):
        stream: IO[bytes] | gzip.GzipFile = stack.enter_context(open_bytes(path, seekable=False))
        if name_of(path).lower().endswith(".gz"):
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
        # One buffer serves throughout, since fresh memory costs more than filling it does.
        buffer, held, start = bytearray(size + LONGEST_ROW), 0, None
        view = memoryview(buffer)
        while count := _read(stream, view[held : held + size]):
            if start is None:
                start = len(codecs.BOM_UTF8) * buffer.startswith(codecs.BOM_UTF8)
            held += count
            if buffer.find(b"\n", 0, held) < 0:  # Lines may end in a bare carriage return.
                view[: held - 1] = buffer[: held - 1].replace(b"\r", b"\n")
            if end := _end_of_rows(buffer, held):
                yield bytes(view[start:end])
                view[: held - end], held, start = view[end:held], held - end, 0
            if held > LONGEST_ROW:
                raise BadFileError(f"it is not a table: a row is longer than {LONGEST_ROW} bytes")
        if held:
            yield bytes(view[start:held]).replace(b"\r", b"\n")


def survey_lines(text: bytes) -> tuple[int, bool]:
    """The number of line ends, and whether every line starts as a number does."""
    codes, lines, plain = np.frombuffer(text, np.uint8), 0, text[:1] in b"-.0123456789"
    for start in range(0, len(codes) - 1, BYTES_IN_CACHE):
        part = codes[start : start + BYTES_IN_CACHE + 1]
        # In ASCII, - . / and the digits are consecutive.
        ends, following = part[:-1] == ord("\n"), part[1:] - ord("-")
        following *= ends.view(np.uint8)
        lines += int(np.count_nonzero(ends))
        plain = plain and bool(following.max() <= ord("9") - ord("-"))
    return lines + text.endswith(b"\n"), plain


def has_rows(text: bytes, count: int) -> bool:
    return next(islice(re.finditer(rb"[^\r\n].*", text), count, None), None) is not None


def _read(stream: Any, room: memoryview) -> int:
    try:
        count: int = stream.readinto(room)
    except EOFError:
        raise BadFileError("the file is truncated: its compressed data stop short") from None
    return count


def _end_of_rows(text: bytearray, length: int) -> int:
    """Just past the last line end that is not within a quoted cell."""
    end = cut = text.rfind(b"\n", 0, length) + 1
    quotes = text.count(b'"', 0, text.rfind(b'"', 0, end) + 1)
    while quotes % 2 and cut and end - cut < LONGEST_CELL:
        previous = text.rfind(b"\n", 0, cut - 1) + 1
        cut, quotes = previous, quotes - text.count(b'"', previous, cut)
    return end if quotes % 2 else cut  # No cell is that long, so it was a stray quote.
