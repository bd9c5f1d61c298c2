"""How many threads we may use, and sharing work among them.

Results never depend on the thread count: work is cut into fixed pieces, and the compiled loops
release the GIL so that plain Python threads can run them side by side.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

OUTSIDE_A_BATCH_SLOT = 8
# Where Slurm, HTCondor, Grid Engine, LSF and PBS state the size of a slot.
SLOT_VARIABLES = (
    "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "OMP_NUM_THREADS", "OMP_THREAD_LIMIT",
    "PYTHON_CPU_COUNT", "NSLOTS", "LSB_DJOB_NUMPROC", "PBS_NUM_PPN", "NCPUS",
)  # fmt: skip


def available_threads(requested: int | None = None) -> int:
    """The requested number of threads, or else what the batch slot and the machine allow."""
    if requested:
        return requested
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    slot = [
        int(value)
        for name in SLOT_VARIABLES
        if (value := os.environ.get(name, "").partition(",")[0]).isdecimal() and int(value) > 0
    ]
    return min(cores or 1, *(slot or [OUTSIDE_A_BATCH_SLOT]), *cgroup_quotas())


@cache
def cgroup_quotas(root: Path = Path("/")) -> tuple[int, ...]:
    """The CPU quotas, in cores, of this process's control groups and of those above them."""
    quotas = []
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / controllers / level
            match " ".join(_read(folder / name) for name in names).split():
                case [quota, period] if quota.isdecimal():
                    quotas.append(max(1, round(int(quota) / int(period))))
    return tuple(quotas)


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def map_threads[Item, Result](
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
