"""Read a TTree or TNtuple, with its branches named as TTree::Draw names them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import uproot

from mvatool.errors import UserError, suggest
from mvatool.ntuple.baskets import BranchReader, Part, reader_of, request
from mvatool.ntuple.columns import from_awkward, native
from mvatool.ntuple.deferred import Deferred, parsed
from mvatool.ntuple.pool import Pool
from mvatool.ntuple.source import Chunk, Ntuple, Read, entries_per_chunk, spans


class Names(NamedTuple):
    short: str  # the branch's own
    full: str  # with its parents'
    bare: str  # the leaf's alone


class Leaf(NamedTuple):
    description: Any
    members: tuple[str, ...] = ()  # within a leaf list or an unsplit object

    @property
    def branch(self) -> Any:
        return parsed(self.description)


class TTree(Ntuple):
    def __init__(self, name: str, tree: Any, expected: Collection[str]) -> None:
        self.tree, self.entries, self._file = name, tree.num_entries, tree.file
        self._leaves = _leaves(tree, expected)
        self.branches = list(self._leaves)

    def reads(self, branches: Sequence[str], pool: Pool, entries: range | None) -> Iterator[Read]:
        leaves = {name: self._leaves[name] for name in branches}
        readers = {id(leaf.branch): reader_of(leaf.branch) for leaf in leaves.values()}
        total = self.entries or 0
        size = sum(reader.branch.uncompressed_bytes for reader in readers.values()) / max(total, 1)
        own_edges = [set(reader.edges) for reader in readers.values()]
        edges = sorted(set.intersection(*own_edges)) if own_edges else []
        requested: set[Part] = set()
        for span in spans(total, entries, entries_per_chunk(size), edges):
            parts = {key: reader.parts(span) for key, reader in readers.items()}
            request(self._file, [p for own in parts.values() for p in own if p not in requested])
            requested = {own[-1] for own in parts.values() if own}
            yield partial(_read, leaves, readers, parts, span)

    def type_name(self, branch: str) -> str | None:
        leaf = self._leaves[branch]
        return None if leaf.members else str(leaf.branch.typename)

    def counters(self, branches: Iterable[str]) -> dict[str, str]:
        leaves = {name: self._leaves[name].branch.count_leaf for name in branches}
        found = {name: leaf.member("fName") for name, leaf in leaves.items() if leaf is not None}
        return {name: counter for name, counter in found.items() if counter in self._leaves}

    def unreadable(self, branches: Sequence[str]) -> dict[str, str]:
        unreadable = (name for name in branches if not _is_readable(self._leaves[name].branch))
        return {
            name: f"only ROOT can read the type {self._leaves[name].branch.typename}"
            for name in unreadable
        }


def _read(
    leaves: dict[str, Leaf],
    readers: dict[int, BranchReader],
    parts: dict[int, list[Part]],
    entries: range,
) -> Chunk:
    # First the baskets that span chunks: threads divide them up instead of queueing for each.
    for key, own in parts.items():
        if len(own) == 1:
            readers[key].load(own[0], wait=False)
    values = {key: reader.values(parts.pop(key), entries) for key, reader in readers.items()}
    columns = {name: _column(name, values[id(leaf.branch)], leaf) for name, leaf in leaves.items()}
    return Chunk(entries, columns)


def _column(name: str, values: Any, leaf: Leaf) -> Any:
    for member in leaf.members:
        members = (values.dtype.names or ()) if isinstance(values, np.ndarray) else values.fields
        if member not in members:
            raise UserError(f"no member '{member}' for '{name}'. {suggest(member, members)}")
        values = values[member]
    if not isinstance(values, np.ndarray):
        return values if values.ndim > 1 else from_awkward(values)
    return values if values.ndim == 1 else ak.from_numpy(native(values))


def _is_readable(branch: Any) -> bool:
    interpretation = branch.interpretation
    if type(interpretation) is uproot.AsDtype:
        return True
    try:
        interpretation.awkward_form(branch.file)
    except Exception:  # whatever stops uproot from describing a class
        return False
    return not isinstance(interpretation, uproot.AsGrouped)


def _leaves(tree: Any, expected: Collection[str]) -> dict[str, Leaf]:
    """Each leaf under its shortest unambiguous name, and under other names that are expected."""
    found = list(_walk(tree.branches, ""))
    uses = Counter(names.short for names, _ in found)
    leaves: dict[str, Leaf] = {}
    for names, leaf in found:
        leaves.setdefault(names.short if uses[names.short] == 1 else names.full, leaf)
    uses = Counter(names.bare for names, _ in found)
    others = {names.bare: leaf for names, leaf in found if uses[names.bare] == 1}
    others |= {names.full: leaf for names, leaf in found}
    for name in sorted(set(expected) - set(leaves)):
        if other := others.get(name) or _member_of_object(name, leaves):
            leaves[name] = other
    return leaves


def _walk(branches: Iterable[Any], parent: str) -> Iterator[tuple[Names, Leaf]]:
    for branch in branches:
        short, simple = branch.name.rstrip("."), branch.classname == "TBranch"
        if short.endswith("]") and not simple:
            short = re.sub(r"(\[\w*\])+$", "", short)
        full = _joined(parent, short) if parent else short
        if branch.branches:
            yield from _walk(branch.branches, full + ".")
        elif not isinstance(branch, Deferred) and len(leaves := branch.member("fLeaves")) > 1:
            for member in (leaf.member("fName") for leaf in leaves):
                yield (
                    Names(f"{short}.{member}", f"{full}.{member}", member),
                    Leaf(branch, (member,)),
                )
        else:
            bare = branch.title.partition("/")[0].partition("[")[0] if simple else short
            yield Names(short, full, bare), Leaf(branch)


def _joined(parent: str, name: str) -> str:
    """A member's name may already start with its parent's, as P3.Px does within evt.P3."""
    starts = (match.end() for match in re.finditer(r"^|\.", parent))
    return next(parent[:start] for start in starts if name.startswith(parent[start:])) + name


def _member_of_object(name: str, leaves: dict[str, Leaf]) -> Leaf | None:
    """For `p4.fP.fX`, where `p4` is an object that was not split into branches."""
    head, *members = name.split(".")
    leaf = leaves.get(head)
    if not (leaf and members and all(map(str.isidentifier, members)) and _is_readable(leaf.branch)):
        return None
    form = leaf.branch.interpretation.awkward_form(leaf.branch.file)
    return Leaf(leaf.branch, tuple(members)) if ".".join(members) in form.columns() else None
