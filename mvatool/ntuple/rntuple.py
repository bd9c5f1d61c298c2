"""Read an RNTuple."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

from mvatool.ntuple.columns import Rows, from_awkward
from mvatool.ntuple.source import Chunk, Ntuple, Read, blaming_the_file, entries_per_chunk, spans

GUESSED_BYTES_PER_FIELD = 16


class RNTuple(Ntuple):
    def __init__(self, name: str, ntuple: Any, expected: Collection[str]) -> None:
        self.tree, self.entries, self._ntuple = name, ntuple.num_entries, ntuple
        fields = dict(ntuple.items())
        records = {path.rpartition(".")[0] for path in fields}
        self._fields = {path: field for path, field in fields.items() if path not in records}
        self.branches = list(self._fields)

    def reads(self, branches: Sequence[str], threads: int, entries: range | None) -> Iterator[Read]:
        step = entries_per_chunk(GUESSED_BYTES_PER_FIELD * len(branches))
        wanted = spans(self.entries or 0, entries, step)
        rows = Rows(self._clusters(branches, range(wanted[0].start, wanted[-1].stop)))
        for span in wanted:
            yield partial(Chunk, span, rows.take(len(span))[1])

    def type_name(self, branch: str) -> str | None:
        return str(self._fields[branch].typename)

    def _clusters(
        self, branches: Sequence[str], entries: range
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """uproot decodes whole clusters, however few entries it is asked for."""
        with blaming_the_file("its clusters"):
            edges = [cluster.num_first_entry for cluster in self._ntuple.cluster_summaries]
        starts = [entries.start, *(edge for edge in edges if entries.start < edge < entries.stop)]
        for start, stop in zip(starts, [*starts[1:], entries.stop], strict=True):
            yield stop - start, {name: self._read(name, start, stop) for name in branches}

    def _read(self, name: str, start: int, stop: int) -> Any:
        with blaming_the_file(f"the field '{name}'"):
            array = self._fields[name].array(entry_start=start, entry_stop=stop)
        return from_awkward(array)
