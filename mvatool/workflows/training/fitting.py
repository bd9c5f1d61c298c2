"""From a dataset to one model per method. Each fold and scan point is a task of its own."""

import itertools
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mvatool.compose.fitting import fit_events, one_blas_thread, share_threads
from mvatool.compose.recipe import Recipe
from mvatool.compose.scan import Trial, best_of, try_point
from mvatool.dataset import Dataset
from mvatool.errors import UserError, located
from mvatool.events import Events, Task
from mvatool.formula import Variable
from mvatool.job.schema import Job
from mvatool.methods.base import Context, Fit
from mvatool.model.links import Link
from mvatool.model.model import Member, Model
from mvatool.model.predictor import predict_in_blocks
from mvatool.progress import progress
from mvatool.workflows.cluster import Cluster
from mvatool.workflows.training.training_sets import TrainingSet, training_set

log = logging.getLogger(__name__)

LINKS: dict[Task, Link] = {
    "classification": "logistic",
    "multiclass": "softmax",
    "regression": "identity",
    "density": "exp",
}


@dataclass(frozen=True)
class Order:
    """A method that is to be trained."""

    name: str
    recipe: Recipe
    variables: tuple[Variable, ...]
    provenance: dict[str, Any]


@dataclass(frozen=True)
class _Task:
    order: Order
    fold: int
    candidate: Recipe


def fit_models(
    job: Job, dataset: Dataset, orders: list[Order], cluster: Cluster
) -> Iterator[tuple[Model, float]]:
    """Each method's model and training time, as soon as it is finished."""
    if not orders:
        return
    folds = range(job.split.folds or 1)
    sets = [training_set(job, dataset, fold, cluster.threads) for fold in folds]
    closure = {name: np.mean([s.closure.get(name, 1) for s in sets]) for name in sets[0].closure}
    work = dataset, sets
    for alone in (False, True):
        batch = [order for order in orders if order.recipe.method.fills_threads == alone]
        tasks = [
            _Task(o, fold, each) for o in batch for fold in folds for each in o.recipe.candidates
        ]
        if cluster.remote or alone:
            results = cluster.map(partial(_run, context=sets[0].context), tasks, [work])
        else:
            results = share_threads(
                partial(_run, work), tasks, len(sets[0].weight), sets[0].context
            )
        for order in batch:
            points = len(order.recipe.candidates)
            by_fold = [list(itertools.islice(results, points)) for _ in folds]
            fits = [_chosen(order.recipe, [outcome for outcome, _ in each]) for each in by_fold]
            model = _model(job, dataset, order, fits, {"closure": closure})
            yield model, sum(seconds for each in by_fold for _, seconds in each)


def _run(
    work: tuple[Dataset, list[TrainingSet]], task: _Task, context: Context
) -> tuple[Fit | Trial, float]:
    """`context` gives the threads."""
    (dataset, sets), order, started = work, task.order, time.perf_counter()
    label = order.name + (f", fold {task.fold}" if len(sets) > 1 else "")
    if task.candidate == order.recipe.candidates[0]:
        log.info("training %s", label)
    events = sets[task.fold].events(dataset, order.variables)
    with located(f"method '{order.name}'"), progress(label) as report, one_blas_thread():
        context = replace(
            sets[task.fold].context,
            variables=order.variables,
            threads=context.threads,
            progress=report,
        )
        outcome = (try_point if order.recipe.scan else fit_events)(task.candidate, events, context)
        _refuse_constant(outcome, events)
    return outcome, time.perf_counter() - started


def _refuse_constant(outcome: Fit | Trial, events: Events) -> None:
    # A scan may well try a constant, as a baseline.
    if isinstance(outcome, Trial) or np.any(np.diff(np.asarray(outcome.held_out))):
        return
    if not np.any(np.diff(predict_in_blocks(outcome.predictor, events.x, 1))):
        raise UserError("it gives every event the same score: these events teach it nothing")


def _chosen(recipe: Recipe, outcomes: list[Any]) -> Fit:
    fit: Fit = best_of(recipe, outcomes) if recipe.scan else outcomes[0]
    return fit


def _model(
    job: Job, dataset: Dataset, order: Order, fits: list[Fit], more: dict[str, Any]
) -> Model:
    names = dataset.classes if job.task == "multiclass" else [t.name for t in dataset.targets]
    scores, extras = tuple(names) if len(names) > 1 else ("",), fits[0].extras
    if len(scores) > 1:
        extras = tuple(f"{score}_{extra}" for extra in extras for score in scores)
    return Model(
        order.name,
        job.task,
        order.variables,
        job.definitions,
        tuple(Member(fit.predictor, fit.findings, fit.signal_quantiles) for fit in fits),
        LINKS[job.task],
        scores,
        extras,
        job.split.by if job.split.folds else (),
        dataset.parameters,
        order.provenance | more,
    )
