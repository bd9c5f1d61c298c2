"""Evaluate a job's models and write scores.root, the plots, report.html and summary.json."""

import hashlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mvatool.dataset import Dataset
from mvatool.events import Array
from mvatool.files import atomic
from mvatool.job.schema import Job
from mvatool.model.model import Model
from mvatool.progress import progress
from mvatool.report.numbers import Json
from mvatool.report.page import write_page
from mvatool.report.pictures import Picture, remove_old_plots
from mvatool.threads import map_threads
from mvatool.version import __version__
from mvatool.workflows.summary import methods, remarks, samples
from mvatool.workflows.summary.encoding import as_text, plain
from mvatool.workflows.summary.scores import Scores, score_dataset, write_scores
from mvatool.workflows.summary.study import Assessment, Study

log = logging.getLogger(__name__)

# For memory's sake, models are judged side by side only while they have this many rows in all.
ROWS_AT_ONCE = 8_000_000


@dataclass(frozen=True)
class Trained:
    model: Model
    path: Path
    seconds: float | None  # None where an existing weight file was used


def write_results(
    job: Job, dataset: Dataset, trained: list[Trained], folder: Path, plots: bool, threads: int
) -> Json:
    log.info("evaluating")
    scores = []
    with progress("scoring") as report:
        for done, each in enumerate(trained, 1):
            scores.append(score_dataset(each.model, dataset, threads))
            report(done / len(trained))
    summary = _summarise(job, dataset, scores, folder, threads)
    for each in trained:
        described = summary["methods"][each.model.name]
        summary["methods"][each.model.name] = _describe_file(each, folder) | described

    remove_old_plots(folder / "plots")
    pictures = _draw(summary, job, folder / "plots") if plots else []
    summary["output"] = str(folder)
    summary["plots"] = [f"plots/{p.name}.{end}" for p in pictures for end in job.report.formats]
    write_page(folder / "report.html", summary, pictures)
    with atomic(folder / "summary.json") as temporary:
        temporary.write_text(as_text(summary) + "\n")
    return summary


def _describe_file(trained: Trained, folder: Path) -> Json:
    with trained.path.open("rb") as file:
        return {
            "weight_file": os.path.relpath(trained.path, folder),
            "sha256": hashlib.file_digest(file, "sha256").hexdigest(),
            "train_seconds": trained.seconds,
        }


def _summarise(
    job: Job, dataset: Dataset, scores: list[Scores], folder: Path, threads: int
) -> Json:
    """This also writes scores.root, beside the other work and as soon as the blinding is known."""
    models = [each.model for each in scores]
    together = max(1, min(threads, len(models), ROWS_AT_ONCE // len(dataset.sample)))
    study = Study(job, dataset, threads // together)
    variables = samples.describe_variables(study, threads)
    assessed = _side_by_side(together, *(partial(methods.assess, study, each) for each in scores))
    compared, hidden = methods.compare(study, scores, assessed), _blinded_rows(study, assessed)
    _, by_sample, data, *described = _side_by_side(
        max(together, min(threads, 2)),
        partial(write_scores, folder / "scores.root", study, scores, hidden),
        partial(samples.describe_samples, study, models, hidden),
        partial(samples.compare_with_data, study, scores, hidden),
        *(
            partial(methods.describe, study, model, each.entries | compared[model.name])
            for model, each in zip(models, assessed, strict=True)
        ),
    )
    summary: Json = plain(
        {
            "mvatool": __version__,
            "name": job.name,
            "task": job.task,
            "classes": dataset.classes,
            "rows": "objects" if job.per else "events",
            "folds": job.split.folds,
            "figure": methods.JUDGES[job.task].FIGURE,
            "ranking": list(compared),
            "skipped_files": dataset.skipped_files,
            "samples": by_sample,
            "methods": {model.name: each for model, each in zip(models, described, strict=True)},
            **variables,
            "spectators": {each.name: samples.axis_of(each) for each in dataset.spectators},
            "targets": {each.name: samples.axis_of(each) for each in dataset.targets},
            "data": data,
            "job": job.model_dump(mode="json", by_alias=True),
        }
    )
    return {
        "conclusion": remarks.conclusion(summary),
        "warnings": [*dataset.warnings, *remarks.warnings(summary)],
        "notes": list(remarks.notes(summary)),
        "reading_notes": list(dataset.notes),
    } | summary


def _side_by_side(threads: int, *tasks: Callable[[], Any]) -> list[Any]:
    def run(task: Callable[[], Any]) -> Any:
        with np.errstate(all="ignore"):  # A figure that few events leave undefined becomes null.
            return task()

    return map_threads(run, tasks, threads)


def _blinded_rows(study: Study, assessed: list[Assessment]) -> Array | None:
    """What any method finds signal-rich, or one method's plot would show what another's hides."""
    rich = [each.signal_rich for each in assessed if each.signal_rich is not None]
    if study.job.report.unblind or not rich or not study.dataset.has_role("data").any():
        return None
    return np.asarray(np.any(rich, axis=0))


def _draw(summary: Json, job: Job, folder: Path) -> list[Picture]:
    log.info("plotting")
    from mvatool.report.plots import draw_plots

    return draw_plots(summary, job.report, folder)
