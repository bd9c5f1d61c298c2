"""Read the selected rows of one file of a sample."""

import mmap
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array, uniform_from_key
from mvatool.formula import Scope, branches_needed
from mvatool.ntuple import BadFileError, Chunk, Ntuple, Source, open_ntuple
from mvatool.workflows.training.columns import Columns
from mvatool.workflows.training.selection import Selection
from mvatool.workflows.training.splitting import FileSplit, by_row

# Added to the job's seed, so that these draws have nothing to do with the split's.
THINNING_SEED, PARAMETER_SEED = 1, 2


@dataclass(frozen=True)
class Reading:
    """How to read one sample."""

    selection: Selection
    columns: Columns
    # (parameters, points) for a sample that has no parameters of its own and draws them.
    points: Array | None
    skip_bad_files: bool
    threads: int

    @property
    def stages(self) -> list[str]:
        return ["all", *self.selection.cuts, *(["has a target"] if self.columns.targets else [])]


@dataclass
class Rows:
    """Selected rows, as pieces of named arrays whose last axis runs over the rows."""

    flow: Array  # (stages, 2) the number of rows and their weight after each cut
    pieces: list[dict[str, Array]] = field(default_factory=list)
    rescues: Counter[tuple[str, str]] = field(default_factory=Counter)
    event_branches: set[str] = field(default_factory=set)

    def add(self, other: "Rows") -> None:
        self.flow = self.flow + other.flow
        self.pieces += other.pieces
        self.rescues += other.rescues
        self.event_branches |= other.event_branches

    def joined(self, name: str) -> Array:
        return np.concatenate([piece[name] for piece in self.pieces], axis=-1)

    def thin(self, most: int | None, seed: int) -> None:
        """Keep the `most` rows with the lowest random draws, and the rest of their events."""
        if most is None or sum(len(piece["key"]) for piece in self.pieces) <= most:
            return
        draws = [uniform_from_key(piece["key"], seed + THINNING_SEED) for piece in self.pieces]
        limit = np.partition(np.concatenate(draws), most - 1)[most - 1]
        kept = Rows(
            self.flow, [_where(p, d <= limit) for p, d in zip(self.pieces, draws, strict=True)]
        )
        self.pieces = [{name: kept.joined(name) for name in self.pieces[0]}]


def needed_branches(reading: Reading, split: FileSplit, ntuple: Ntuple) -> list[str]:
    selection = reading.selection
    drawn = selection.job.parameters if reading.points is not None else ()
    available = [*ntuple.branches, *drawn]
    expressions = [*reading.columns.expressions, *selection.expressions, *split.expressions]
    needed = branches_needed(expressions, selection.definitions, available)
    needed += [name for model in reading.columns.imported for name in model.branches(available)]
    return [name for name in dict.fromkeys(needed) if name not in drawn]


def expected_names(reading: Reading) -> set[str]:
    imported = [each for model in reading.columns.imported for each in model.expressions]
    return reading.selection.names([*reading.columns.expressions, *imported])


def read_file(reading: Reading, file: tuple[int, Source]) -> Rows | BadFileError:
    """The rows of the file with this number, or its damage if such files are to be skipped."""
    selection, (number, source) = reading.selection, file
    rows = Rows(np.zeros((len(reading.stages), 2)))
    try:
        with open_ntuple(source, expected_names(reading)) as ntuple:
            split = FileSplit.of(selection.job, selection.definitions, number, ntuple)
            for chunk in ntuple.chunks(needed_branches(reading, split, ntuple), reading.threads):
                rows.add(_select(reading, split, chunk))
                rows.thin(selection.sample.max_events, selection.job.seed)
            if split.event_branch:
                rows.event_branches.add(split.event_branch)
    except BadFileError as damage:
        if reading.skip_bad_files:
            return damage
        raise
    return rows


def _select(reading: Reading, split: FileSplit, chunk: Chunk) -> Rows:
    selection, columns = reading.selection, reading.columns
    if reading.points is not None:
        draw = uniform_from_key(
            split.row_numbers(chunk.entries), selection.job.seed + PARAMETER_SEED
        )
        drawn = reading.points[:, (draw * reading.points.shape[1]).astype(int)]
        parameters = dict(zip(selection.job.parameters, drawn, strict=True))
        chunk = replace(chunk, columns=chunk.columns | parameters)
    scope = Scope(chunk.columns, chunk.entries, selection.definitions)
    targets = [scope.numbers(target.expr, target.missing) for target in columns.targets]
    passed = [np.ones(scope.rows, bool), *map(scope.passes, selection.cuts)]
    if targets:
        passed.append(~np.isnan(np.sum(targets, axis=0)))
    stages = np.logical_and.accumulate(passed)
    weight = selection.event_weights(scope, stages[-1])
    key, is_test = split.assign(chunk)
    piece = {
        "table": scope.table(columns.variables),
        "target": np.reshape(targets, (len(targets), scope.rows)),
        "weight": weight,
        "key": by_row(key, scope),
        "is_test": by_row(is_test, scope),
        "file": np.full(scope.rows, split.file_number, np.int32),
    }
    piece |= {f"spectator {each}": scope.column(each) for each in columns.watched}
    for model in columns.imported:
        own = Scope(chunk.columns, chunk.entries, model.definitions)
        if own.rows != scope.rows:
            raise UserError(
                f"the imported model '{model.name}' does not score the job's rows (`per`)"
            )
        piece[f"imported {model.name}"] = model.raw(own, reading.threads)
    flow = np.array([(stage.sum(), np.nansum(weight[stage])) for stage in stages])
    kept = {name: _releasable(values) for name, values in _where(piece, stages[-1]).items()}
    return Rows(flow, [kept], scope.rescued(stages[-1]))


def _releasable(values: Array) -> Array:
    """A copy in pages of its own. Freed on the heap, the pieces would double the process's size."""
    if values.nbytes < 2**18 or values.dtype.kind not in "fiub":
        return values
    pages = mmap.mmap(-1, values.nbytes, mmap.MAP_PRIVATE)
    copy = np.frombuffer(pages, values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def _where(piece: dict[str, Array], kept: Array) -> dict[str, Array]:
    return (
        piece if kept.all() else {n: values.compress(kept, axis=-1) for n, values in piece.items()}
    )
