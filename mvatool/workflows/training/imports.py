"""The existing models that a job lists for comparison."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from mvatool.errors import UserError, located
from mvatool.job.schema import Job
from mvatool.model.model import Model
from mvatool.ntuple import expand_paths
from mvatool.workflows.load import load

log = logging.getLogger(__name__)


def imported_models(job: Job) -> tuple[Model, ...]:
    models = []
    for name, options in job.imports.items():
        with located(f"method '{name}'"):
            paths = expand_paths([options.file], job.folder)
            if len(paths) > 1:
                raise UserError(f"'{options.file}' names {len(paths)} files, not one")
            model = load(paths[0])
            outputs = len(job.classes) if job.task == "multiclass" else max(1, len(job.target))
            if (model.task, len(model.scores)) != (job.task, outputs):
                raise UserError(
                    f"it does {model.task} with {len(model.scores)} outputs, "
                    f"but the job does {job.task} with {outputs}"
                )
            if outputs > 1:
                _check_order(name, model.scores, job)
            models.append(replace(model.mapped(options.map), name=name))
    return tuple(models)


def _check_order(name: str, theirs: Sequence[str], job: Job) -> None:
    """Outputs are paired with the job's classes or targets by position."""
    ours = job.classes if job.task == "multiclass" else [t.name or t.text for t in job.target]
    given, wanted = ([each.casefold() for each in names] for names in (theirs, ours))
    if any(one != other and one in wanted for one, other in zip(given, wanted, strict=True)):
        raise UserError(
            f"its outputs are {', '.join(theirs)}, but the job has {', '.join(ours)}; "
            "list the job's in the model's order"
        )
    if given != wanted:
        pairs = ", ".join(f"{one} as {other}" for one, other in zip(theirs, ours, strict=True))
        log.warning("Warning: %s: its outputs are judged in their order: %s", name, pairs)
