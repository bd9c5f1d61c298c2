"""What a job computes for every selected row."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from mvatool.errors import UserError, located
from mvatool.formula import Variable, branches_needed, replacements_used
from mvatool.job.globs import expected_names, resolved
from mvatool.job.schema import Job
from mvatool.model.model import Model
from mvatool.ntuple import Ntuple, Source, open_ntuple
from mvatool.workflows.training.selection import Selection
from mvatool.workflows.training.splitting import FileSplit


@dataclass(frozen=True)
class Columns:
    variables: tuple[Variable, ...]  # the job's own, then those that only some methods read
    own_variables: int
    targets: tuple[Variable, ...]
    spectators: tuple[Variable, ...]
    watched: tuple[str, ...]  # the expressions of the job's spectators and of the methods'
    imported: tuple[Model, ...]
    titles: tuple[str, ...]  # the variables that look like expressions but are branches, as `E/p`

    @property
    def expressions(self) -> list[str]:
        return [*(variable.expr for variable in self.variables + self.targets), *self.watched]

    def names(self, selections: Iterable[Selection]) -> set[str]:
        """All that these samples could be reading, before their file is opened."""
        imported = [each for model in self.imported for each in model.expressions]
        return set().union(*(each.names([*self.expressions, *imported]) for each in selections))

    def branches(
        self, selections: Iterable[Selection], split: FileSplit, ntuple: Ntuple
    ) -> list[str]:
        """What these samples need of an open file."""
        needed = []
        for each in selections:
            available = [*ntuple.branches, *each.drawn_parameters]
            expressions = [*self.expressions, *each.expressions, *split.expressions]
            own = branches_needed(expressions, each.definitions, available)
            own += [name for model in self.imported for name in model.branches(available)]
            needed += [name for name in own if name not in each.drawn_parameters]
        return list(dict.fromkeys(needed))


def columns_of(job: Job, first: Selection, source: Source, imported: tuple[Model, ...]) -> Columns:
    """Globs stand for the branches of one file, `source`."""
    expected = first.names(()) | expected_names(vars(job))
    with located(f"sample '{first.name}'"), open_ntuple(source, expected) as ntuple:
        own, targets, spectators = resolved(vars(job), ntuple.branches)
        titles = tuple(
            v.expr for v in own if not v.expr.isidentifier() and v.expr in ntuple.branches
        )
    for target in targets:
        if any(variable.expr == target.expr for variable in own):
            raise UserError(f"'{target.expr}' is both a variable and the target")
    _refuse_other_meanings(job, own)
    options = [recipe.options for recipe in job.trained.values()]
    variables = dict.fromkeys([*own, *(v for each in options for v in each.inputs(own))])
    watched = [*(s.expr for s in spectators), *(e for each in options for e in each.spectators())]
    return Columns(
        tuple(variables),
        len(own),
        targets,
        spectators,
        tuple(dict.fromkeys(watched)),
        imported,
        titles,
    )


def _refuse_other_meanings(job: Job, variables: tuple[Variable, ...]) -> None:
    """A variable must mean the same in every sample, and later in `apply`."""
    for variable in variables:
        if variable.name in job.parameters and variable.expr != variable.name:
            raise UserError(
                f"'{variable.name}' is a parameter, so give '{variable.expr}' another name"
            )
    own = {name for sample in job.samples.values() for name in sample.define} - {*job.parameters}
    overridden = replace(job.definitions, replace=dict.fromkeys(own & set(job.define), "0"))
    for name in replacements_used([*(v.expr for v in variables), *job.split.by], overridden):
        raise UserError(
            f"a sample defines '{name}' anew, but the methods read it, and their weight files can "
            "hold only the job's definition"
        )
