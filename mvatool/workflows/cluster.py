"""Run tasks in this process or on Dask workers, with the same results."""

import logging
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from mvatool.errors import UserError, suggest
from mvatool.threads import available_threads
from mvatool.version import __version__

log = logging.getLogger(__name__)


SUBMIT_COMMANDS = {"slurm": "sbatch", "htcondor": "condor_submit"}
SECONDS_BETWEEN_REMINDERS = 60


class Cluster:
    """Runs tasks here, one after another. Each may use `threads` threads."""

    remote = False

    def __init__(self, workers: int, threads: int) -> None:
        self.workers, self.threads = workers, threads

    def map[Result](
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

    def map[Result](
        self, function: Callable[..., Result], items: Iterable[Any], shared: Sequence[Any] = ()
    ) -> Iterator[Result]:
        return self._pool.map(partial(function, *shared), items)


class _DaskCluster(Cluster):
    remote = True

    def __init__(self, client: Any, workers: int, threads: int) -> None:
        super().__init__(workers, threads)
        self._client = client
        self._sent: dict[int, tuple[Any, Any]] = {}

    def map[Result](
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
            except CancelledError as error:
                raise ConnectionError("the connection to the Dask scheduler was lost") from error
            except KilledWorker as error:
                message = "one task has killed several workers; do they have enough memory?"
                raise ChildProcessError(message) from error
        if isinstance(result, _Raised):
            raise result.value
        return result.value


class _Sealed:
    """Keeps Dask from searching a value for tasks, and from taking it apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Raised(_Sealed):
    """An error on its way back. Raised on the worker, Dask would log it with a traceback."""


def _same(sealed: _Sealed) -> _Sealed:
    return sealed


def _run(version: str, call: _Sealed, *shared: _Sealed) -> _Sealed:
    if version != __version__:
        return _Raised(UserError(f"this is mvatool {version}, but the workers have {__version__}"))
    function, item = call.value
    try:
        return _Sealed(function(*(each.value for each in shared), item))
    except (UserError, OSError) as error:
        return _Raised(error)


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
    if where == "local":
        workers = workers or max(1, available_threads() // (threads or 1))
        threads = threads or max(1, available_threads() // workers)
    from mvatool.workflows.dask_clients import connect

    with connect(where, workers, threads) as (client, threads):
        yield _DaskCluster(client, workers or max(1, sum(client.nthreads().values())), threads)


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
