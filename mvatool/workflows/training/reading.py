"""Read a job's samples into one dataset."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from mvatool.dataset import CutFlowStep, Dataset, SampleInfo
from mvatool.errors import UserError, located
from mvatool.events import SIGNAL, Array, Events
from mvatool.model.folds import fold_of
from mvatool.ntuple import BadFileError, Source
from mvatool.progress import progress
from mvatool.workflows.cluster import Cluster
from mvatool.workflows.training.columns import Columns
from mvatool.workflows.training.joining import join, release_memory
from mvatool.workflows.training.parameters import Points, points_of
from mvatool.workflows.training.rows import Reading, Rows, read_file, stages_of
from mvatool.workflows.training.samples import Samples
from mvatool.workflows.training.selection import Selection

log = logging.getLogger(__name__)


def read_dataset(
    samples: Samples, columns: Columns, cluster: Cluster, skip_bad_files: bool
) -> Dataset:
    skipped: list[str] = []

    def read(selections: list[Selection], points: Points | None) -> dict[str, Rows]:
        found: dict[str, Rows] = {}
        for group in _sharing_files(selections):
            reading = Reading(group, columns, points, skip_bad_files, cluster.threads)
            found |= _read_group(reading, samples.numbers, cluster, skipped)
        return found

    # The signal comes first where the others draw their parameters from its values.
    rows = read([each for each in samples.selections if not each.drawn_parameters], None)
    drawing = [each for each in samples.selections if each.drawn_parameters]
    points = _points(samples, columns, rows, drawing) if drawing else None
    rows |= read(drawing, points)
    in_order = [rows[each.name] for each in samples.selections]
    dataset = _assemble(samples, columns, in_order, cluster.threads)
    if points:
        dataset = _with_points(dataset, points, in_order, cluster.threads)
    release_memory()
    warnings = tuple(_short_yields(samples.selections, set(skipped)))
    return replace(dataset, skipped_files=tuple(skipped), warnings=warnings)


def _short_yields(selections: Iterable[Selection], skipped: set[str]) -> Iterator[str]:
    """Only a sum of weights that is read from the files makes up for those that are skipped."""
    for each in selections:
        lost = sum(source.path in skipped for source in each.sources)
        if lost and not isinstance(each.sample.sum_weights, str):
            yield (
                f"The yield of {each.name} lacks {lost} of its {len(each.sources)} files, and so "
                "does every significance. A `sum_weights` that names a branch makes up for them."
            )


def _sharing_files(selections: Iterable[Selection]) -> list[tuple[Selection, ...]]:
    """In groups that one pass can serve, such as the classes of files with a label column."""
    groups = defaultdict(list)
    for each in selections:
        groups[tuple(each.sources), tuple(each.sample.define.items())].append(each)
    return list(map(tuple, groups.values()))


def _read_group(
    reading: Reading, numbers: dict[Source, int], cluster: Cluster, skipped: list[str]
) -> dict[str, Rows]:
    selections, sources = reading.selections, reading.selections[0].sources
    found = {each.name: Rows(np.zeros(1)) for each in selections}
    files = [(numbers[each], each.absolute() if cluster.remote else each) for each in sources]
    with progress(f"reading {', '.join(found)}") as report:
        for done, result in enumerate(cluster.map(read_file, files, [reading])):
            if isinstance(result, BadFileError):
                log.warning("skipping %s", result)
                skipped.append(sources[done].path)
            else:
                for selection, rows in zip(selections, result, strict=True):
                    found[selection.name].add(rows, selection)
            report((done + 1) / len(files))
    for selection in selections:
        with located(f"sample '{selection.name}'"):
            _normalise(found[selection.name], replace(selection, skipped=frozenset(skipped)))
    return found


def _normalise(rows: Rows, selection: Selection) -> None:
    if not rows.pieces:
        raise UserError("all of its files are damaged")
    rows.thin(selection)
    factor = selection.normalisation
    rows.flow[:, 1] *= factor
    selected, total = rows.flow[-1]
    if rows.count < selected:
        kept = np.concatenate([piece["weight"] for piece in rows.pieces]).sum()
        if kept * factor * total <= 0:
            raise UserError(
                "the weights of so few events cannot keep its yield: raise `max_events`"
            )
        factor = total / kept
    for piece in rows.pieces:
        piece["weight"] = piece["weight"] * factor


def _points(
    samples: Samples, columns: Columns, signal: dict[str, Rows], others: list[Selection]
) -> Points:
    job, names = samples.job, [variable.name for variable in columns.variables]
    where = [names.index(name) for name in job.parameters]

    def values(of: Iterable[str]) -> Array:
        return np.hstack([piece["table"][where] for name in of for piece in signal[name].pieces])

    trained = values(name for name in signal if job.samples[name].role == "train")
    return points_of(job, columns.variables, trained, values(signal), others)


def _with_points(dataset: Dataset, points: Points, read: list[Rows], threads: int) -> Dataset:
    at_points = {}
    if points.derived:
        others = [rows for rows, s in zip(read, dataset.samples, strict=True) if s.label != SIGNAL]
        derived = join([piece for rows in others for piece in rows.pieces], "derived", threads)
        at_points = dict(zip(points.derived, derived, strict=True))
    return replace(dataset, points=points.reported, at_points=at_points)


def _assemble(samples: Samples, columns: Columns, read: list[Rows], threads: int) -> Dataset:
    job, selections = samples.job, samples.selections
    counts = np.array([rows.count for rows in read])
    tested = [
        sum(np.count_nonzero(piece["is_test"]) for piece in rows.pieces)
        if samples.is_split(each)
        else rows.count
        for each, rows in zip(selections, read, strict=True)
    ]
    scales = samples.scales(counts, np.array(tested)).tolist()
    infos = tuple(map(_sample_info, selections, read, scales, strict=True))

    def joined(name: str) -> Array:
        return join([piece for rows in read for piece in rows.pieces], name, threads)

    label = np.repeat(np.array([each.label for each in selections], np.int32), counts)
    events = Events(
        joined("table"),
        np.arange(len(label), dtype=np.uint32),
        label,
        joined("target"),
        joined("weight"),
        joined("key"),
        {expression: joined(f"spectator {expression}") for expression in columns.watched},
    )
    trains = np.repeat([each.sample.role == "train" for each in selections], counts)
    is_split = np.repeat([samples.is_split(each) for each in selections], counts)
    is_test = (joined("is_test") | ~is_split) & (label >= 0)
    return Dataset(
        job.task,
        job.classes,
        columns.targets,
        columns.variables,
        columns.own_variables,
        columns.spectators,
        infos,
        events,
        np.repeat(np.arange(len(read), dtype=np.int32), counts),
        is_train=trains & (is_test if job.split.folds else ~is_test),
        is_test=is_test,
        fold=fold_of(events.key, job.split.folds) if job.split.folds else None,
        parameters=job.parameters,
        notes=_notes(read, infos, bool(columns.targets)),
        files=samples.file_names,
        titles=columns.titles,
        file=joined("file"),
        imported={model.name: joined(f"imported {model.name}") for model in columns.imported},
    )


def _sample_info(selection: Selection, rows: Rows, test_scale: float) -> SampleInfo:
    stages = zip(stages_of(selection), rows.flow.tolist(), strict=True)
    flow = tuple(CutFlowStep(cut, int(count), total) for cut, (count, total) in stages)
    return SampleInfo(selection.name, selection.label, selection.sample.role, flow, test_scale)


def _notes(read: list[Rows], samples: Iterable[SampleInfo], has_targets: bool) -> tuple[str, ...]:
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
