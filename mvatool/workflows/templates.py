"""`mvatool templates`: histograms of the score, by sample and variation, for a fit."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from mvatool.errors import UserError, located
from mvatool.evaluation.binning import best_edges
from mvatool.events import BACKGROUND, SIGNAL, Array
from mvatool.job.loading import load_job
from mvatool.job.schema import Job
from mvatool.model.marks import all_marks
from mvatool.model.model import Model
from mvatool.ntuple.histograms import Histogram, write_histograms
from mvatool.threads import available_threads
from mvatool.workflows.load import load
from mvatool.workflows.score_histograms import FINE_EDGES, Point, fill
from mvatool.workflows.train import refuse_overwriting, weight_path
from mvatool.workflows.training.samples import Samples
from mvatool.workflows.training.selection import refuse_idle_variations

log = logging.getLogger(__name__)

# By (sample, variation): the sums of weights and of their squares in the fine bins.
Sums = dict[tuple[str, str | None], Array]


def templates(
    job: str | Path | Mapping[str, Any],
    output: Path,
    *,
    results: Path | None = None,
    methods: Sequence[str] = (),
    settings: Sequence[str] = (),
    force: bool = False,
    threads: int | None = None,
) -> dict[str, list[float]]:
    """Write the histograms, and return each folder's bin edges."""
    loaded = load_job(job, settings).only(methods)
    if loaded.task != "classification":
        raise UserError(f"templates are for classification, but the job's task is {loaded.task}")
    samples = Samples(loaded)
    _check_output(output, force, samples)
    models = _trained_models(samples, results or loaded.output_folder)
    refuse_idle_variations(loaded, [each for model in models for each in model.expressions])
    points = [tuple(point) for point in models[0].provenance.get("points", [()])]

    selections = [
        each for each in samples.selections if each.sample.role != "data" or loaded.report.unblind
    ]
    if len(selections) < len(samples.selections):
        log.info("Data is blinded, and left out; `--set report.unblind=true` writes it.")
    filled = {}
    for selection in selections:
        with located(f"sample '{selection.name}'"):
            filled[selection.name] = fill(
                samples, selection, models, points, available_threads(threads)
            )
    for model in (model for model in models if not (model.fold_by or model.parameters)):
        found = set().union(*(each.marks[model.name] for each in filled.values()))
        if not found >= set(all_marks(model).tolist()):
            raise UserError(
                f"the events or their order changed after '{model.name}' was trained: train again"
            )
    scales = {name: each.selected / max(1, each.used) for name, each in filled.items()}

    histograms, binnings = {}, {}
    for model in models:
        for point in points:
            folder = _folder_name(model, point)
            sums = {
                (name, variation): each.sums[model.name, point, variation]
                * [[scales[name]], [scales[name] ** 2]]
                for name, each in filled.items()
                for variation in (None, *samples.selection(name).variations)
            }
            with located(folder):
                edges = _binning(samples, sums)
            binnings[folder] = FINE_EDGES[edges].tolist()
            for (name, variation), fine in sums.items():
                # Of the signal samples, a point's folder holds those that were made at it.
                if (
                    point
                    and samples.label(samples.selection(name)) == SIGNAL
                    and not sums[name, None].any()
                ):
                    continue
                path = f"{folder}/{name}" + (f"__{variation}" if variation else "")
                histograms[path] = Histogram(
                    FINE_EDGES[edges], *np.add.reduceat(fine, edges[:-1], axis=1)
                )
    write_histograms(output, histograms)
    return binnings


def _check_output(output: Path, force: bool, samples: Samples) -> None:
    if output.suffix != ".root":
        raise UserError(f"'{output}' must end in .root")
    refuse_overwriting(samples.paths, [output])
    if output.exists() and not force:
        raise UserError(f"'{output}' exists; --force replaces it")
    for name in samples.job.samples:
        if set(name) & set("/;:") or "__" in name:
            raise UserError(f"the sample '{name}' names histograms, so it cannot hold / ; : or __")


def _trained_models(samples: Samples, folder: Path) -> list[Model]:
    """The job's models, provided that the job still says which events they never saw."""
    job, models = samples.job, []
    for name in job.trained:
        if not (path := weight_path(folder, name)).exists():
            raise UserError(f"no weight file '{path}': run `mvatool train`, or give --results")
        model = load(path)
        record = model.provenance
        files = [each["file"] for each in record.get("inputs", ())]
        for what, then, now in (
            ("`split`", record.get("split"), job.split.model_dump(mode="json")),
            ("`seed`", record.get("seed"), job.seed),
            ("list of training files", files, samples.file_names[: samples.training_files]),
            ("definitions", asdict(model.definitions), asdict(job.definitions)),
        ):
            if json.dumps(then) != json.dumps(now):
                raise UserError(f"the job's {what} changed after '{path}' was trained: train again")
        models.append(model)
    if not models:
        raise UserError("the job trains no method")
    return models


def _folder_name(model: Model, point: Point) -> str:
    values = zip(model.parameters, point, strict=True)
    return "_".join([model.name, *(f"{name}{value:g}" for name, value in values)])


def _binning(samples: Samples, sums: Sums) -> Array:
    job: Job = samples.job

    def total(label: int, variation: str | None) -> Array:
        names = [each.name for each in samples.selections if samples.label(each) == label]
        summed: Array = np.sum([sums.get((n, variation), sums[n, None]) for n in names], axis=0)
        return summed

    backgrounds = np.array([total(BACKGROUND, name) for name in (None, *job.variations)])
    return best_edges(
        total(SIGNAL, None)[0],
        backgrounds[:, 0],
        backgrounds[0, 1],
        job.binning,
        job.significance.background_error,
    )
