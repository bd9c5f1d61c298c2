"""A look into each file: which trees hold events, and some entries from all over each."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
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

VALUES_PER_GLIMPSE = 4_000_000
FEWEST_ENTRIES, MOST_ENTRIES = 2000, 100_000
PLACES = 5  # Files are often sorted by class.


@dataclass(frozen=True)
class Glimpse:
    name: str
    files: str  # as the job is to name them
    source: Source  # the first of them
    columns: dict[str, Any]
    entries: int  # in `columns`
    unused_trees: tuple[str, ...] = ()


def survey(arguments: Sequence[str], tree: str | None) -> list[Glimpse]:
    """One glimpse for each argument, or for each class's tree if it has several."""
    glimpses: list[Glimpse] = []
    for argument in arguments:
        paths = expand_paths([argument], Path())
        found = sources_in(paths[0])
        if tree and found[0].tree:
            found = [Source(paths[0], tree)]
        used = _event_trees(found, alone=len(arguments) == 1)
        unused = tuple(str(source.tree) for source in found if source not in used)
        for source in used:
            name = str(source.tree) if len(used) > 1 else stem_of(argument)
            taken = [glimpse.name for glimpse in glimpses]
            if _plain(name) in taken or not _plain(name):
                name = f"{Path(paths[0]).resolve().parent.name}_{name}"
            name = branch_name(_plain(name), taken)
            with open_ntuple(source, glimpses[0].columns if glimpses else ()) as ntuple:
                entries, columns = _some_entries(ntuple)
            glimpses.append(Glimpse(name, _anchored(argument), source, columns, entries, unused))
    return glimpses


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


def named_class(name: str) -> str | None:
    """`signal`, `background` or `data`, if a sample's name or a label says so."""
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
    alone = words - {"tree", "t"}
    if words & {"background", "backgrounds", "bkg", "bkgd", "bg", "bgd"} or alone == {"b"}:
        return "background"
    if words & {"signal", "sig", "sgn"} or alone == {"s"}:
        return "signal"
    return "data" if re.match(r"data(\d|_|$)", name, re.IGNORECASE) else None


def _some_entries(ntuple: Ntuple) -> tuple[int, dict[str, Any]]:
    names = _readable(ntuple)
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
    columns = concatenate(parts)
    return len(columns[names[0]]), columns


def _readable(ntuple: Ntuple) -> list[str]:
    unreadable = ntuple.unreadable(ntuple.branches)
    if names := [name for name in ntuple.branches if name not in unreadable and "`" not in name]:
        return names
    raise UserError("it has no branch that can be read")
