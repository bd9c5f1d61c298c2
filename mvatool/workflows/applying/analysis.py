"""What `--job` and `--sample` add: variations, and the columns `weight` and `pass`.

This is the only part of `apply` that loads the job's schema, and it is imported only when needed.
"""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from mvatool.errors import UserError, located, suggest
from mvatool.formula import names_in
from mvatool.job.loading import load_job
from mvatool.job.schema import Job
from mvatool.model.model import Model
from mvatool.model.scorer import Evaluation, Plan
from mvatool.model.views import View, lined_up
from mvatool.workflows.applying.request import Request
from mvatool.workflows.selection import Selection


@dataclass(frozen=True)
class Analysis:
    job: Job
    variations: dict[str, Mapping[str, str]]
    selections: dict[str, Selection]  # by the suffix of their columns; none without a sample

    @classmethod
    def of(cls, request: Request, paths: list[str]) -> "Analysis":
        assert request.job
        job, name = load_job(request.job), request.sample
        if name is None:
            varied = [] if _are_data(job, paths) else list(job.variations)
            return cls(job, {each: job.variations[each].replace for each in varied}, {})
        if name not in job.samples:
            raise UserError(f"the job has no sample '{name}'. {suggest(name, job.samples)}")
        nominal = Selection(job, name)
        if request.skip_bad_files and isinstance(nominal.sample.sum_weights, str):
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

    def completed(self, request: Request) -> Request:
        """The request, with the sample's way of reading its files where it has none of its own."""
        if not self.selections:
            return request
        sample = self.selections[""].sample
        return replace(
            request, tree=request.tree or sample.tree, columns=request.columns or sample.columns
        )

    @property
    def friends(self) -> list[tuple[str, str | None]]:
        friends = self.selections[""].sample.friends if self.selections else ()
        return [(friend.files, friend.tree) for friend in friends]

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
        return {"variations": self.variations, "selections": selections}

    def check(self, plan: Plan, available: Collection[str]) -> None:
        """Refuse a variation that would change nothing, as one with a misspelt branch does."""
        job = self.job
        texts = [job.cut, job.weight, *job.define.values()]
        texts += [text for each in job.objects.values() for text in (each.cut, each.sort)]
        texts += [t for s in job.samples.values() for t in (s.cut, s.weight, *s.define.values())]
        in_the_job = names_in(filter(None, texts))
        for name, changes in self.variations.items():
            for branch in changes:
                if branch not in available and branch not in job.define:
                    raise UserError(
                        f"variation '{name}': no branch '{branch}'. {suggest(branch, available)}"
                    )
            collections = tuple(f"{each.source}_" for each in job.objects.values())
            selects = any(
                branch in in_the_job or branch.startswith(collections) for branch in changes
            )
            scores = any(
                output.view.reads(
                    output.model.expressions[: len(output.model.variables)], changes, available
                )
                for output in plan.scorer.outputs
            )
            if changes and not (selects or scores or job.variations[name].weight):
                raise UserError(
                    f"variation '{name}' matches nothing: nothing reads {', '.join(changes)}"
                )

    def evaluate(self, evaluation: Evaluation) -> dict[str, Any]:
        columns = {}
        for suffix, selection in self.selections.items():
            scope = evaluation.scope(View(selection.definitions))
            passes = selection.passes(scope)
            columns[f"weight{suffix}"] = lined_up(selection.weights(scope, passes), scope, 0)
            columns[f"pass{suffix}"] = lined_up(passes, scope, False)
        return columns


def _are_data(job: Job, paths: list[str]) -> bool:
    """Whether the inputs are files of the job's data, which is never varied."""
    data: set[str] = set()
    for name, sample in job.samples.items():
        if sample.role == "data" and job.variations:
            with suppress(UserError):  # The job's files need not be on this machine.
                data |= {os.path.realpath(source.path) for source in Selection(job, name).sources}
    found = {os.path.realpath(path) in data for path in paths}
    if len(found) > 1:
        raise UserError("the inputs mix data, which is not varied, with simulation: run them apart")
    return found == {True}
