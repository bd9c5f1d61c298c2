"""Fill fine histograms of the score for one sample and all its variations, in one pass."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from mvatool.errors import UserError
from mvatool.events import SIGNAL, Array
from mvatool.formula import Scope, branches_needed
from mvatool.model.folds import fold_of
from mvatool.model.marks import marks_in
from mvatool.model.model import Model
from mvatool.ntuple import Chunk, open_ntuple
from mvatool.workflows.training.samples import Samples
from mvatool.workflows.training.selection import Selection
from mvatool.workflows.training.splitting import FileSplit, by_row

# Even steps in log-odds, rounded to numbers that a person can copy.
FINE_EDGES = np.unique(np.concatenate([[0, 1], expit(np.linspace(-9, 11, 1001)).round(6)]))

Point = tuple[float, ...]  # the parameters' values; empty for a plain classifier


@dataclass
class Filled:
    # By (method, point, variation): the sums of weights and of their squares, (2, fine bins).
    sums: dict[tuple[str, Point, str | None], Array] = field(
        default_factory=lambda: defaultdict(lambda: np.zeros((2, len(FINE_EDGES) - 1)))
    )
    selected: int = 0  # nominal rows that pass the cuts
    used: int = 0  # those of them that no model trained on
    # By method, the marks of its training rows that are still on the training side.
    marks: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))


def fill(
    samples: Samples, nominal: Selection, models: list[Model], points: list[Point], threads: int
) -> Filled:
    job, filled = samples.job, Filled()
    selections = [nominal, *(replace(nominal, variation=name) for name in nominal.variations)]
    own = [expression for model in models for expression in model.expressions]
    # The signal has its own parameters; the others are scored at each point in turn.
    is_signal, is_split = samples.label(nominal) == SIGNAL, samples.is_split(nominal)
    given = () if is_signal else job.parameters

    def fill_chunk(chunk: Chunk, key: Array, is_test: Array, point: Point) -> None:
        values = {name: np.full(len(key), value) for name, value in zip(given, point, strict=False)}
        base = Scope(chunk.columns | values, chunk.entries, nominal.definitions)
        unvaried: dict[str, Array] = {}
        for selection in selections:
            replaces = bool(selection.definitions.replace)
            scope = base.varied(selection.definitions) if replaces else base
            selected = selection.passes(scope)
            unseen = by_row(is_test, scope) | (not is_split)
            weight = selection.event_weights(scope, selected) * nominal.normalisation
            if selection is nominal and point == points[0]:
                filled.selected += int(selected.sum())
                filled.used += int((selected & unseen).sum())
            for name, value in zip(job.parameters * is_signal, point, strict=False):
                selected &= scope.numbers(name).astype(np.float32) == np.float32(value)
            rows = np.flatnonzero(selected & unseen)
            for model in models:
                if replaces or model.name not in unvaried:
                    fold = (
                        fold_of(by_row(key, scope)[rows], len(model.members))
                        if model.fold_by
                        else None
                    )
                    table = scope.table(model.variables)
                    if selection is nominal:
                        filled.marks[model.name] |= marks_in(model, table[:, ~unseen])
                    x = table.take(rows, axis=1)
                    score = model.linked(model.raw_from_table(x, fold, threads))[0]
                    bins = np.searchsorted(FINE_EDGES[1:-1], score, side="right")
                    unvaried.setdefault(model.name, bins)
                else:
                    bins = unvaried[model.name]
                sums = filled.sums[model.name, point, selection.variation]
                sums += [np.bincount(bins, weight[rows] ** k, sums.shape[1]) for k in (1, 2)]

    for source in nominal.sources:
        with open_ntuple(source, set().union(*(each.names(own) for each in selections))) as ntuple:
            split = FileSplit.of(job, nominal.definitions, samples.numbers[source], ntuple)
            available, needed = [*ntuple.branches, *given], set[str]()
            for each in selections:
                expressions = [*own, *each.expressions, *split.expressions]
                needed.update(branches_needed(expressions, each.definitions, available))
            for chunk in ntuple.chunks(sorted(needed - set(given)), threads):
                key, is_test = split.assign(chunk)
                for point in points:
                    fill_chunk(chunk, key, is_test, point)
    if filled.selected and not filled.used:
        raise UserError("all of its selected events were trained on")
    return filled
