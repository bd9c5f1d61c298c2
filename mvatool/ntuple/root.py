"""Read ROOT files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uproot

from mvatool.errors import UserError, suggest
from mvatool.ntuple.source import Chunk, Ntuple, Source

ENTRIES_PER_CHUNK = 200_000


@contextmanager
def open_root(source: Source) -> Iterator[Ntuple]:
    with uproot.open(Path(source.path), array_cache=None) as file:
        trees = file.keys(filter_classname=["TTree", "TNtuple*"], cycle=False)
        name = source.tree or (trees[0] if len(trees) == 1 else "")
        if name not in trees:
            raise UserError(f"no tree '{name}'. {suggest(name, trees)}")
        yield RootTree(name, file[name])


class RootTree(Ntuple):
    def __init__(self, name: str, tree: Any) -> None:
        self.tree, self._tree = name, tree
        self.branches = tree.keys(full_paths=False)
        self.entries = tree.num_entries

    def chunks(self, branches: Sequence[str], threads: int = 1) -> Iterator[Chunk]:
        total = self._tree.num_entries
        for start in range(0, max(total, 1), ENTRIES_PER_CHUNK):
            entries = range(start, min(start + ENTRIES_PER_CHUNK, total))
            yield Chunk(entries, {name: self._read(name, entries) for name in branches})

    def _read(self, name: str, entries: range) -> Any:
        branch = self._tree[name]
        library = "ak" if isinstance(branch.interpretation, uproot.AsJagged) else "np"
        return branch.array(entry_start=entries.start, entry_stop=entries.stop, library=library)
