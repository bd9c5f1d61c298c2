"""`mvatool train`: read the samples, fit each method that needs it, and write the results."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mvatool.compose.fitting import one_blas_thread
from mvatool.dataset import Dataset
from mvatool.errors import UserError, located
from mvatool.files import clear_leftovers, refuse_overwriting
from mvatool.job.loading import load_job
from mvatool.model import weightfile
from mvatool.model.model import Model
from mvatool.ntuple import expand_paths, list_files
from mvatool.workflows.cluster import Cluster, check_cluster, open_cluster
from mvatool.workflows.depfile import format_rules, write_depfile
from mvatool.workflows.summary.results import Trained, write_results
from mvatool.workflows.summary.scores import check_column_names
from mvatool.workflows.training.checks import refuse_unusable, suspicious
from mvatool.workflows.training.fitting import Order, fit_models
from mvatool.workflows.training.imports import imported_models
from mvatool.workflows.training.joining import release_memory
from mvatool.workflows.training.provenance import Provenance
from mvatool.workflows.training.reading import read_dataset
from mvatool.workflows.training.samples import Samples
from mvatool.workflows.training.selection import refuse_idle_variations

log = logging.getLogger(__name__)


def train(
    job: str | Path | Mapping[str, Any],
    *,
    methods: Sequence[str] = (),
    output: str | Path | None = None,
    settings: Sequence[str] = (),
    plots: bool = True,
    report: bool = True,
    retrain: bool = False,
    skip_bad_files: bool = False,
    depfile: str | Path | None = None,
    dry_run: bool = False,
    threads: int | None = None,
    cluster: str | None = None,
    workers: int | None = None,
) -> dict[str, Any]:
    """Run a job, given as a file or as a mapping, and return what summary.json holds.

    The keywords are the command's options. Without a report, or in a dry run, the result only
    lists the "outputs".
    """
    loaded = load_job(job, settings).only(methods)
    check_cluster(cluster, workers)
    folder = Path(output or loaded.output_folder)
    paths = {name: weight_path(folder, name) for name in loaded.methods}
    outputs = list(paths.values())
    if report:
        outputs += [folder / name for name in ("scores.root", "report.html", "summary.json")]
    samples = Samples(loaded)
    columns = samples.columns(imported_models(loaded), skip_bad_files)
    check_column_names(loaded, columns.variables, columns.targets, columns.spectators)
    if not skip_bad_files:
        samples.check(columns, every_file=dry_run)
    refuse_idle_variations(loaded, columns.expressions)
    inputs = _inputs(job, samples)
    refuse_overwriting(outputs, inputs, Path(depfile) if depfile else None)
    rules = format_rules([(outputs, inputs)]) if depfile else ""
    if dry_run:
        return {"outputs": list(map(str, outputs))}

    with open_cluster(cluster, workers, threads) as runner, one_blas_thread():
        dataset = read_dataset(samples, columns, runner, skip_bad_files)
        refuse_unusable(loaded, dataset)
        warnings = dataset.warnings + suspicious(loaded, dataset, runner.threads)
        dataset = replace(dataset, warnings=warnings)
        for note in dataset.notes:
            log.info("%s", note)
        for warning in dataset.warnings:
            log.warning("Warning: %s", warning)
        clear_leftovers(outputs)
        trained = _train_or_reuse(samples, dataset, paths, runner, retrain)
        for model in columns.imported:
            weightfile.save(model, paths[model.name])
            trained[model.name] = Trained(model, paths[model.name], None)
        if depfile:
            write_depfile(Path(depfile), rules)
        if not report:
            return {"outputs": list(map(str, outputs))}
        release_memory()
        in_order = [trained[name] for name in loaded.methods]
        return write_results(loaded, dataset, in_order, folder, plots, runner.threads)


def weight_path(folder: Path, method: str) -> Path:
    return folder / "weights" / f"{method}{weightfile.SUFFIX}"


def _inputs(job: str | Path | Mapping[str, Any], samples: Samples) -> list[str]:
    loaded = samples.job
    lists = list_files((f for each in loaded.samples.values() for f in each.files), loaded.folder)
    imported = expand_paths((each.file for each in loaded.imports.values()), loaded.folder)
    return [*([] if isinstance(job, Mapping) else [str(job)]), *lists, *samples.paths, *imported]


def _train_or_reuse(
    samples: Samples, dataset: Dataset, paths: dict[str, Path], cluster: Cluster, retrain: bool
) -> dict[str, Trained]:
    job, trained, orders = samples.job, {}, []
    provenance = Provenance(job, dataset, samples.training_files, cluster.threads)
    for name, recipe in job.trained.items():
        with located(f"method '{name}'"):
            variables = recipe.options.inputs(dataset.variables[: dataset.own_variables])
        order = Order(name, recipe, variables, provenance.of(recipe, variables))
        if not retrain and (model := _unchanged(paths[name], order)):
            log.info("%s is up to date", name)
            paths[name].touch()
            trained[name] = Trained(model, paths[name], None)
        else:
            orders.append(order)
    del provenance  # with its list of rows
    for model, seconds in fit_models(job, dataset, orders, cluster):
        weightfile.save(model, paths[model.name])
        trained[model.name] = Trained(model, paths[model.name], seconds)
        for member in model.members:
            for warning in member.findings.warnings:
                log.warning("Warning: %s: %s", model.name, warning)
    return trained


def _unchanged(path: Path, order: Order) -> Model | None:
    try:
        model = weightfile.load(path)
    except UserError:
        return None
    same = model.provenance.get("fingerprint") == order.provenance["fingerprint"]
    return model if same and model.name == order.name else None
