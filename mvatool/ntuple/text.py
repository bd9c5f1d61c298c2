"""Read text tables."""

from collections.abc import Iterator, Sequence

import pyarrow.csv

from mvatool.ntuple.source import Chunk, Ntuple, Source


class TextTable(Ntuple):
    def __init__(self, source: Source) -> None:
        options = pyarrow.csv.ReadOptions(column_names=source.columns, use_threads=False)
        self._table = pyarrow.csv.read_csv(source.path, options)
        self.tree, self.branches, self.entries = None, self._table.column_names, len(self._table)

    def chunks(self, branches: Sequence[str], threads: int = 1) -> Iterator[Chunk]:
        columns = {name: self._table[name].to_numpy() for name in branches}
        yield Chunk(range(len(self._table)), columns)
