"""Read a job's samples into one dataset."""

import logging
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from mvatool.dataset import CutFlowStep, Dataset, SampleInfo
from mvatool.errors import UserError, located
from mvatool.events import Array, Events
from mvatool.formula import Scope, Variable, branches_needed, names_in
from mvatool.job.schema import Job
from mvatool.model.folds import fold_of
from mvatool.ntuple import Source, open_ntuple
from mvatool.progress import progress
from mvatool.variables import resolve
from mvatool.workflows.selection import Selection
from mvatool.workflows.splitting import FileSplit, Splitter

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Columns:
    """What is computed for every selected row."""

    variables: tuple[Variable, ...]
    own_variables: int
    targets: tuple[Variable, ...]
    spectators: tuple[Variable, ...]
    watched: tuple[str, ...]  # the expressions of the job's spectators and of the methods'

    @property
    def expressions(self) -> list[str]:
        return [*(variable.expr for variable in self.variables + self.targets), *self.watched]


def read_dataset(job: Job, threads: int) -> Dataset:
    selections = [Selection(job, name) for name in job.samples]
    for selection in selections:
        with located(f"sample '{selection.name}'"):
            selection.sources  # noqa: B018  (a misspelt path fails before any long read)
    reader = _Reader(job, _columns(job, selections[0]), Splitter(job), threads)
    cut_flows = []
    for number, selection in enumerate(selections):
        with located(f"sample '{selection.name}'"):
            cut_flows.append(reader.read_sample(selection, number))
    return reader.dataset(cut_flows)


def _columns(job: Job, first: Selection) -> Columns:
    specs = job.variables + job.target + job.spectators
    with located(f"sample '{first.name}'"):
        expected = {spec.match for spec in specs if spec.match} | names_in(
            [*(spec.text for spec in specs if not spec.match), *first.cuts, first.weight]
        )
        with open_ntuple(first.sources[0], expected) as ntuple:
            own, targets, spectators = (
                resolve(listed, ntuple.branches)
                for listed in (job.variables, job.target, job.spectators)
            )
    options = [recipe.options for recipe in job.methods.values()]
    variables = dict.fromkeys([*own, *(v for each in options for v in each.inputs(own))])
    watched = [*(s.expr for s in spectators), *(e for each in options for e in each.spectators())]
    return Columns(tuple(variables), len(own), targets, spectators, tuple(dict.fromkeys(watched)))


@dataclass
class _Reader:
    job: Job
    columns: Columns
    splitter: Splitter
    threads: int
    pieces: dict[str, list[Array]] = field(default_factory=dict)
    rescues: Counter[tuple[str, str]] = field(default_factory=Counter)
    event_branches: dict[str, None] = field(default_factory=dict)

    def read_sample(self, selection: Selection, number: int) -> tuple[CutFlowStep, ...]:
        flow = np.zeros((1 + len(selection.cuts), 2))
        with progress(f"reading {selection.name}") as report:
            for done, source in enumerate(selection.sources, 1):
                flow += self._read_file(selection, number, source)
                report(done / len(selection.sources))
        steps = zip(["all", *selection.cuts], flow.tolist(), strict=True)
        return tuple(CutFlowStep(cut, int(rows), total) for cut, (rows, total) in steps)

    def _read_file(self, selection: Selection, number: int, source: Source) -> Array:
        expressions = [*self.columns.expressions, *selection.cuts, selection.weight]
        flow = np.zeros((1 + len(selection.cuts), 2))
        with open_ntuple(source, names_in(expressions)) as ntuple:
            split = self.splitter.for_file(source, ntuple)
            needed = branches_needed(
                expressions + split.expressions, selection.definitions, ntuple.branches
            )
            for chunk in ntuple.chunks(needed, self.threads):
                scope = Scope(chunk.columns, chunk.entries, selection.definitions)
                flow += self._select(scope, selection, number, split)
                self.rescues += scope.rescues
        if split.event_branch:
            self.event_branches[split.event_branch] = None
        return flow

    def _select(self, scope: Scope, selection: Selection, number: int, split: FileSplit) -> Array:
        stages = [np.ones(scope.rows, bool)]
        for cut in selection.cuts:
            stages.append(stages[-1] & scope.passes(cut))
        selected = stages[-1]
        weight, key = selection.weights(scope, selected), split.keys(scope)
        targets = [scope.numbers(target.expr, target.missing) for target in self.columns.targets]
        arrays = {
            "table": scope.table(self.columns.variables),
            "target": np.reshape(targets, (len(targets), scope.rows)),
            "weight": weight,
            "key": key,
            "is_test": split.is_test(scope, key),
            "sample": np.full(scope.rows, number, np.int32),
        } | {f"={expression}": scope.column(expression) for expression in self.columns.watched}
        for name, values in arrays.items():
            self.pieces.setdefault(name, []).append(values.compress(selected, axis=-1))
        return np.array([(stage.sum(), np.nansum(weight[stage])) for stage in stages])

    def dataset(self, cut_flows: list[tuple[CutFlowStep, ...]]) -> Dataset:
        job, columns = self.job, self.columns
        arrays = {name: np.concatenate(self.pieces.pop(name), -1) for name in list(self.pieces)}
        sample, is_test, folds = arrays["sample"], arrays["is_test"], job.split.folds
        samples = []
        for number, (name, given) in enumerate(job.samples.items()):
            label = -1 if given.role == "data" else job.classes.index(job.class_of(name))
            tested = is_test[sample == number]
            scale = len(tested) / max(1, tested.sum())
            samples.append(SampleInfo(name, label, given.role, cut_flows[number], scale))
        label = np.array([info.label for info in samples], np.int32)[sample]
        events = Events(
            arrays["table"],
            np.arange(len(sample)),
            label,
            arrays["target"],
            arrays["weight"],
            arrays["key"],
            {expression: arrays[f"={expression}"] for expression in columns.watched},
        )
        for number, name in enumerate(job.classes):
            if not np.any(label == number):
                raise UserError(f"no {name} event passes the cuts")
        return Dataset(
            job.task,
            job.classes,
            columns.targets,
            columns.variables,
            columns.own_variables,
            columns.spectators,
            tuple(samples),
            events,
            sample,
            is_train=is_test if folds else ~is_test,
            is_test=is_test,
            fold=fold_of(events.key, folds) if folds else None,
        )
