"""The events that the methods learn from, with the weights that they learn with."""

from dataclasses import dataclass, replace

import numpy as np

from mvatool.compose.signs import positive_weights
from mvatool.dataset import Dataset
from mvatool.errors import UserError
from mvatool.events import Array, Events
from mvatool.job.schema import Job
from mvatool.methods.base import Context


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The training events of one fold, or all of them, with positive weights."""

    events: Events
    context: Context
    closure: dict[str, float]  # by sample: the sum of positive weights over that of the signed ones


def training_set(job: Job, dataset: Dataset, fold: int, threads: int) -> TrainingSet:
    own = dataset.variables[: dataset.own_variables]
    context = Context(
        job.task,
        dataset.variables,
        len(dataset.classes),
        job.seed,
        threads,
        definitions=job.definitions,
        job_variables=own,
    ).reseeded(fold)
    used = dataset.is_train if dataset.fold is None else dataset.is_train & (dataset.fold != fold)
    events, sample = dataset.events.take(used), dataset.sample[used]
    # The signs depend on the job's variables alone, whichever other methods it has.
    plain = replace(events, table=events.table[: len(own)])
    weight = positive_weights(plain, sample, job.negative_weights, context)
    positive, signed = (np.bincount(sample, w, len(job.samples)) for w in (weight, events.weight))
    closure = {name: positive[k] / signed[k] for k, name in enumerate(job.samples) if signed[k]}

    weight *= np.array([given.train_weight for given in job.samples.values()])[sample]
    if dataset.parameters:
        _, point = np.unique(parameter_values(dataset)[:, used], axis=1, return_inverse=True)
        cell = point * context.classes + events.label
        weight /= np.maximum(np.bincount(cell, weight), 1e-300)[cell]
    # Events too light to show in a float32 sum would only upset the arithmetic.
    heaviest = np.array([weight[events.label == k].max(initial=0) for k in range(context.classes)])
    if not heaviest.all():
        raise UserError("the negative weights leave no training events of some class")
    kept = weight > 1e-20 * heaviest[events.label]
    return TrainingSet(replace(events, weight=weight).take(kept), context, closure)


def parameter_values(dataset: Dataset) -> Array:
    """(parameters, rows)."""
    names = [variable.name for variable in dataset.variables]
    return dataset.events.table[[names.index(name) for name in dataset.parameters]]
