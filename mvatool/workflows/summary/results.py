"""Evaluate a job's models and write scores.root, the plots, report.html and summary.json."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path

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
from mvatool.version import __version__
from mvatool.workflows.summary import methods, remarks, samples
from mvatool.workflows.summary.encoding import as_text, plain
from mvatool.workflows.summary.scores import Scores, score_dataset, write_scores
from mvatool.workflows.summary.study import Assessment, Study

log = logging.getLogger(__name__)

UNTESTED = (
    "No method could be evaluated: on each side of the split, every class needs events whose "
    "weights add up to more than zero. Change `split`, or add events."
)


@dataclass(frozen=True)
class Trained:
    model: Model
    path: Path
    seconds: float | None  # None where an existing weight file was used


def write_results(
    job: Job,
    dataset: Dataset,
    trained: list[Trained],
    closure: Array,
    folder: Path,
    plots: bool,
    threads: int,
) -> Json:
    """`closure` has, by sample, the training weights' sum over the signed weights' sum."""
    log.info("evaluating")
    study, scores, assessed = Study(job, dataset, threads), [], {}
    testable = all(side.truth.usable for side in (study.test, study.like_train, study.train))
    # A figure that few events leave undefined becomes null.
    with progress("evaluating") as report, np.errstate(all="ignore"):
        for done, each in enumerate(trained, 1):
            scores.append(score_dataset(each.model, dataset, threads))
            if testable:
                assessed[each.model.name] = methods.assess(study, scores[-1])
            report(done / len(trained))
        hidden = _blinded_rows(study, assessed)
        files = {each.model.name: _describe_file(each, folder) for each in trained}
        summary = _summarise(study, scores, assessed, files, closure, hidden)
        _write_scores(folder / "scores.root", study, scores, hidden)

    remove_old_plots(folder / "plots")
    pictures = _draw(summary, job, folder / "plots") if plots else []
    summary["output"] = str(folder)
    summary["plots"] = [f"plots/{p.name}.{end}" for p in pictures for end in job.report.formats]
    write_page(folder / "report.html", summary, pictures)
    with atomic(folder / "summary.json") as temporary:
        temporary.write_text(as_text(summary) + "\n")
    return summary


def _blinded_rows(study: Study, assessed: dict[str, Assessment]) -> Array | None:
    """What any method finds signal-rich, or one method's plot would show what another's hides."""
    is_classifier = study.dataset.task in ("classification", "multiclass")
    if study.job.report.unblind or not is_classifier or not study.has_role("data").any():
        return None
    rich = [each.signal_rich for each in assessed.values() if each.signal_rich is not None]
    return np.any(rich, axis=0) if rich else np.ones(len(study.dataset.sample), bool)


def _describe_file(trained: Trained, folder: Path) -> Json:
    with trained.path.open("rb") as file:
        return {
            "weight_file": os.path.relpath(trained.path, folder),
            "sha256": hashlib.file_digest(file, "sha256").hexdigest(),
            "train_seconds": trained.seconds,
        }


def _summarise(
    study: Study,
    scores: list[Scores],
    assessed: dict[str, Assessment],
    files: dict[str, Json],
    closure: Array,
    hidden: Array | None,
) -> Json:
    job, dataset = study.job, study.dataset
    figure = methods.JUDGES[job.task].FIGURE
    compared = methods.compare(study, scores, assessed) if assessed else {}
    described = {}
    for model in (each.model for each in scores):
        name, imported = model.name, study.is_imported(model)
        own = files[name] | {"type": "imported" if imported else job.methods[name].type}
        own |= {"imported": imported, "overtrained": False}
        own |= dict.fromkeys((f"{figure}_test", f"{figure}_train"))
        if assessed:
            own |= assessed[name].entries | compared[name]
        if assessed and not imported:
            own |= methods.describe_importance(study, model, is_best=own["rank"] == 1)
        described[name] = own | methods.describe_findings(model) | own
    summary: Json = plain(
        {
            "mvatool": __version__,
            "name": job.name,
            "task": job.task,
            "classes": dataset.classes,
            "rows": "objects" if job.per else "events",
            "folds": job.split.folds,
            "figure": figure,
            "ranking": list(compared),
            "skipped_files": dataset.skipped_files,
            "samples": samples.describe_samples(study, closure, hidden),
            "methods": described,
            **(samples.describe_variables(study) if assessed else {"variables": {}}),
            "spectators": {each.name: samples.axis_of(each) for each in dataset.spectators},
            "targets": {each.name: samples.axis_of(each) for each in dataset.targets},
            "data": samples.compare_with_data(study, scores, hidden) if assessed else None,
            "job": job.model_dump(mode="json", by_alias=True),
        }
    )
    untested = [] if assessed else [UNTESTED]
    return {
        "conclusion": remarks.conclusion(summary),
        "warnings": [*untested, *dataset.warnings, *remarks.warnings(summary)],
        "notes": list(remarks.notes(summary)),
        "reading_notes": list(dataset.notes),
    } | summary


def _write_scores(path: Path, study: Study, scores: list[Scores], hidden: Array | None) -> None:
    data, quote_weight = study.has_role("data"), None
    if study.dataset.task == "classification":
        quoted, quote_weight = study.halves[1], np.zeros(len(data))
        quote_weight[quoted.rows] = quoted.truth.weight
    visible = (data if hidden is None else data & ~hidden) if data.any() else None
    write_scores(path, study.dataset, scores, quote_weight, visible)


def _draw(summary: Json, job: Job, folder: Path) -> list[Picture]:
    log.info("plotting")
    from mvatool.report.plots import draw_plots

    return draw_plots(summary, job.report, folder)
