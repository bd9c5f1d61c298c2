"""`mvatool train`: read the samples, fit each method, and write the results."""

import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from mvatool.errors import UserError, located, suggest
from mvatool.job.loading import load_job
from mvatool.model import weightfile
from mvatool.threads import available_threads
from mvatool.workflows.fitting import fit_model, training_sets
from mvatool.workflows.reading import read_dataset
from mvatool.workflows.results import Trained, write_results

log = logging.getLogger(__name__)


def train(
    job: str | Path | Mapping[str, Any],
    *,
    methods: Sequence[str] = (),
    output: str | Path | None = None,
    settings: Sequence[str] = (),
    plots: bool = True,
    threads: int | None = None,
) -> dict[str, Any]:
    """Run a job, given as a file or as a mapping, and return what summary.json holds."""
    loaded, threads = load_job(job, settings), available_threads(threads)
    for name in set(methods) - set(loaded.methods):
        raise UserError(f"the job has no method '{name}'. {suggest(name, loaded.methods)}")
    folder = Path(
        output or loaded.folder / (loaded.output or Path("results", loaded.name).absolute())
    )
    dataset = read_dataset(loaded, threads)
    with threadpool_limits(1):
        sets = list(training_sets(loaded, dataset, threads))
        trained = []
        for name in methods or loaded.methods:
            log.info("training %s", name)
            started = time.perf_counter()
            with located(f"method '{name}'"):
                model = fit_model(loaded, name, dataset, sets)
            seconds = time.perf_counter() - started
            path = folder / "weights" / f"{name}{weightfile.SUFFIX}"
            weightfile.save(model, path)
            trained.append(Trained(model, path, seconds))
        closure = sets[0].closure
        return write_results(loaded, dataset, trained, closure, folder, plots, threads)
