"""Read a job's samples into one dataset."""

import logging
import os
from collections import Counter
from dataclasses import replace

import numpy as np

from mvatool.dataset import CutFlowStep, Dataset, SampleInfo
from mvatool.errors import UserError, located
from mvatool.events import SIGNAL, Array, Events
from mvatool.files import is_url
from mvatool.job.schema import Job
from mvatool.model.folds import fold_of
from mvatool.ntuple import BadFileError, Source
from mvatool.progress import progress
from mvatool.workflows.cluster import Cluster
from mvatool.workflows.training.columns import Columns
from mvatool.workflows.training.rows import Reading, Rows, read_file
from mvatool.workflows.training.samples import Samples

log = logging.getLogger(__name__)

MOST_PARAMETER_POINTS = 1000


def read_dataset(
    samples: Samples, columns: Columns, cluster: Cluster, skip_bad_files: bool
) -> Dataset:
    job, skipped = samples.job, list[str]()
    read: dict[str, Rows] = {}
    points = None
    # The signal comes first, since the others draw their parameters from its values.
    for selection in sorted(samples.selections, key=lambda each: samples.label(each) != SIGNAL):
        if job.parameters and points is None and samples.label(selection) != SIGNAL:
            points = _points(
                job, columns, [r for n, r in read.items() if job.samples[n].role == "train"]
            )
        with located(f"sample '{selection.name}'"):
            reading = Reading(selection, columns, points, skip_bad_files, cluster.threads)
            read[selection.name] = _read_sample(reading, samples.numbers, cluster, skipped)
    return _assemble(samples, columns, [read[name] for name in job.samples], skipped)


def _read_sample(
    reading: Reading, numbers: dict[Source, int], cluster: Cluster, skipped: list[str]
) -> Rows:
    selection, sample = reading.selection, reading.selection.sample
    rows = Rows(np.zeros(1))
    files = [(numbers[s], _absolute(s) if cluster.remote else s) for s in selection.sources]
    with progress(f"reading {selection.name}") as report:
        for done, result in enumerate(cluster.map(read_file, files, [reading])):
            if isinstance(result, BadFileError):
                log.warning("skipping %s", result)
                skipped.append(selection.sources[done].path)
            else:
                rows.add(result)
                rows.thin(sample.max_events, selection.job.seed)
            report((done + 1) / len(files))
    if not rows.pieces:
        raise UserError("all of its files are damaged")

    factor = replace(selection, skipped=frozenset(skipped)).normalisation
    rows.flow[:, 1] *= factor
    kept = rows.joined("weight")
    if len(kept) < rows.flow[-1, 0]:
        if kept.sum() * factor * rows.flow[-1, 1] <= 0:
            raise UserError(
                "the weights of so few events cannot keep its yield: raise `max_events`"
            )
        factor = rows.flow[-1, 1] / kept.sum()
    for piece in rows.pieces:
        piece["weight"] = piece["weight"] * factor
    return rows


def _absolute(source: Source) -> Source:
    path = source.path if is_url(source.path) else os.path.abspath(source.path)
    return replace(source, path=path, friends=tuple(map(_absolute, source.friends)))


def _points(job: Job, columns: Columns, signal: list[Rows]) -> Array:
    """(parameters, points): the distinct values that the signal events have."""
    names = [variable.name for variable in columns.variables]
    where = [names.index(name) for name in job.parameters]
    tables = [np.unique(piece["table"][where], axis=1) for rows in signal for piece in rows.pieces]
    points = np.unique(np.hstack(tables), axis=1)
    if np.isnan(points).any() or not 0 < points.shape[1] <= MOST_PARAMETER_POINTS:
        raise UserError(
            f"every signal event needs its {', '.join(job.parameters)}, at 1 to "
            f"{MOST_PARAMETER_POINTS} distinct points; they have {points.shape[1]:,}"
        )
    return points


def _assemble(samples: Samples, columns: Columns, read: list[Rows], skipped: list[str]) -> Dataset:
    job, selections = samples.job, samples.selections
    counts = np.array([sum(len(piece["key"]) for piece in rows.pieces) for rows in read])
    pieces = [piece for rows in read for piece in rows.pieces]
    arrays = {name: _join(pieces, name) for name in list(pieces[0])}
    sample = np.repeat(np.arange(len(read), dtype=np.int32), counts)

    def by_sample(values: list[int] | list[bool]) -> Array:
        return np.repeat(values, counts)

    label = by_sample([samples.label(each) for each in selections]).astype(np.int32)
    trains = by_sample([each.sample.role == "train" for each in selections])
    is_test = (arrays["is_test"] | ~by_sample([*map(samples.is_split, selections)])) & (label >= 0)
    scales = samples.scales(counts, np.bincount(sample, is_test | (label < 0), len(read)))
    infos = []
    for each, rows, scale in zip(selections, read, scales.tolist(), strict=True):
        stages = zip(Reading(each, columns, None, False, 1).stages, rows.flow.tolist(), strict=True)
        flow = tuple(CutFlowStep(cut, int(count), total) for cut, (count, total) in stages)
        infos.append(SampleInfo(each.name, samples.label(each), each.sample.role, flow, scale))
    events = Events(
        arrays["table"],
        np.arange(len(sample), dtype=np.uint32),
        label,
        arrays["target"],
        arrays["weight"],
        arrays["key"],
        {expression: arrays[f"spectator {expression}"] for expression in columns.watched},
    )
    return Dataset(
        job.task,
        job.classes,
        columns.targets,
        columns.variables,
        columns.own_variables,
        columns.spectators,
        tuple(infos),
        events,
        sample,
        is_train=trains & (is_test if job.split.folds else ~is_test),
        is_test=is_test,
        fold=fold_of(events.key, job.split.folds) if job.split.folds else None,
        parameters=job.parameters,
        notes=_notes(read, infos, bool(columns.targets)),
        files=samples.file_names,
        file=arrays["file"],
        skipped_files=tuple(skipped),
        imported={model.name: arrays[f"imported {model.name}"] for model in columns.imported},
    )


def _join(pieces: list[dict[str, Array]], name: str) -> Array:
    """Concatenate, letting go of each piece once it is copied."""
    filled = [piece for piece in pieces if piece[name].shape[-1]] or pieces[:1]
    types = {piece[name].dtype for piece in filled}
    if len({dtype.kind in "OUT" for dtype in types}) > 1:
        raise UserError(f"the {name} is text in some files and a number in others")
    # NumPy would make floats of signed and unsigned integers together, and round event numbers.
    dtype = np.result_type(*types)
    if dtype.kind == "f" and all(each.kind in "iub" for each in types):
        dtype = np.dtype("i8" if any(piece[name].min() < 0 for piece in filled) else "u8")
    shape = (*filled[0][name].shape[:-1], sum(piece[name].shape[-1] for piece in filled))
    joined, start = np.empty(shape, dtype), 0
    for piece in filled:
        values = piece.pop(name)
        joined[..., start : start + values.shape[-1]] = values
        start += values.shape[-1]
    return joined


def _notes(read: list[Rows], samples: list[SampleInfo], has_targets: bool) -> tuple[str, ...]:
    notes = [
        f"Rows with the same '{branch}' count as one event, and stay on one side of the split."
        for branch in sorted(set().union(*(rows.event_branches for rows in read)))
    ]
    rescues = sum((rows.rescues for rows in read), Counter())
    for (expression, kind), count in rescues.items():
        notes.append(f"In '{expression}', {kind} was given ROOT's value in {count:,} rows.")
    for sample in samples if has_targets else ():
        if lost := sample.cut_flow[-2].rows - sample.cut_flow[-1].rows:
            notes.append(f"{lost:,} rows of '{sample.name}' have no target and are left out.")
    return tuple(notes)
