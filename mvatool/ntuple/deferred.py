"""Parse a branch's description only when the branch is used.

uproot parses all of them when it opens a tree, which for NanoAOD takes longer than reading a few
dozen branches does. Each description starts with its length, so it can be skipped. Descriptions
refer back to earlier ones by position, for a class's name or an array's counter; such a reference
has the skipped one parsed after all.
"""

import struct
from bisect import bisect_right
from functools import cached_property, partial
from typing import Any

import uproot

from mvatool.ntuple.source import blaming_the_file

HAS_LENGTH = int(uproot.const.kByteCountMask)
HEADER = struct.Struct(">IH")  # an object's length, and its class's version
TOBJECT_BYTES = 10


class DeferringFile(uproot.ReadOnlyFile):  # type: ignore[misc]
    def class_named(self, classname: str, version: Any = None) -> Any:
        # uproot would put even a known name through regular expressions, for every object.
        known: Any = uproot.classes.get(classname) if self.custom_classes is None else None
        if version is not None and hasattr(known, "class_of_version"):
            known = known.class_of_version(version)
        model = known or super().class_named(classname, version)
        is_branch = version is None and classname in ("TBranch", "TBranchElement")
        return _Deferring(classname, model) if is_branch else model


class Deferred:
    """Stands in for a branch that has one leaf and no branches."""

    branches = ()

    def __init__(self, classname: str, name: str, title: str, parse: Any) -> None:
        self.classname, self.name, self.title, self._parse = classname, name, title, parse

    def member(self, name: str) -> Any:
        return self.name if name == "fName" else self.parsed.member(name)

    @cached_property
    def parsed(self) -> Any:
        with blaming_the_file(f"the branch '{self.name}'"):
            return self._parse()


def parsed(branch: Any) -> Any:
    return branch.parsed if isinstance(branch, Deferred) else branch


class _References(dict[int, Any]):
    """uproot's table of what a tree's description has defined, by position."""

    def __init__(self, known: dict[int, Any]) -> None:
        super().__init__(known)
        self.skipped: list[tuple[range, Deferred]] = []
        self.classes: set[str] = set()
        self.depth = 0  # of branches being parsed; the tree's own list of leaves is not needed

    def __contains__(self, position: Any) -> bool:
        if self.depth and not super().__contains__(position):
            k = bisect_right(self.skipped, position, key=lambda pair: pair[0].start) - 1
            if k >= 0 and position in self.skipped[k][0]:
                parsed(self.skipped[k][1])
        return super().__contains__(position)


class _Deferring:
    """Stands in for the model of a class of branches."""

    def __init__(self, classname: str, model: Any) -> None:
        self._classname, self._model = classname, model

    def read(
        self, chunk: Any, cursor: Any, context: Any, *files_and_parent: Any, **more: Any
    ) -> Any:
        if not isinstance(cursor.refs, _References):
            cursor._refs = _References(cursor.refs)
        references, start = cursor.refs, cursor.index

        def parse(at: Any, context: Any) -> Any:
            references.depth += 1
            try:
                branch = self._model.read(chunk, at, context, *files_and_parent, **more)
            finally:
                references.depth -= 1
            branch._index = start  # uproot needs only that they differ
            return branch

        # The first is parsed, so that uproot can still find that the file has its own definition.
        first = self._classname not in references.classes
        references.classes.add(self._classname)
        data = memoryview(chunk.raw_data)[start - chunk.start :]
        if first or references.depth or not (plain := _peek(data, self._classname)):
            return parse(cursor, context)
        name, title, length = plain
        later = partial(parse, cursor.copy(), dict(context))
        position = cursor.displacement() + uproot.const.kMapOffset
        branch = Deferred(self._classname, name, title, later)
        references.skipped.append((range(position, position + length), branch))
        cursor.skip(length)
        return branch


def _peek(data: memoryview, classname: str) -> tuple[str, str, int] | None:
    """The name, title and length of a description, if its branch has one leaf and no branches."""

    def after(position: int) -> int:
        length, _ = HEADER.unpack_from(data, position)
        if not length & HAS_LENGTH:
            raise ValueError("no object starts here")
        return position + 4 + int(length & ~HAS_LENGTH)

    def text(position: int) -> tuple[str, int]:
        if data[position] == 255:
            raise ValueError("a long string")
        end = position + 1 + data[position]
        return str(data[position + 1 : end], "utf-8"), end

    def items(array: int) -> int:
        return int.from_bytes(data[text(array + HEADER.size + TOBJECT_BYTES)[1] :][:4])

    # TBranch, versions 12 and 13: TNamed, TAttFill, 24 bytes, from 13 on TIOFeatures, 44 bytes, and
    # the arrays of its branches and its leaves. A TBranchElement starts with its TBranch.
    base = 0 if classname == "TBranch" else HEADER.size
    try:
        version, named = HEADER.unpack_from(data, base)[1], base + HEADER.size
        if version not in (12, 13):
            return None
        name, end = text(named + HEADER.size + TOBJECT_BYTES)
        title, end = text(end)
        features = after(after(named)) + 24
        branches = (after(features) if version == 13 else features) + 44
        plain = end == after(named) and (items(branches), items(after(branches))) == (0, 1)
        return (name, title, after(0)) if plain else None
    except ValueError, IndexError, struct.error:  # Let uproot judge it.
        return None
