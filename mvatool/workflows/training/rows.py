"""Read the selected rows of one file, for all the samples that share it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from mvatool.errors import UserError, located
from mvatool.events import Array, uniform_from_key
from mvatool.formula import Scope
from mvatool.ntuple import BadFileError, Chunk, Source, open_ntuple
from mvatool.workflows.training.columns import Columns
from mvatool.workflows.training.parameters import Points
from mvatool.workflows.training.selection import Selection
from mvatool.workflows.training.splitting import FileSplit, by_row

# Added to the job's seed, so that these draws have nothing to do with the split's.
THINNING_SEED, PARAMETER_SEED = 1, 2

# Named arrays whose last axis runs over the same rows.
Piece = dict[str, Array]


@dataclass(frozen=True)
class Reading:
    """How to read samples that have the same files and definitions."""

    selections: tuple[Selection, ...]
    columns: Columns
    points: Points | None  # for samples that draw their parameters
    skip_bad_files: bool
    threads: int


@dataclass
class Rows:
    """A sample's selected rows."""

    flow: Array  # (stages, 2) the number of rows and their weight after each cut
    pieces: list[Piece] = field(default_factory=list)
    count: int = 0
    rescues: Counter[tuple[str, str]] = field(default_factory=Counter)
    event_branches: set[str] = field(default_factory=set)

    def add(self, other: Rows, selection: Selection) -> None:
        self.flow = self.flow + other.flow
        self.pieces += other.pieces
        self.count += other.count
        self.rescues += other.rescues
        self.event_branches |= other.event_branches
        # Thinning goes through all the rows, so it waits until there is much to gain.
        if self.count > 2 * (selection.sample.max_events or np.inf):
            self.thin(selection)

    def thin(self, selection: Selection) -> None:
        """Keep the `max_events` rows with the lowest random draws, and the rest of their events."""
        most, seed = selection.sample.max_events, selection.job.seed + THINNING_SEED
        if most is None or self.count <= most:
            return
        draws = [uniform_from_key(piece["key"], seed) for piece in self.pieces]
        limit = np.partition(np.concatenate(draws), most - 1)[most - 1]
        kept = (
            _where(piece, draw <= limit) for piece, draw in zip(self.pieces, draws, strict=True)
        )
        self.pieces = [piece for piece in kept if len(piece["key"])]
        self.count = sum(len(piece["key"]) for piece in self.pieces)


def stages_of(selection: Selection) -> list[str]:
    """The steps of its cut flow."""
    return ["all", *selection.cuts, *(["has a target"] if selection.job.target else [])]


def read_file(reading: Reading, file: tuple[int, Source]) -> list[Rows] | BadFileError:
    """Each sample's rows of the file with this number, or its damage if that is to be skipped."""
    selections, columns, (number, source) = reading.selections, reading.columns, file
    found = [Rows(np.zeros(1)) for _ in selections]
    try:
        with open_ntuple(source, columns.names(selections)) as ntuple:
            split = FileSplit.of(selections[0], number, ntuple)
            branches = columns.branches(selections, split, ntuple)
            for chunk in ntuple.map(partial(_select, reading, split), branches, reading.threads):
                for rows, more, selection in zip(found, chunk, selections, strict=True):
                    rows.add(more, selection)
    except BadFileError as damage:
        if reading.skip_bad_files:
            return damage
        raise
    return found


def _select(reading: Reading, split: FileSplit, chunk: Chunk) -> list[Rows]:
    first = reading.selections[0]
    if reading.points:
        drawn, seed = reading.points.drawn, first.job.seed + PARAMETER_SEED
        draw = uniform_from_key(split.row_numbers(chunk.entries), seed)
        chunk = with_parameters(chunk, first, drawn[:, (draw * drawn.shape[1]).astype(int)])
    scope = Scope(chunk.columns, chunk.entries, first.definitions)
    piece, found = _all_rows(reading, split, chunk, scope), []
    has_target = [~np.isnan(piece["target"]).any(axis=0)] if first.job.target else []
    for selection in reading.selections:
        own = scope.varied(selection.definitions)  # so that each counts its own rescues
        with located(f"sample '{selection.name}'"):
            passed = [np.ones(scope.rows, bool), *map(own.passes, selection.cuts), *has_target]
            stages = list(accumulate(passed, np.logical_and))
            weight = selection.event_weights(own, stages[-1])
        flow = np.array([(np.count_nonzero(s), np.nansum(np.where(s, weight, 0))) for s in stages])
        kept = _where(piece | {"weight": weight}, stages[-1])
        rescues = scope.rescued(stages[-1]) | own.rescued(stages[-1])
        event_branches = {split.event_branch} if split.event_branch else set()
        found.append(Rows(flow, [kept], len(kept["key"]), rescues, event_branches))
    return found


def with_parameters(chunk: Chunk, selection: Selection, values: Iterable[Any]) -> Chunk:
    """The chunk with a column for each parameter, from a number or from one for each entry."""
    given = zip(selection.job.parameters, values, strict=True)
    columns = {name: np.full(len(chunk.entries), value, float) for name, value in given}
    return replace(chunk, columns=chunk.columns | columns)


def _all_rows(reading: Reading, split: FileSplit, chunk: Chunk, scope: Scope) -> Piece:
    columns = reading.columns
    targets = [scope.numbers(target.expr, target.missing) for target in columns.targets]
    key, is_test = split.assign(chunk)
    piece = {
        "table": scope.table(columns.variables),
        "target": np.reshape(targets, (len(targets), scope.rows)),
        "key": by_row(key, scope),
        "is_test": by_row(is_test, scope),
        "file": np.full(scope.rows, split.file_number, np.min_scalar_type(split.file_number)),
    }
    piece |= {f"spectator {each}": scope.column(each) for each in columns.watched}
    for model in columns.imported:
        own = Scope(chunk.columns, chunk.entries, model.definitions)
        if own.rows != scope.rows:
            raise UserError(
                f"the imported model '{model.name}' does not score the job's rows (`per`)"
            )
        piece[f"imported {model.name}"] = model.raw(own)
    if (points := reading.points) and points.derived and points.reported is not None:
        chunks = (with_parameters(chunk, reading.selections[0], at) for at in points.reported.T)
        scopes = (Scope(each.columns, each.entries, scope.definitions) for each in chunks)
        piece["derived"] = np.stack([each.table(points.derived) for each in scopes], axis=1)
    return piece


def _where(piece: Piece, kept: Array) -> Piece:
    if kept.all():
        return piece
    rows = np.flatnonzero(kept)
    return {name: values.take(rows, axis=-1) for name, values in piece.items()}
