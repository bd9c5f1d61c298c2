"""Run tasks in this process or on Dask workers, with the same results."""

import logging
import os
import shutil
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any, TypeVar

from mvatool.errors import UserError, suggest
from mvatool.threads import available_threads
from mvatool.version import __version__

log = logging.getLogger(__name__)

Result = TypeVar("Result")

SUBMIT_COMMANDS = {"slurm": "sbatch", "htcondor": "condor_submit"}
# For a worker's batch job, where dask-jobqueue's configuration says nothing.
JOB_DEFAULTS = {"memory": "4GB", "disk": "1GB"}
SECONDS_BETWEEN_REMINDERS = 60

# Dask always starts an HTTP server. Ours are on loopback and serve nothing.
LOOPBACK = "127.0.0.1"
HTTP_ADDRESS = f"{LOOPBACK}:0"
DASK_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Shared arguments travel through the scheduler on purpose, so that they outlive any worker.
    "distributed.admin.large-graph-warning-threshold": "1PB",
    # Dask's default makes malloc return every freed chunk to the system, and fault it in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}


class Cluster:
    """Runs tasks here, one after another. Each may use `threads` threads."""

    remote = False

    def __init__(self, workers: int, threads: int) -> None:
        self.workers, self.threads = workers, threads

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], shared: Sequence[Any] = ()
    ) -> Iterator[Result]:
        """`function(*shared, item)` for each item, in order.

        On Dask, each of `shared` goes to a worker once, however many calls name it, and must not
        change. A task may be run twice, and in any folder, so its paths must be absolute.
        """
        return (function(*shared, item) for item in items)


class ThreadCluster(Cluster):
    """Runs tasks side by side on threads, one each."""

    def __init__(self, pool: ThreadPoolExecutor, workers: int) -> None:
        super().__init__(workers, 1)
        self._pool = pool

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], shared: Sequence[Any] = ()
    ) -> Iterator[Result]:
        return self._pool.map(partial(function, *shared), items)


class _DaskCluster(Cluster):
    remote = True

    def __init__(self, client: Any, workers: int, threads: int) -> None:
        super().__init__(workers, threads)
        self._client = client
        self._sent: dict[int, tuple[Any, Any]] = {}

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], shared: Sequence[Any] = ()
    ) -> Iterator[Result]:
        arguments = [self._share(value) for value in shared]
        futures = deque(
            self._client.submit(
                _run, __version__, _Sealed((function, item)), *arguments, pure=False, priority=-k
            )
            for k, item in enumerate(items)
        )
        return (self._result(futures.popleft()) for _ in range(len(futures)))

    def _share(self, value: Any) -> Any:
        if id(value) not in self._sent:
            # Holding the value keeps its id from being used again.
            self._sent[id(value)] = value, self._client.submit(_same, _Sealed(value), pure=False)
        return self._sent[id(value)][1]

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        while True:
            try:
                result = future.result(timeout=SECONDS_BETWEEN_REMINDERS)
                break
            except TimeoutError:
                if not self._client.nthreads():
                    log.warning("no worker is running yet: see the queue, and their jobs' logs")
            except KilledWorker as error:
                message = "one task has killed several workers; do they have enough memory?"
                raise ChildProcessError(message) from error
        if isinstance(result, UserError | OSError):
            raise result
        return result


class _Sealed:
    """Keeps Dask from searching a value for tasks, and from taking it apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _same(sealed: _Sealed) -> _Sealed:
    return sealed


def _run(version: str, call: _Sealed, *shared: _Sealed) -> Any:
    if version != __version__:
        return UserError(f"this is mvatool {version}, but the workers have {__version__}")
    function, item = call.value
    try:
        return function(*(each.value for each in shared), item)
    except (UserError, OSError) as error:  # Raised, Dask would log it with a traceback.
        return error


@contextmanager
def open_cluster(
    where: str | None = None, workers: int | None = None, threads: int | None = None
) -> Iterator[Cluster]:
    """Take the values of --cluster, --workers and --threads, which is per worker."""
    if where is None and workers is None:
        yield Cluster(1, available_threads(threads))
        return
    where = where or "local"
    check_cluster(where, workers)
    import dask
    import distributed

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(DASK_SETTINGS))
        scheduler: Any = where
        if where == "local":
            workers = workers or max(1, available_threads() // (threads or 1))
            threads = threads or max(1, available_threads() // workers)
            scheduler = stack.enter_context(_local(workers))
        elif where in SUBMIT_COMMANDS:
            scheduler, threads = _job_queue(where, threads)
            stack.enter_context(scheduler)
            # Unlike a fixed scale, this submits a new job for one that was killed.
            scheduler.adapt(minimum=workers, maximum=workers)
        try:
            client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"cannot use the Dask scheduler at '{where}': {error}") from None
        yield _DaskCluster(client, workers or max(1, sum(client.nthreads().values())), threads or 1)


def check_cluster(where: str | None, workers: int | None) -> None:
    """Refuse values of --cluster and --workers that cannot work, without starting anything."""
    if where is None and workers is None:
        return
    kinds = ["local", *SUBMIT_COMMANDS]
    if where and where not in kinds and ":" not in where:
        raise UserError(f"--cluster {where}: not an address with a port. {suggest(where, kinds)}")
    if not all(map(find_spec, ("distributed", "dask_jobqueue", "cryptography"))):
        raise UserError("--cluster and --workers need Dask: pip install 'mvatool[cluster]'")
    if where in SUBMIT_COMMANDS:
        if not shutil.which(SUBMIT_COMMANDS[where]):
            raise UserError(f"--cluster {where}: `{SUBMIT_COMMANDS[where]}` is not on the PATH")
        if not workers:
            raise UserError(f"--cluster {where} needs --workers N, the number of jobs to submit")


def _local(workers: int) -> Any:
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        memory_limit=0,
        security=True,
        host=LOOPBACK,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": HTTP_ADDRESS},
        silence_logs=logging.CRITICAL,
    )


def _job_queue(kind: str, threads: int | None) -> tuple[Any, int]:
    """A scheduler that submits workers as dask-jobqueue is configured to, and their threads."""
    import dask
    import dask_jobqueue

    def configured(key: str, default: Any) -> Any:
        return dask.config.get(f"jobqueue.{kind}.{key}", None) or default

    processes = configured("processes", 1)
    cores = threads * processes if threads else configured("cores", processes)
    scheduler = configured("scheduler-options", {})
    if not ({"host", "interface"} & set(scheduler) or configured("interface", None)):
        # Otherwise Dask listens everywhere, and aims at a public server to learn its address.
        scheduler = scheduler | {"host": socket.gethostname()}
    sizes = ("memory", "disk") if kind == "htcondor" else ("memory",)
    start = dask_jobqueue.SLURMCluster if kind == "slurm" else dask_jobqueue.HTCondorCluster
    return start(
        cores=cores,
        processes=processes,
        **{size: configured(size, JOB_DEFAULTS[size]) for size in sizes},
        security=True,
        shared_temp_directory=configured("shared-temp-directory", os.getcwd()),
        scheduler_options=scheduler | {"dashboard": False, "dashboard_address": HTTP_ADDRESS},
        job_script_prologue=[
            *configured("job-script-prologue", []),
            "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES=[]",
        ],
        worker_extra_args=[
            *configured("worker-extra-args", []),
            # One task at a time, which uses the cores; memory is the batch system's to limit.
            *("--nthreads", "1", "--memory-limit", "0"),
            *("--no-dashboard", "--dashboard-address", HTTP_ADDRESS),
        ],
    ), max(1, cores // processes)
