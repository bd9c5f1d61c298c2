"""From a dataset to one model per method."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mvatool.compose.fitting import fit_recipe, hold_out
from mvatool.compose.signs import positive_weights
from mvatool.dataset import Dataset
from mvatool.events import SIGNAL, Array, Events, Task
from mvatool.job.schema import Job
from mvatool.methods.base import Context
from mvatool.model.links import Link
from mvatool.model.model import Member, Model
from mvatool.progress import progress
from mvatool.statistics import weighted_quantiles
from mvatool.version import __version__

LINKS: dict[Task, Link] = {
    "classification": "logistic",
    "multiclass": "softmax",
    "regression": "identity",
    "density": "exp",
}
SIGNAL_QUANTILES = np.linspace(0, 1, 1001)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The training events of one fold, or all of them, with positive weights."""

    events: Events
    context: Context
    closure: Array  # by sample: the sum of these weights over the sum of the signed ones


def training_sets(job: Job, dataset: Dataset, threads: int) -> Iterator[TrainingSet]:
    base = Context(
        job.task,
        dataset.variables,
        len(dataset.classes),
        job.seed,
        threads,
        definitions=job.definitions,
    )
    for fold in range(job.split.folds or 1):
        used = (
            dataset.is_train if dataset.fold is None else dataset.is_train & (dataset.fold != fold)
        )
        events, sample, context = (
            dataset.events.take(used),
            dataset.sample[used],
            base.reseeded(fold),
        )
        weight = positive_weights(events, job.negative_weights, context)
        sums = (np.bincount(sample, w, len(dataset.samples)) for w in (weight, events.weight))
        with np.errstate(invalid="ignore", divide="ignore"):
            closure = np.divide(*sums)
        yield TrainingSet(replace(events, weight=weight).take(weight > 0), context, closure)


def fit_model(job: Job, name: str, dataset: Dataset, sets: list[TrainingSet]) -> Model:
    recipe = job.methods[name]
    variables = recipe.options.inputs(dataset.variables[: dataset.own_variables])
    table = dataset.table_of(variables)
    members = []
    for each in sets:
        with progress(f"training {name}") as report:
            context = replace(each.context, variables=variables, progress=report)
            events = replace(each.events, table=table)
            train, validation = (
                hold_out(events, context) if recipe.method.holds_out else [events.balanced()] * 2
            )
            fit = fit_recipe(recipe, train, validation, context)
        quantiles = None
        if job.task == "classification" and fit.held_out is not None:
            signal = validation.label == SIGNAL
            quantiles = weighted_quantiles(
                fit.held_out[0, signal], validation.weight[signal], SIGNAL_QUANTILES
            )
        members.append(Member(fit.predictor, fit.findings, quantiles))
    scores = dataset.classes if job.task == "multiclass" else [t.name for t in dataset.targets]
    return Model(
        name,
        job.task,
        variables,
        job.definitions,
        tuple(members),
        LINKS[job.task],
        tuple(scores) if len(scores) > 1 else ("",),
        fit.extras,
        job.split.by if job.split.folds else (),
        dataset.parameters,
        {"mvatool": __version__, "method": recipe.as_json(), "seed": job.seed},
    )
