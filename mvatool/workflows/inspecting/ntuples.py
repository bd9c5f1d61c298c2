"""An ntuple's trees, branches, types and ranges."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mvatool.errors import UserError
from mvatool.ntuple import Ntuple, Source, open_ntuple, provenance_records, sources_in
from mvatool.ntuple.columns import is_text, numbers_in, type_of
from mvatool.workflows.inspecting.layout import aligned, brief, outline

SHOWN_TEXTS, COUNTED_TEXTS = 4, 1000
SHOWN_RECORDS = 3


@dataclass
class Summary:
    """Of one branch, built up a chunk at a time."""

    kind: str = ""
    extremes: list[Any] = field(default_factory=list)
    total: float = 0
    count: int = 0
    missing: int = 0
    texts: Counter[str] = field(default_factory=Counter)

    def add(self, values: Any) -> None:
        self.kind = self.kind if self.kind == "float64" else type_of(values)
        if is_text(values):
            room = len(self.texts) < COUNTED_TEXTS
            self.texts.update(text for text in values if room or text in self.texts)
        elif (numbers := numbers_in(values)) is not None:
            finite = numbers[np.isfinite(numbers)]
            self.missing += len(numbers) - len(finite)
            if len(finite):
                known = [*self.extremes, finite.min().item(), finite.max().item()]
                self.extremes = [min(known), max(known)]
                with np.errstate(over="ignore"):
                    self.total += float(finite.sum(dtype=np.float64))
                self.count += len(finite)

    def cells(self) -> list[str]:
        if self.texts:
            common = [f"{text[:30]!r} ({n:,})" for text, n in self.texts.most_common(SHOWN_TEXTS)]
            return [", ".join(common + ["..."] * (len(self.texts) > SHOWN_TEXTS))]
        numbers = [*self.extremes, self.total / self.count] if self.count else ["", "", ""]
        return [*map(brief, numbers), f"{self.missing:,}" if self.missing else ""]


def describe_ntuple(
    path: str, tree: str | None, patterns: Sequence[str], entries: int
) -> Iterator[list[str]]:
    """A block of lines for each tree, and for what made the file."""
    sources = [Source(path, tree)] if tree else sources_in(path)
    shown, refusal = False, None
    for source in sources:
        with open_ntuple(source, patterns) as ntuple:
            try:
                names = ntuple.matching(patterns or ["*"])
            except UserError as error:  # another tree may have them
                refusal = refusal or UserError(f"{path}: {error}")
                continue
            block, shown = list(_tree(source, ntuple, names, entries)), True
        yield block
    if refusal and not shown:
        raise refusal
    records = provenance_records(Path(path))
    yield from (["Written by mvatool", *outline(record)] for record in records[:SHOWN_RECORDS])
    if len(records) > SHOWN_RECORDS:
        yield [f"... and {len(records) - SHOWN_RECORDS} more files were merged into it"]


def _tree(source: Source, ntuple: Ntuple, names: list[str], entries: int) -> Iterator[str]:
    unreadable = ntuple.unreadable(names)
    summaries = {name: Summary() for name in names if name not in unreadable}
    read = 0
    for chunk in ntuple.chunks(list(summaries), entries=range(entries) if entries else None):
        read = chunk.entries.stop
        for name, values in chunk.columns.items():
            summaries[name].add(values)
    total = ntuple.entries
    if total is None:
        total = sum(len(c.entries) for c in ntuple.chunks([])) if read == entries else read

    where = f"{source.path}, tree {ntuple.tree}" if ntuple.tree else source.path
    yield f"{where}: {total:,} entries, {len(ntuple.branches):,} branches"
    if source.columns:
        yield "It has no header; name its columns with `columns:`."
    if read < total:
        yield f"Ranges are those of the first {read:,} entries; --entries 0 reads all."
    counters = ntuple.counters(summaries)
    rows = [["branch", "type", "min", "max", "mean", "not finite"]]
    for name in names:
        if name in unreadable:
            rows.append([name, ntuple.type_name(name) or "", "(cannot be read)"])
        else:
            kind = ntuple.type_name(name) or summaries[name].kind
            kind = kind.replace("[]", f"[{counters.get(name, '')}]", 1)
            rows.append([name, kind, *summaries[name].cells()])
    yield from aligned(rows)
