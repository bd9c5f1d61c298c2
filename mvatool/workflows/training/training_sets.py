"""The events that the methods learn from, with the weights that they learn with."""

from dataclasses import dataclass, replace

import numpy as np

from mvatool.compose.signs import positive_weights
from mvatool.dataset import Dataset
from mvatool.errors import UserError
from mvatool.events import Array, Events
from mvatool.formula import Variable
from mvatool.job.schema import Job
from mvatool.methods.base import Context
from mvatool.sorting import distinct_columns

LEAST_MEAN_SIGN = 0.25


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The training events of one fold, or all of them, with positive weights.

    All folds' sets are kept, so they hold no copy of the events.
    """

    used: Array  # a mask of the dataset's rows
    weight: Array  # of those
    context: Context
    closure: dict[str, float]  # by sample: the sum of positive weights over that of the signed ones

    def events(self, dataset: Dataset, variables: tuple[Variable, ...]) -> Events:
        table = dataset.table_of(variables)
        return replace(dataset.events.take(self.used), table=table, weight=self.weight)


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
    used = dataset.is_train & (True if dataset.fold is None else dataset.fold != fold)
    events, sample = dataset.events.take(used), dataset.sample[used]
    share = np.array([given.train_weight for given in job.samples.values()])[sample]
    # The signs depend on the job's variables alone, whichever other methods it has.
    signed = replace(events, table=events.table[: len(own)], weight=events.weight * share)
    pools = _pools(dataset, sample, signed.weight)
    pool = pools[sample]
    weight = positive_weights(signed, pool, job.negative_weights, context)
    after, before = (np.bincount(pool, w, len(pools))[pools] for w in (weight, signed.weight))
    closure = {name: after[k] / before[k] for k, name in enumerate(job.samples) if before[k]}
    if dataset.parameters:
        _, point = distinct_columns(dataset.parameter_values[:, used])
        cell = point * context.classes + events.label
        weight /= np.maximum(np.bincount(cell, weight), 1e-300)[cell]
    # Events too light to show in a float32 sum would only upset the arithmetic.
    heaviest = np.array([weight[events.label == k].max(initial=0) for k in range(context.classes)])
    if not heaviest.all():
        raise UserError("the negative weights leave no training events of some class")
    kept = weight > 1e-20 * heaviest[events.label]
    used[events.rows[~kept]] = False
    return TrainingSet(used, weight[kept], context, closure)


def _pools(dataset: Dataset, sample: Array, weight: Array) -> Array:
    """For each sample, the first of those whose signs are learned together with its own.

    Each stands alone, unless one of its class is so negative that it must take from the others.
    """
    label = np.array([each.label for each in dataset.samples])
    net, gross = (np.bincount(sample, w, len(label)) for w in (weight, np.abs(weight)))
    pooled = np.isin(label, label[net < LEAST_MEAN_SIGN * gross])
    return np.where(pooled, (label[:, None] == label).argmax(axis=1), np.arange(len(label)))
