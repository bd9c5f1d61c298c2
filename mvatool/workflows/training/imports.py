"""The existing models that a job lists for comparison."""

from dataclasses import replace

from mvatool.errors import UserError, located
from mvatool.job.schema import Job
from mvatool.model.model import Model
from mvatool.ntuple import expand_paths
from mvatool.workflows.load import load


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
            models.append(replace(model.mapped(options.map), name=name))
    return tuple(models)
