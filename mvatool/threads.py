"""How many threads we may use, and sharing work among them.

Results never depend on the thread count: work is cut into fixed pieces, and the compiled loops
release the GIL so that plain Python threads can run them side by side.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

OUTSIDE_A_BATCH_SLOT = 8


def available_threads(requested: int | None = None) -> int:
    """The requested number of threads, or else what the batch slot and the machine allow."""
    if requested:
        return requested
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    slot = [
        int(value)
        for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "OMP_NUM_THREADS")
        if (value := os.environ.get(name, "")).isdecimal() and int(value) > 0
    ]
    return min(cores or 1, *(slot or [OUTSIDE_A_BATCH_SLOT]))


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> list[Result]:
    """`[function(item) for item in items]`, on up to `threads` threads."""
    items = list(items)
    if threads == 1 or len(items) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(min(threads, len(items))) as pool:
        return list(pool.map(function, items))


def blocks(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(length)`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
