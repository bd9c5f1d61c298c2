"""Evaluate a job's models and write scores.root, the plots and summary.json."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mvatool.dataset import Dataset
from mvatool.evaluation.roc import area_under_roc
from mvatool.events import SIGNAL, Array, effective_count
from mvatool.files import atomic
from mvatool.job.schema import Job
from mvatool.model.model import Model
from mvatool.version import __version__
from mvatool.workflows.scores import Scores, score_dataset, write_scores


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
) -> dict[str, Any]:
    """`closure` has, by sample, the training weights' sum over the signed weights' sum."""
    scores = [score_dataset(each.model, dataset, threads) for each in trained]
    write_scores(folder / "scores.root", dataset, scores)
    summary = {
        "mvatool": __version__,
        "task": job.task,
        "output": str(folder),
        "notes": list(dataset.notes),
        "samples": _describe_samples(dataset, closure),
        "methods": {
            each.model.name: _describe_method(each, scored, dataset, folder)
            for each, scored in zip(trained, scores, strict=True)
        },
    }
    with atomic(folder / "summary.json") as temporary:
        temporary.write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n")
    return summary


def _describe_samples(dataset: Dataset, closure: Array) -> dict[str, Any]:
    described = {}
    for number, sample in enumerate(dataset.samples):
        weight = dataset.events.weight[dataset.sample == number]
        described[sample.name] = {
            "events": len(weight),
            "yield": weight.sum(),
            "effective_events": effective_count(weight),
            "closure": closure[number] if np.isfinite(closure[number]) else None,
        }
    return described


def _describe_method(each: Trained, scores: Scores, dataset: Dataset, folder: Path) -> Any:
    described = {
        "weight_file": str(each.path.relative_to(folder)),
        "sha256": hashlib.sha256(each.path.read_bytes()).hexdigest(),
        "train_seconds": each.seconds,
    }
    is_signal, weight = dataset.events.label == SIGNAL, dataset.yield_weight
    if dataset.task == "classification":
        for side, raw, rows in (
            ("train", scores.seen, dataset.is_train),
            ("test", scores.unseen, dataset.is_test),
        ):
            described[f"auc_{side}"] = area_under_roc(raw[0, rows], is_signal[rows], weight[rows])
    return described | each.model.members[0].findings.numbers
