"""A look into each file: which trees hold events, and some entries from all over each."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mvatool.errors import UserError
from mvatool.files import is_url
from mvatool.ntuple import (
    Ntuple,
    Source,
    branch_name,
    expand_paths,
    open_ntuple,
    sources_in,
    stem_of,
)
from mvatool.ntuple.columns import concatenate
from mvatool.progress import progress
from mvatool.workflows.starter.kinds import could_be_weights, named_class, weight_names

VALUES_PER_GLIMPSE = 4_000_000
FEWEST_ENTRIES, MOST_ENTRIES = 2000, 100_000
PLACES = 5  # Files are often sorted by class.


@dataclass(frozen=True)
class Glimpse:
    name: str
    argument: str  # a path, a glob or a list, as it was typed
    source: Source  # the first of its files
    branches: Sequence[str]
    weight: str | None
    is_empty: bool
    unused_trees: tuple[str, ...]

    @property
    def files(self) -> str:
        return _anchored(self.argument)

    @cached_property
    def columns(self) -> dict[str, Any]:
        """Some entries of every branch that can be read. In a wide tree this takes a second."""
        with open_ntuple(self.source, self.branches) as ntuple:
            return _some_entries(ntuple)


def survey(arguments: Sequence[str], tree: str | None) -> list[Glimpse]:
    """One glimpse for each argument, or for each class's tree if it has several."""
    glimpses: list[Glimpse] = []
    with progress("Opening the files") as report:
        for done, argument in enumerate(arguments):
            report(done / len(arguments))
            path = expand_paths([argument], Path())[0]
            found = sources_in(path)
            if tree and found[0].tree:
                found = [Source(path, tree)]
            used = _event_trees(found, alone=len(arguments) == 1)
            unused = tuple(str(source.tree) for source in found if source not in used)
            for source in used:
                name = _new_name(
                    str(source.tree) if used[1:] else stem_of(argument), path, glimpses
                )
                with open_ntuple(source, glimpses[0].branches if glimpses else ()) as ntuple:
                    branches, (weight, is_empty) = list(ntuple.branches), _first_look(ntuple)
                glimpses.append(Glimpse(name, argument, source, branches, weight, is_empty, unused))
    return glimpses


def _new_name(name: str, path: str, others: list[Glimpse]) -> str:
    taken = [glimpse.name for glimpse in others]
    if _plain(name) in taken or not _plain(name):
        name = f"{Path(path).resolve().parent.name}_{name}"
    return branch_name(_plain(name), taken)


def reference(branch: str) -> str:
    """A branch as an expression names it."""
    return branch if re.fullmatch(r"[A-Za-z_]\w*(\.\w+)*", branch, re.ASCII) else f"`{branch}`"


def _plain(name: str) -> str:
    return "_".join(re.findall(r"[A-Za-z0-9]+", name))


def _anchored(argument: str) -> str:
    """A path, glob or list that means the same from any folder."""
    if is_url(argument) or os.path.exists(argument):
        return argument if is_url(argument) else os.path.join(os.getcwd(), argument)
    if argument.startswith("@"):
        return "@" + _anchored(argument[1:])
    if argument.startswith(("$", "~")):
        return argument
    return os.path.join(glob.escape(os.getcwd()), argument)


def _event_trees(sources: list[Source], *, alone: bool) -> list[Source]:
    """Leave out bookkeeping trees, and the systematic variations of a nominal one."""
    if len(sources) == 1:
        return sources
    branches, sizes = {}, {}
    for source in sources:
        with open_ntuple(source) as ntuple:
            branches[source] = set(ntuple.branches)
            sizes[source] = len(ntuple.branches) * (ntuple.entries or 0)
    main = max(sources, key=sizes.__getitem__)
    alike = [s for s in sources if 2 * len(branches[s] & branches[main]) > len(branches[main])]
    if nominal := [s for s in alike if re.search("nominal|nosys", str(s.tree), re.IGNORECASE)]:
        return nominal[:1]
    return alike if alone or any(named_class(str(s.tree)) for s in alike) else [main]


def _first_look(ntuple: Ntuple) -> tuple[str | None, bool]:
    """The branch that holds the weights, and whether there are no entries."""
    names = _readable(ntuple, weight_names(ntuple.branches))
    chunks = list(ntuple.chunks(names, entries=range(MOST_ENTRIES)))
    columns = concatenate([chunk.columns for chunk in chunks])
    weight = next((name for name in names if could_be_weights(columns[name])), None)
    return weight, not any(chunk.entries for chunk in chunks)


def _some_entries(ntuple: Ntuple) -> dict[str, Any]:
    if not (names := _readable(ntuple, ntuple.branches)):
        raise UserError("it has no branch that can be read")
    wanted = min(max(VALUES_PER_GLIMPSE // len(names), FEWEST_ENTRIES), MOST_ENTRIES)
    total = ntuple.entries
    if total is None:  # Text can only be read through, so it is thinned on the way.
        total = sum(len(chunk.entries) for chunk in ntuple.chunks([]))
        step = max(1, total // wanted) | 1  # odd, in case the classes alternate
        parts = [
            {name: values[::step].copy() for name, values in chunk.columns.items()}
            for chunk in ntuple.chunks(names)
        ]
    else:
        length = wanted // PLACES
        starts = (place * (total - length) // (PLACES - 1) for place in range(PLACES))
        places = [range(s, s + length) for s in starts] if total > wanted else [range(total)]
        parts = [chunk.columns for place in places for chunk in ntuple.chunks(names, 1, place)]
    return concatenate(parts)


def _readable(ntuple: Ntuple, branches: Sequence[str]) -> list[str]:
    unreadable = ntuple.unreadable(branches)
    return [name for name in branches if name not in unreadable and "`" not in name]
