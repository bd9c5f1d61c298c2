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
from mvatool.ntuple.baskets import Basket, BranchReader, request
from mvatool.ntuple.columns import from_awkward
from mvatool.ntuple.source import Chunk, Ntuple, Read, entries_per_chunk, spans


class Leaf(NamedTuple):
    branch: Any
    members: tuple[str, ...] = ()  # within a leaf list or an unsplit object


class TTree(Ntuple):
    def __init__(self, name: str, tree: Any, expected: Collection[str]) -> None:
        self.tree, self.entries, self._file = name, tree.num_entries, tree.file
        self._leaves = _leaves(tree, expected)
        self.branches = list(self._leaves)

    def reads(self, branches: Sequence[str], threads: int, entries: range | None) -> Iterator[Read]:
        leaves = {name: self._leaves[name] for name in branches}
        readers = {id(leaf.branch): BranchReader(leaf.branch) for leaf in leaves.values()}
        total = self.entries or 0
        size = sum(reader.branch.uncompressed_bytes for reader in readers.values()) / max(total, 1)
        requested: set[Basket] = set()
        for span in spans(total, entries, entries_per_chunk(size)):
            baskets = {key: reader.baskets(span) for key, reader in readers.items()}
            needed = [basket for own in baskets.values() for basket in own]
            request(self._file, [basket for basket in needed if basket not in requested])
            requested = {own[-1] for own in baskets.values() if own}
            yield partial(_read, leaves, readers, baskets, span)

    def type_name(self, branch: str) -> str | None:
        leaf = self._leaves[branch]
        return None if leaf.members else str(leaf.branch.typename)

    def counters(self, branches: Iterable[str]) -> dict[str, str]:
        names = {
            id(leaf.branch): name
            for name, leaf in reversed(self._leaves.items())
            if not leaf.members
        }
        counting = {name: id(self._leaves[name].branch.count_branch) for name in branches}
        return {name: names[key] for name, key in counting.items() if key in names}

    def unreadable(self, branches: Sequence[str]) -> dict[str, str]:
        unreadable = (name for name in branches if not _is_readable(self._leaves[name].branch))
        return {
            name: f"only ROOT can read the type {self._leaves[name].branch.typename}"
            for name in unreadable
        }


def _read(
    leaves: dict[str, Leaf],
    readers: dict[int, BranchReader],
    baskets: dict[int, list[Basket]],
    entries: range,
) -> Chunk:
    # First the baskets that span chunks: threads divide them up instead of queueing for each.
    for own in baskets.values():
        if len(own) == 1:
            own[0].load(wait=False)
    # Popping frees each basket while it is still in the cache, for the next to take its place.
    values = {key: reader.values(baskets.pop(key), entries) for key, reader in readers.items()}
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
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    return values if values.ndim == 1 else ak.from_numpy(values)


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
    uses = Counter(short for short, _, _ in found)
    leaves = {short if uses[short] == 1 else full: leaf for short, full, leaf in found}
    others = {full: leaf for _, full, leaf in found}
    bare = Counter(leaf.members for leaf in leaves.values() if leaf.members)
    others |= {leaf.members[0]: leaf for leaf in leaves.values() if bare[leaf.members] == 1}
    for leaf in leaves.values() if set(expected) - set(leaves) else ():
        # ROOT also knows a branch by the name of its one leaf, as in Branch("pt", &x, "x/F").
        if not leaf.members and leaf.branch.classname == "TBranch":
            others.setdefault(leaf.branch.member("fLeaves")[0].member("fName"), leaf)
    for name in sorted(set(expected) - set(leaves)):
        if leaf := others.get(name) or _member_of_object(name, leaves):
            leaves[name] = leaf
    return leaves


def _walk(branches: Iterable[Any], parent: str) -> Iterator[tuple[str, str, Leaf]]:
    """The short and the full name of each leaf. Only leaf lists cost a look at their type."""
    for branch in branches:
        short = branch.name
        if short.endswith("]") and branch.classname != "TBranch":
            short = re.sub(r"(\[\w*\])+$", "", short)
        # A member's name may already start with that of its parent: P3.Px within evt.P3
        repeated = (
            parent[: m.end()]
            for m in re.finditer(r"^|\.", parent)
            if short.startswith(parent[m.end() :])
        )
        full = next(repeated, parent) + short if parent else short
        if branch.branches:
            yield from _walk(branch.branches, full.rstrip(".") + ".")
        elif len(leaves := branch.member("fLeaves")) > 1:
            for member in (leaf.member("fName") for leaf in leaves):
                yield f"{short}.{member}", f"{full}.{member}", Leaf(branch, (member,))
        else:
            yield short.rstrip("."), full.rstrip("."), Leaf(branch)


def _member_of_object(name: str, leaves: dict[str, Leaf]) -> Leaf | None:
    """For `p4.fP.fX`, where `p4` is an object that was not split into branches."""
    head, *members = name.split(".")
    leaf = leaves.get(head)
    if not (leaf and members and all(map(str.isidentifier, members)) and _is_readable(leaf.branch)):
        return None
    form = leaf.branch.interpretation.awkward_form(leaf.branch.file)
    return Leaf(leaf.branch, tuple(members)) if ".".join(members) in form.columns() else None
