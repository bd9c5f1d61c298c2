"""Progress of long work: a bar on a terminal, and an occasional log line elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

log = logging.getLogger(__name__)

# Takes the fraction of the work that is done.
Progress = Callable[[float], None]

SECONDS_BETWEEN_LINES = 15


def ignore_progress(fraction: float) -> None:
    """For work that nobody watches."""


@contextmanager
def progress(label: str) -> Iterator[Progress]:
    if not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO)):
        yield _log_lines(label)
        return
    bars = _bars()
    task = bars.add_task(label, total=1)
    bars.start()
    try:
        yield lambda fraction: bars.update(task, completed=fraction)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


def _log_lines(label: str) -> Progress:
    last = time.monotonic()

    def report(fraction: float) -> None:
        nonlocal last
        if time.monotonic() - last > SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            log.info("%s: %.0f%%", label, 100 * fraction)

    return report


@cache
def _bars() -> rich.progress.Progress:
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
