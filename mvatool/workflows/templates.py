"""`mvatool templates`: histograms of the score, by sample and variation, for a fit."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from mvatool.errors import UserError, located
from mvatool.evaluation.binning import best_edges
from mvatool.events import BACKGROUND, SIGNAL, Array
from mvatool.files import refuse_overwriting
from mvatool.job.loading import load_job
from mvatool.model.marks import all_marks
from mvatool.model.model import Model
from mvatool.ntuple.histograms import Histogram, write_histograms
from mvatool.threads import available_threads
from mvatool.workflows.load import load
from mvatool.workflows.train import weight_path
from mvatool.workflows.training.samples import Samples
from mvatool.workflows.training.score_histograms import (
    FINE_BINS,
    FINE_EDGES,
    Filled,
    Filling,
    Point,
)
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

    filled, points = _fill(samples, models, available_threads(threads))
    histograms, binnings = {}, {}
    for model, point in product(models, points):
        folder, sums = _folder_name(model, point), _full_yields(samples, filled, model, point)
        with located(folder):
            edges = _binning(samples, sums)
        binnings[folder] = FINE_EDGES[edges].tolist()
        for (name, variation), fine in sums.items():
            path = f"{folder}/{name}" + (f"__{variation}" if variation else "")
            merged = np.add.reduceat(fine, edges[:-1], axis=1)
            histograms[path] = Histogram(FINE_EDGES[edges], *merged)
    write_histograms(output, histograms)
    return binnings


def _fill(
    samples: Samples, models: list[Model], threads: int
) -> tuple[dict[str, Filled], list[Point]]:
    filled, marks = {}, {model.name: all_marks(model) for model in models}
    points = {tuple(point) for point in models[0].provenance.get("points", [()])}
    # The signal comes first: a sample that does not train may add a point.
    for each in sorted(samples.selections, key=lambda each: each.label != SIGNAL):
        if each.sample.role == "data" and not samples.job.report.unblind:
            log.info("%s is blinded and left out: see `report.unblind`", each.name)
            continue
        with located(f"sample '{each.name}'"):
            filling = Filling(each, samples.is_split(each), models, marks, sorted(points))
            filled[each.name] = filling.fill(samples.numbers, threads)
        points |= filled[each.name].points
    # A fold follows its event wherever that goes, but a side of the split may follow its position.
    for name in (model.name for model in models if not model.fold_by):
        if set(marks[name].tolist()).difference(*(each.marks[name] for each in filled.values())):
            raise UserError(
                f"the events or their order changed after '{name}' was trained: train again"
            )
    return filled, sorted(points)


def _full_yields(samples: Samples, filled: dict[str, Filled], model: Model, point: Point) -> Sums:
    sums = {}
    for each in (each for each in samples.selections if each.name in filled):
        own = filled[each.name]
        # Of the signal samples, a point's folder holds those that were made at it.
        if point and each.label == SIGNAL and not own.sums[model.name, point, None].any():
            continue
        with located(f"sample '{each.name}'"):
            scale = each.normalisation * (own.selected / own.used if own.used else 1)
        for variation in (None, *each.variations):
            fine = own.sums[model.name, point, variation]
            sums[each.name, variation] = fine * [[scale], [scale**2]]
    return sums


def _check_output(output: Path, force: bool, samples: Samples) -> None:
    if output.suffix != ".root":
        raise UserError(f"'{output}' must end in .root")
    refuse_overwriting([output], samples.paths)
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
    values = (repr(value).removesuffix(".0") for value in point)
    return "_".join([model.name, *map(str.__add__, model.parameters, values, strict=True)])


def _binning(samples: Samples, sums: Sums) -> Array:
    job = samples.job

    def total(label: int, variation: str | None) -> Array:
        names = [s.name for s in samples.selections if s.label == label and (s.name, None) in sums]
        parts = (sums.get((name, variation), sums[name, None]) for name in names)
        summed: Array = sum(parts, np.zeros((2, FINE_BINS)))
        return summed

    backgrounds = np.array([total(BACKGROUND, name) for name in (None, *job.variations)])
    return best_edges(
        total(SIGNAL, None)[0],
        backgrounds[:, 0],
        backgrounds[0, 1],
        job.binning,
        job.significance.background_error,
    )
