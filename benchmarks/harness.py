"""What the benchmarks share. Each bench_NAME.py has a docstring, which becomes the text of its
section in docs/performance.md (first line: the heading), and a `run(folder)` that yields `Row`s."""

import multiprocessing
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

REPOSITORY = Path(__file__).parent.parent
SHARED = REPOSITORY.parent / "shared"
MVATOOL = [sys.executable, "-m", "mvatool"]


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None  # the least `theirs / ours` that we aim for
    check: str = ""  # evidence that the answers are equally good, such as both AUCs
    unit: str = "s"


def seconds(work, repeats=3, clock=time.perf_counter):
    """The shortest of several runs, which is the least disturbed one, and what `work` returned."""
    times = []
    for _ in range(repeats):
        started = clock()
        result = work()
        times.append(clock() - started)
    return min(times), result


def process_seconds(command, repeats=3, **environment):
    """The same for a whole process."""
    command = [str(part) for part in command]
    settings = {"env": os.environ | environment, "check": True, "capture_output": True}
    return seconds(lambda: subprocess.run(command, **settings), repeats)[0]


def process_peak(command):
    """Seconds and peak resident megabytes of one run of a process."""
    # Through a small go-between, since a child of this process would inherit its peak.
    probe = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    watched = [sys.executable, "-c", probe, *map(str, command)]
    taken, done = seconds(lambda: subprocess.run(watched, check=True, capture_output=True), 1)
    return taken, float(done.stdout)


def two_thread_row(work, one_thread, two_threads, check="", repeats=3):
    """What a second thread gains, beside the machine's ceiling: its gain on two separate runs."""

    def twice_at_once():
        twin = multiprocessing.get_context("fork").Process(target=one_thread)
        twin.start()
        one_thread()
        twin.join()

    # In turns, so that a slow spell of the machine meets all three.
    runs = one_thread, two_threads, twice_at_once
    one, two, twice = np.min([[seconds(run, 1)[0] for run in runs] for _ in range(repeats)], axis=0)
    checks = filter(None, [check, f"two separate runs at once gain {2 * one / twice:.2f}"])
    return Row(f"{work}, two threads", two, "one thread", one, 1.7, "; ".join(checks))


def root_python():
    """The Python of the conda environment with ROOT."""
    return Path(os.environ["MVATOOL_ROOT"], "bin", "python")


def synthetic(events, variables=28, seed=0):
    """(variables, events) float32 with long tails, and labels (0 is signal) with interactions."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((variables, events), np.float32)
    log_odds = np.zeros(events, np.float32)
    for k in range(variables):
        terms = x[k], x[k] * x[k - 1], np.sin(2 * x[k]), np.abs(x[k]) - 0.8
        log_odds += terms[k % 4] * (1.2 / (1 + k / 4))
    label = (rng.logistic(size=events) > log_odds).astype(np.int32)
    x[::3] = np.exp(x[::3] / 2)
    return x, label
