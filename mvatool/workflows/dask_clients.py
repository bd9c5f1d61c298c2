"""Start Dask schedulers and workers that accept only each other, or join an existing one."""

import logging
import os
import shlex
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
import dask_jobqueue
import distributed

from mvatool.errors import UserError
from mvatool.workflows import dask_tls

log = logging.getLogger(__name__)

JOB_QUEUES = {"slurm": dask_jobqueue.SLURMCluster, "htcondor": dask_jobqueue.HTCondorCluster}
# For a worker's batch job, where dask-jobqueue's configuration says nothing.
JOB_SIZES = {"slurm": {"memory": "4GB"}, "htcondor": {"memory": "4GB", "disk": "1GB"}}

# Dask always starts an HTTP server. Ours are on loopback and serve nothing.
LOOPBACK = "127.0.0.1"
HTTP_ADDRESS = f"{LOOPBACK}:0"
SETTINGS: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Shared arguments travel through the scheduler on purpose, so that they outlive any worker.
    "distributed.admin.large-graph-warning-threshold": "1PB",
    # Dask's default makes malloc return every freed chunk to the system, and fault it in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # Dask sets this in our own process too, where it would then pass for a batch slot of one core.
    "distributed.nanny.pre-spawn-environ.OMP_NUM_THREADS": None,
    # Without a dashboard, watching itself only takes time from the work.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
}


def configured_for_us() -> Any:
    """Change Dask's settings, until the end of the block if this is used as a context."""
    dask_tls.dask_setup()
    preload = [*dask.config.get("distributed.worker.preload"), dask_tls.__name__]
    return dask.config.set(SETTINGS | {"distributed.worker.preload": preload})


@contextmanager
def connect(where: str, workers: int | None, threads: int | None) -> Iterator[tuple[Any, int]]:
    """A client, and the number of threads that a task may use."""
    with ExitStack() as stack:
        stack.enter_context(configured_for_us())
        scheduler: Any = where
        if where == "local":
            scheduler = stack.enter_context(_local(workers))
        elif where in JOB_QUEUES:
            processes = _configured(where, "processes", 1)
            threads = threads or max(1, _configured(where, "cores", 1) // processes)
            refusals: list[str] = []
            security, job = stack.enter_context(_credentials(where)), _job_class(where, refusals)
            scheduler = stack.enter_context(_job_queue(where, job, processes, threads, security))
            _submit(scheduler, workers or 1, refusals)
        try:
            client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"cannot use the Dask scheduler at '{where}': {error}") from None
        yield client, threads or 1


def _local(workers: int | None) -> Any:
    return distributed.LocalCluster(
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


def _configured(kind: str, key: str, default: Any) -> Any:
    return dask.config.get(f"jobqueue.{kind}.{key}", None) or default


@contextmanager
def _credentials(kind: str) -> Iterator[Any]:
    """A key for this run, in a private folder that the workers can reach."""
    shared = os.path.expanduser(os.path.expandvars(_configured(kind, "shared-temp-directory", ".")))
    with TemporaryDirectory(prefix=".mvatool-key-", dir=os.path.abspath(shared)) as name:
        # dask-jobqueue does not quote paths; its jobs start in the current folder.
        folder = Path(name if shlex.quote(name) == name else os.path.relpath(name))
        made = distributed.Security.temporary()
        (folder / "key").write_text(made.tls_worker_key)
        (folder / "cert").write_text(made.tls_worker_cert)
        files = {
            f"tls_{role}_{part}": str(folder / part)
            for role in ("client", "scheduler", "worker")
            for part in ("key", "cert")
        }
        yield distributed.Security(
            require_encryption=True, tls_ca_file=str(folder / "cert"), **files
        )


def _job_queue(kind: str, job: Any, processes: int, threads: int, security: Any) -> Any:
    """A scheduler that submits workers as dask-jobqueue is configured to."""
    scheduler = _configured(kind, "scheduler-options", {})
    if not ({"host", "interface"} & set(scheduler) or _configured(kind, "interface", None)):
        # Otherwise Dask listens everywhere, and aims at a public server to learn its address.
        scheduler = scheduler | {"host": socket.gethostname()}
    return JOB_QUEUES[kind](
        job_cls=job,
        cores=processes * threads,
        processes=processes,
        **{key: _configured(kind, key, size) for key, size in JOB_SIZES[kind].items()},
        security=security,
        silence_logs=logging.CRITICAL,
        scheduler_options=scheduler | {"dashboard": False, "dashboard_address": HTTP_ADDRESS},
        worker_command="mvatool.workflows.dask_worker",
        worker_extra_args=[
            *_configured(kind, "worker-extra-args", []),
            # One task at a time, which uses the cores; memory is the batch system's to limit.
            *("--nworkers", str(processes), "--nthreads", "1", "--memory-limit", "0"),
            *("--no-dashboard", "--dashboard-address", HTTP_ADDRESS),
        ],
    )


def _job_class(kind: str, refusals: list[str]) -> Any:
    """dask-jobqueue would only log a refused job, and leave us waiting for its worker."""

    class Job(JOB_QUEUES[kind].job_cls):  # type: ignore[misc]
        async def start(self) -> None:
            try:
                await super().start()
            except RuntimeError as error:
                refusals.append(str(error).rpartition("stderr:")[2].strip())

        async def close(self) -> None:
            await super().close()
            self.status = distributed.Status.closed

    return Job


def _submit(cluster: Any, workers: int, refusals: list[str]) -> None:
    async def submitted() -> None:
        await cluster

    cluster.scale(workers)
    cluster.sync(submitted)
    if refusals and not any(job.job_id for job in cluster.workers.values()):
        raise UserError(
            f"the batch system refused the workers' jobs: {refusals[0]}\nTheir queue, account and "
            "memory are set in dask-jobqueue's configuration, ~/.config/dask/jobqueue.yaml."
        )
    if refusals:
        log.warning("going on without the jobs that were refused: %s", refusals[0])
    # This submits a new job for one that was killed.
    cluster.adapt(minimum=workers, maximum=workers)
