"""Write the outputs, in this process or on workers.

Where it can, one task writes a whole output. Otherwise each piece is scored into a part in a hidden
folder beside the output, and this process joins the parts in order.
"""

import math
import os
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from mvatool.errors import UserError, located
from mvatool.files import atomic, clear_leftovers, is_url, remove, temporary_beside
from mvatool.ntuple import BadFileError, Source, open_writer
from mvatool.progress import Progress, ignore_progress, progress
from mvatool.workflows.applying.request import Request
from mvatool.workflows.applying.scoring import Piece, Rows, Scoring, Tally
from mvatool.workflows.applying.targets import Target
from mvatool.workflows.cluster import Cluster, ThreadCluster, open_cluster

# Enough that workers finish together, and few enough that opening files costs little.
PIECES_PER_WORKER = 4
SMALLEST_PIECE_BYTES = 4 << 20
LARGE_FILE_BYTES = 24 << 20
ASSUMED_REMOTE_BYTES = 1 << 30

Failure = UserError | OSError


@dataclass(frozen=True)
class _Task:
    output: Path
    pieces: tuple[Piece, ...]
    record: dict[str, Any]
    part: Path | None = None  # where its rows go, if they are not the whole output


@dataclass
class _Meter:
    """Counts the files that are done, and stops the threads of a run that is being abandoned."""

    files: int
    report: Progress
    done: float = 0
    abandoned: threading.Event = field(default_factory=threading.Event)

    def advance(self, files: float) -> None:
        if self.abandoned.is_set():
            raise InterruptedError
        self.done += files
        self.report(self.done / self.files)


def write_targets(
    scoring: Scoring, targets: list[Target], settings: dict[str, Any], request: Request
) -> list[Tally | Failure]:
    """How each target fared. One that fails leaves nothing, and does not stop the others."""
    paths, files = [target.path for target in targets], sum(len(t.pieces) for t in targets)
    clear_leftovers(paths)
    with ExitStack() as stack:
        # Last of all, when no worker can be writing any more.
        stack.callback(clear_leftovers, paths)
        meter = _Meter(files, stack.enter_context(progress("scoring")))
        cluster = stack.enter_context(
            open_cluster(request.cluster, request.workers, request.threads)
        )
        if not cluster.remote and _wants_a_thread_per_file(targets, cluster.threads):
            pool = ThreadPoolExecutor(cluster.threads)
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(meter.abandoned.set)
            cluster = ThreadCluster(pool, cluster.threads)
        groups = _tasks(scoring, targets, settings, cluster, request.skip_bad_files)
        advance = ignore_progress if cluster.remote else meter.advance
        tasks = [task for group in groups for task in group]
        results = cluster.map(_run, tasks, (scoring, cluster.threads, advance))
        if cluster.remote:
            results = _counted(results, lambda: meter.advance(files / len(tasks)))
        outcomes = []
        for group in groups:
            own = islice(results, len(group))
            outcomes.append(
                _join(group, own, request.skip_bad_files) if group[0].part else next(own)
            )
            if len(groups) > 1:
                list(own)  # those that a failure left unread
        return outcomes


def _wants_a_thread_per_file(targets: list[Target], threads: int) -> bool:
    """Small files are mostly Python, which threads slow down. Large ones have chunks enough for all
    threads, and sharing one file takes less memory."""
    sizes = [_size(piece.source) for target in targets for piece in target.pieces]
    middling = SMALLEST_PIECE_BYTES <= sum(sizes) / len(sizes) <= LARGE_FILE_BYTES
    return middling and 1 < threads <= len(sizes) / 2


def _counted(results: Iterator[Any], count: Callable[[], None]) -> Iterator[Any]:
    for result in results:
        count()
        yield result


def _tasks(
    scoring: Scoring,
    targets: list[Target],
    settings: dict[str, Any],
    cluster: Cluster,
    skip_bad: bool,
) -> list[list[_Task]]:
    """Each target's tasks."""
    total = sum(_size(piece.source) for target in targets for piece in target.pieces)
    largest = max(SMALLEST_PIECE_BYTES, total / (PIECES_PER_WORKER * cluster.workers))
    groups = []
    for target in targets:
        output, pieces = target.path.absolute(), list(target.pieces)
        if cluster.workers > 1:
            pieces = [part for piece in pieces for part in _split(scoring, piece, output, largest)]
        if cluster.remote:
            pieces = [replace(piece, source=piece.source.absolute()) for piece in pieces]
        whole = _Task(output, tuple(pieces), target.record(settings))
        # A file can turn out to be bad halfway, when rows already written could not be taken back.
        if len(pieces) == 1 or (cluster.workers == 1 and not skip_bad):
            groups.append([whole])
            continue
        folder = temporary_beside(output)
        folder.mkdir(mode=0o700)
        parts = [_Task(output, (piece,), {}, folder / str(k)) for k, piece in enumerate(pieces)]
        groups.append([replace(parts[0], record=whole.record), *parts[1:]])
    return groups


def _size(source: Source) -> int:
    return ASSUMED_REMOTE_BYTES if is_url(source.path) else os.path.getsize(source.path)


def _split(scoring: Scoring, piece: Piece, output: Path, largest: float) -> list[Piece]:
    count = math.ceil(_size(piece.source) / largest)
    if count > 1 and piece.entries is None:
        # If it cannot be opened, its task will say so.
        with suppress(UserError), scoring.open(piece.source, output) as reader:
            if entries := reader.ntuple.entries:
                cuts = sorted({k * entries // count for k in range(count + 1)})
                return [Piece(piece.source, range(*ends)) for ends in pairwise(cuts)]
    return [piece]


def _run(scoring: Scoring, threads: int, advance: Progress, task: _Task) -> Tally | Failure:
    stream = (
        rows for piece in task.pieces for rows in scoring.rows(piece, task.output, threads, advance)
    )
    try:
        with closing(stream):
            return _write_part(task.part, stream) if task.part else _write(task, stream, Tally())
    except (UserError, OSError) as failure:
        return failure


def _write(task: _Task, stream: Iterable[Rows], tally: Tally) -> Tally:
    provenance = dict(task.record)
    with open_writer(task.output, provenance) as writer:
        for rows in stream:
            with located(rows.path):
                writer.write(rows.columns, counters=rows.counters)
            tally.add(rows.tally)
        provenance |= tally.record()
    return tally


def _write_part(path: Path, stream: Iterable[Rows]) -> Tally:
    path.parent.stat()  # If it is gone, the run has been abandoned, and it must not be made again.
    with atomic(path) as temporary, temporary.open("wb") as file:
        for rows in stream:
            pickle.dump(rows, file, pickle.HIGHEST_PROTOCOL)
    return Tally()


def _read_part(path: Path) -> Iterator[Rows]:
    # Only this run's workers can have written it: the folder is private.
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)
    remove(path)


def _join(
    tasks: list[_Task], results: Iterator[Tally | Failure], skip_bad: bool
) -> Tally | Failure:
    """Write an output from its parts, each input's as soon as all of them are there."""
    tally = Tally()

    def stream() -> Iterator[Rows]:
        bad: list[BadFileError] = []
        inputs = 0
        for group in _by_input(tasks):
            inputs += 1
            failures = [each for each in islice(results, len(group)) if not isinstance(each, Tally)]
            if not failures:
                yield from (rows for task in group if task.part for rows in _read_part(task.part))
            elif skip_bad and isinstance(failures[0], BadFileError):
                bad.append(failures[0])
                tally.skipped[group[0].pieces[0].source.path] = str(failures[0])
            else:
                raise failures[0]
        if len(bad) == inputs:
            raise BadFileError("\n".join(map(str, bad)))

    try:
        return _write(tasks[0], stream(), tally)
    except (UserError, OSError) as failure:
        return failure


def _by_input(tasks: list[_Task]) -> list[list[_Task]]:
    groups: list[list[_Task]] = []
    for task in tasks:
        entries = task.pieces[0].entries
        if not (entries and entries.start):
            groups.append([])
        groups[-1].append(task)
    return groups
