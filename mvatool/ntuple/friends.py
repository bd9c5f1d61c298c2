"""An ntuple with friends: further branches for the same entries, from other files."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from operator import call
from typing import Any

from mvatool.errors import UserError, located
from mvatool.ntuple.columns import Rows
from mvatool.ntuple.pool import Pool
from mvatool.ntuple.source import Chunk, Ntuple, Read


class Befriended(Ntuple):
    """As in ROOT, a name means the first ntuple's that has it, and `tree.name` a friend's."""

    def __init__(
        self, main: Ntuple, friends: Sequence[tuple[str, Ntuple]], expected: Collection[str]
    ) -> None:
        self._main, self._friends = main, friends
        self._homes = {name: (main, name) for name in main.branches}
        for path, friend in friends:
            if None not in (main.entries, friend.entries) and main.entries != friend.entries:
                raise _unequal(path, f"{friend.entries} entries, but this file has {main.entries}")
            for name in friend.branches:
                home, _ = self._homes.setdefault(name, (friend, name))
                if name in home.respelled and name not in friend.respelled:
                    self._homes[name] = friend, name
                if (qualified := f"{friend.tree}.{name}") in expected:
                    self._homes.setdefault(qualified, (friend, name))
        self.tree, self.entries, self.branches = main.tree, main.entries, list(self._homes)

    def reads(self, branches: Sequence[str], pool: Pool, entries: range | None) -> Iterator[Read]:
        streams = [
            (path, Rows(_parts(path, self._chunks(friend, branches, pool, entries))))
            for path, friend in self._friends
        ]
        for chunk in self._chunks(self._main, branches, pool, entries):
            columns = dict(chunk.columns)
            for path, rows in streams:
                count, more = rows.take(len(chunk.entries))
                if count < len(chunk.entries):
                    raise _unequal(path, f"only {chunk.entries.start + count} entries")
                columns |= more
            yield partial(Chunk, chunk.entries, {name: columns[name] for name in branches})
        for path, rows in streams:
            if rows.take(1)[0]:
                raise _unequal(path, f"more than this file's {chunk.entries.stop} entries")

    def type_name(self, branch: str) -> str | None:
        home, name = self._homes[branch]
        return home.type_name(name)

    def counters(self, branches: Iterable[str]) -> dict[str, str]:
        found = {}
        for branch in branches:
            home, name = self._homes[branch]
            # A friend's nJet may be hidden by this file's. The writer checks that they agree.
            if counter := home.counters([name]).get(name):
                found[branch] = counter
        return found

    def unreadable(self, branches: Sequence[str]) -> dict[str, str]:
        return self._faults(branches, lambda home, names: home.unreadable(names))

    def settle(self, branches: Sequence[str]) -> dict[str, str]:
        return self._faults(branches, lambda home, names: home.settle(names))

    def _faults(
        self, branches: Sequence[str], find: Callable[[Ntuple, list[str]], dict[str, str]]
    ) -> dict[str, str]:
        faults: dict[str, str] = {}
        for home in (self._main, *(friend for _, friend in self._friends)):
            own = self._own(home, branches)
            found = find(home, list(own.values()))
            faults |= {branch: found[name] for branch, name in own.items() if name in found}
        return faults

    def _own(self, home: Ntuple, branches: Sequence[str]) -> dict[str, str]:
        """Those of the branches that `home` holds, with its names for them."""
        return {b: self._homes[b][1] for b in branches if self._homes[b][0] is home}

    def _chunks(
        self, home: Ntuple, branches: Sequence[str], pool: Pool, entries: range | None
    ) -> Iterator[Chunk]:
        own = self._own(home, branches)
        for chunk in pool.in_order(call, home.reads([*dict.fromkeys(own.values())], pool, entries)):
            yield Chunk(chunk.entries, {b: chunk.columns[name] for b, name in own.items()})


def _parts(path: str, chunks: Iterator[Chunk]) -> Iterator[tuple[int, dict[str, Any]]]:
    with located(f"friend {path}"):
        yield from ((len(chunk.entries), chunk.columns) for chunk in chunks)


def _unequal(path: str, count: str) -> UserError:
    return UserError(f"the friend {path} has {count}; a friend needs one for each entry")
