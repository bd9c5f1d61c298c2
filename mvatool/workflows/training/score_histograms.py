"""Fill fine histograms of the score for one sample and all its variations, in one pass."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np
from scipy.special import expit

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.formula import Scope, branches_needed
from mvatool.model.folds import fold_of
from mvatool.model.marks import marks_in
from mvatool.model.model import Model
from mvatool.ntuple import Chunk, Ntuple, Source, open_ntuple
from mvatool.threads import blocks
from mvatool.workflows.training.parameters import distinct_points, refuse_unusable_points
from mvatool.workflows.training.rows import with_parameters
from mvatool.workflows.training.selection import Selection
from mvatool.workflows.training.splitting import FileSplit, by_row

# Even steps in log-odds, rounded to numbers that a person can copy.
FINE_EDGES = np.unique(np.concatenate([[0, 1], expit(np.linspace(-9, 11, 1001)).round(6)]))
FINE_BINS = len(FINE_EDGES) - 1

Point = tuple[float, ...]  # the parameters' values; empty for a plain classifier


@dataclass
class Filled:
    # By (method, point, variation): the sums of weights and of their squares, (2, fine bins).
    sums: dict[tuple[str, Point, str | None], Array] = field(
        default_factory=lambda: defaultdict(lambda: np.zeros((2, FINE_BINS)))
    )
    selected: int = 0  # nominal rows that pass the cuts
    used: int = 0  # those of them that no model trained on
    # By method, the marks of its training rows that are still on the training side.
    marks: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))

    @property
    def points(self) -> set[Point]:
        return {point for _, point, variation in self.sums if variation is None}

    def add(self, other: Filled) -> None:
        for key, sums in other.sums.items():
            self.sums[key] += sums
        self.selected += other.selected
        self.used += other.used
        for name, marks in other.marks.items():
            self.marks[name] |= marks


@dataclass(frozen=True, eq=False)
class Filling:
    nominal: Selection
    is_split: bool  # whether only its test events count
    models: list[Model]
    marks: dict[str, Array]  # by method, those that are to be looked for
    points: list[Point]  # where it is scored, unless it has parameters of its own

    def fill(self, numbers: dict[Source, int], threads: int) -> Filled:
        """The sums are of the weights before the sample's normalisation."""
        filled = Filled()
        names = set().union(*(each.names(self._expressions) for each in self._selections))
        for source in self.nominal.sources:
            with open_ntuple(source, names) as ntuple:
                split = FileSplit.of(self.nominal, numbers[source], ntuple)
                branches = self._branches(split, ntuple)
                for more in ntuple.map(partial(self._fill_chunk, split), branches, threads):
                    filled.add(more)
        if filled.selected and not filled.used:
            raise UserError("all of its selected events were trained on")
        return filled

    @cached_property
    def _selections(self) -> list[Selection]:
        nominal = self.nominal
        return [nominal, *(replace(nominal, variation=name) for name in nominal.variations)]

    @property
    def _expressions(self) -> list[str]:
        return [expression for model in self.models for expression in model.expressions]

    def _branches(self, split: FileSplit, ntuple: Ntuple) -> list[str]:
        drawn, needed = self.nominal.drawn_parameters, set[str]()
        for each in self._selections:
            expressions = [*self._expressions, *each.expressions, *split.expressions]
            needed.update(
                branches_needed(expressions, each.definitions, [*ntuple.branches, *drawn])
            )
        return sorted(needed - set(drawn))

    def _fill_chunk(self, split: FileSplit, chunk: Chunk) -> Filled:
        filled, (key, is_test) = Filled(), split.assign(chunk)
        for point in self.points if self.nominal.drawn_parameters else [()]:
            given = with_parameters(chunk, self.nominal, point) if point else chunk
            self._fill_variations(filled, given, key, is_test | (not self.is_split))
        return filled

    def _fill_variations(self, filled: Filled, chunk: Chunk, key: Array, is_unseen: Array) -> None:
        base = Scope(chunk.columns, chunk.entries, self.nominal.definitions)
        for selection in self._selections:
            replaces = bool(selection.definitions.replace)
            scope = base.varied(selection.definitions) if replaces else base
            selected, unseen = selection.passes(scope), by_row(is_unseen, scope)
            rows = np.flatnonzero(selected & unseen)
            weight = selection.event_weights(scope, selected)[rows]
            points, position = _points_of(scope, selection.job.parameters, rows)
            if selection is self.nominal:
                filled.selected += int(np.count_nonzero(selected))
                filled.used += len(rows)
                nominal_bins = self._bins(scope, rows, key)
                for model in self.models:
                    seen = scope.table(model.variables).compress(~unseen, axis=1)
                    filled.marks[model.name] |= marks_in(self.marks[model.name], seen)
            for name, bins in (self._bins(scope, rows, key) if replaces else nominal_bins).items():
                cell, cells = position * FINE_BINS + bins, len(points) * FINE_BINS
                sums = np.array([np.bincount(cell, weight**power, cells) for power in (1, 2)])
                for point, block in zip(points, blocks(cells, FINE_BINS), strict=True):
                    filled.sums[name, point, selection.variation] += sums[:, block]

    def _bins(self, scope: Scope, rows: Array, key: Array) -> dict[str, Array]:
        """By method, the fine bins of these rows."""
        bins, key = {}, by_row(key, scope)[rows]
        table = cache(lambda variables: scope.table(variables).take(rows, axis=1))
        for model in self.models:
            fold = fold_of(key, len(model.members)) if model.fold_by else None
            score = model.linked(model.raw_from_table(table(model.variables), fold))[0]
            bins[model.name] = np.searchsorted(FINE_EDGES[1:-1], score, side="right")
        return bins


def _points_of(scope: Scope, parameters: tuple[str, ...], rows: Array) -> tuple[list[Point], Array]:
    """The distinct points of these rows, and each row's position among them."""
    values = np.array([scope.numbers(name)[rows] for name in parameters], np.float32)
    points, position = distinct_points(values.reshape(len(parameters), len(rows)))
    refuse_unusable_points(parameters, points)
    return list(map(tuple, points.T.tolist())), position
