"""What `--job` and `--sample` add: variations, and the columns `weight` and `pass`.

This is the only part of `apply` that loads the job's schema, and it is imported only when needed.
"""

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mvatool.errors import UserError, located, suggest
from mvatool.job.loading import load_job
from mvatool.job.schema import Job
from mvatool.model.model import Model
from mvatool.model.scorer import Evaluation
from mvatool.model.views import View, per_entry
from mvatool.ntuple import Source, expand_paths
from mvatool.workflows.applying.request import Request
from mvatool.workflows.training.selection import Selection, refuse_idle_variations

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    job: Job
    variations: dict[str, Mapping[str, str]]
    selections: dict[str, Selection]  # by the suffix of their columns; none without a sample

    @classmethod
    def of(cls, request: Request, paths: list[str]) -> Analysis:
        assert request.job
        job, name = load_job(request.job), request.sample
        if name is None:
            varied = [] if _are_data(job, paths) else list(job.variations)
            return cls(job, {each: job.variations[each].replace for each in varied}, {})
        if name not in job.samples:
            raise UserError(f"the job has no sample '{name}'. {suggest(name, job.samples)}")
        _check_membership(job, name, paths)
        nominal = Selection(job, name)
        if request.skip_bad_files and nominal.sample.sum_weights is not None:
            raise UserError(
                f"--skip-bad-files would leave the weights of '{name}' too low, since they are "
                "normalised to all its files; take the bad ones out of the job instead"
            )
        selections = {"": nominal} | {
            f"__{v}": replace(nominal, variation=v) for v in nominal.variations
        }
        # Summed here, once, rather than by every variation on every worker.
        with located(f"sample '{name}'"):
            for selection in selections.values():
                vars(selection)["normalisation"] = nominal.normalisation
        return cls(
            job, {each: job.variations[each].replace for each in nominal.variations}, selections
        )

    def source(self, given: Source) -> Source:
        """An input, read as the sample's files are wherever the command says nothing else."""
        if not self.selections:
            return given
        own = self.selections[""].source(given.path)
        return Source(
            given.path,
            given.tree or own.tree,
            given.columns or own.columns,
            given.friends or own.friends,
        )

    def adapted(self, model: Model) -> Model:
        """The model, reading names as the sample defines them."""
        if not self.selections or "tool" in model.provenance:
            return model
        define = model.definitions.define | self.selections[""].sample.define
        return replace(model, definitions=replace(model.definitions, define=define))

    @property
    def columns(self) -> list[str]:
        return [f"{name}{suffix}" for suffix in self.selections for name in ("weight", "pass")]

    @property
    def needs(self) -> list[tuple[View, list[str]]]:
        return [(View(each.definitions), each.expressions) for each in self.selections.values()]

    def record(self) -> dict[str, Any]:
        """All that decides the values of its columns."""
        selections = {
            suffix: [each.expressions, each.normalisation, asdict(each.definitions)]
            for suffix, each in self.selections.items()
        }
        keys = {"tree", "columns", "friends"}
        reading = [each.sample.model_dump(include=keys) for each in self.selections.values()][:1]
        return {"variations": self.variations, "selections": selections, "reading": reading}

    def check(self, models: Iterable[Model]) -> None:
        expressions = [spec.text for spec in self.job.variables if not spec.match]
        expressions += [variable.expr for model in models for variable in model.variables]
        refuse_idle_variations(self.job, expressions)

    def evaluate(self, evaluation: Evaluation) -> dict[str, Any]:
        columns = {}
        for suffix, selection in self.selections.items():
            scope = evaluation.scope(View(selection.definitions))
            passes = selection.passes(scope)
            by_row = np.array([selection.weights(scope, passes), passes])
            (weight, passes), counts = scope.lined_up(by_row)
            # An object that is not selected for `per` weighs nothing.
            columns[f"weight{suffix}"] = per_entry(np.where(np.isnan(passes), 0, weight), counts)
            columns[f"pass{suffix}"] = per_entry(passes == 1, counts)
        return columns


def _files_of(job: Job, name: str) -> set[str]:
    """Those of a sample's files that are on this machine, or remote."""
    found: set[str] = set()
    for pattern in job.samples[name].files:
        with suppress(UserError):
            found.update(map(os.path.realpath, expand_paths([pattern], job.folder)))
    return found


def _check_membership(job: Job, name: str, paths: list[str]) -> None:
    """Another sample's file would get this one's cuts and cross section."""
    own = _files_of(job, name)
    if not (strangers := [path for path in paths if os.path.realpath(path) not in own]):
        return
    own_names = set(map(os.path.basename, own))
    for other in job.samples:
        files = _files_of(job, other)
        # A batch job may have been given a copy, which only its name identifies.
        names = set(map(os.path.basename, files)) - own_names if own else set()
        for path in strangers:
            if os.path.realpath(path) in files or os.path.basename(path) in names:
                raise UserError(f"'{path}' is a file of the sample '{other}', not of '{name}'")
    log.warning("the job does not list %s; it gets the weights of '%s'", strangers[0], name)


def _are_data(job: Job, paths: list[str]) -> bool:
    """Whether the inputs are files of the job's data, which is never varied."""
    samples = [name for name, each in job.samples.items() if each.role == "data" and job.variations]
    data = {path for name in samples for path in _files_of(job, name)}
    found = {os.path.realpath(path) in data for path in paths}
    if len(found) > 1:
        raise UserError("the inputs mix data, which is not varied, with simulation: run them apart")
    return found == {True}
