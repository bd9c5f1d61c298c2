"""Before training: refuse a dataset that cannot work, and warn of one that looks wrong."""

import hashlib
from collections.abc import Iterator

import numpy as np

from mvatool.dataset import Dataset
from mvatool.errors import UserError
from mvatool.events import Array, effective_count, scramble
from mvatool.job.globs import weight_factors
from mvatool.job.schema import Job

MOSTLY_MISSING = 0.9
# A sample's heavy events dominate if it has fewer effective events than this, and matters if it
# has this share of its class's squared weights.
FEW_EFFECTIVE_EVENTS, LARGE_SHARE = 30, 0.25


def refuse_unusable(job: Job, dataset: Dataset) -> None:
    events = dataset.events
    for label, name in enumerate(dataset.classes):
        own, called = events.label == label, f"{name} event".strip()
        if not own.any():
            flows = "; ".join(
                f"'{sample.name}' has "
                + ", then ".join(f"{s.rows:,} ({s.cut})" for s in sample.cut_flow)
                for sample in dataset.samples
                if sample.label == label
            )
            raise UserError(f"no {called} is selected: {flows}")
        for side, rows in (("training", dataset.is_train), ("test", dataset.is_test)):
            weight = events.weight[own & rows]
            if not len(weight):
                raise UserError(f"`split` leaves no {called} in the {side} sample")
            if not weight.sum() > 0:
                raise UserError(
                    f"the weights of the {called}s in the {side} sample sum to {weight.sum():g}, "
                    "but must have a positive sum"
                )
        if job.split.folds:
            _refuse_lopsided(events.key[own & dataset.is_train], job, called)
    if isinstance(job.split.test, str):
        _refuse_straddling(job, dataset)


def _refuse_straddling(job: Job, dataset: Dataset) -> None:
    key, samples = dataset.events.key, list(job.samples.values())
    if not job.split.by and dataset.file is not None:
        # Separate productions reuse event numbers, so these count only within one file and tree.
        _, tree = np.unique([sample.tree or "" for sample in samples], return_inverse=True)
        place = dataset.file.astype(int) * len(samples) + tree[dataset.sample]
        key = scramble(key) + place.astype(np.uint64)
    trains = np.array([sample.role == "train" for sample in samples])[dataset.sample]
    if count := len(np.intersect1d(key[dataset.is_train], key[dataset.is_test & trains])):
        raise UserError(
            f"`split.test` puts rows of one event on both sides, {count:,} times. Split on the "
            "event number, as in `test: event % 2 == 1`; or, if rows with one number are different "
            "events, say what identifies one with `split.by` (`Entry$` if each row is one)."
        )


def _refuse_lopsided(key: Array, job: Job, called: str) -> None:
    folds = job.split.folds or 1
    counts = np.bincount((np.unique(key) % np.uint64(folds)).astype(int), minlength=folds)
    expected = counts.mean()
    if not counts.all() or np.abs(counts - expected).max() > max(expected / 3, 5 * expected**0.5):
        raise UserError(
            f"the folds are lopsided: they hold {', '.join(map(str, counts))} {called}s. "
            f"Is '{job.split.by[-1]}' spread evenly modulo {folds}? A list is hashed, which evens "
            f"it out: `by: [{job.split.by[-1]}, 0]`."
        )


def suspicious(job: Job, dataset: Dataset) -> tuple[str, ...]:
    return (*_odd_keys(job, dataset), *_odd_variables(dataset), *_odd_samples(dataset))


def _odd_keys(job: Job, dataset: Dataset) -> Iterator[str]:
    simulated = [sample for sample in job.samples.values() if sample.role != "data"]
    if job.weight and all(sample.weight for sample in simulated):
        yield "The job's `weight` has no effect: every sample has its own."
    if job.lumi and not any(sample.xsec for sample in simulated):
        yield "`lumi` has no effect: no sample has an `xsec`."
    if job.split.folds and any("Entry$" in each for each in job.split.by):
        yield "The folds follow Entry$: a skimmed or merged copy of a file would get wrong folds."
    weights = weight_factors(vars(job))
    for variable in dataset.variables:
        if variable.expr in weights:
            yield f"'{variable.name}' is part of the weight, which gives the class away."


def _odd_variables(dataset: Dataset) -> Iterator[str]:
    events, simulated = dataset.events, dataset.events.label >= 0
    by_class = [np.flatnonzero(events.label == label) for label in range(len(dataset.classes))]
    seen: dict[bytes, str] = {}
    for variable, row in zip(
        dataset.variables[: dataset.own_variables], events.table, strict=False
    ):
        name, values = variable.name, row if simulated.all() else row[simulated]
        missing = np.count_nonzero(np.isnan(values)) / len(values)
        twin = seen.setdefault(hashlib.sha256(values.data).digest(), name)
        if missing > MOSTLY_MISSING:
            yield f"'{name}' is missing in {missing:.1%} of the events."
        elif not missing and values.min() == values.max():
            yield f"'{name}' is constant: it is always {values[0]:g}."
        elif twin != name:
            yield f"'{name}' is a duplicate of '{twin}'."
        if len(by_class) > 1 and separates([row[rows] for rows in by_class]):
            yield f"'{name}' separates the classes perfectly by itself. Does it hold the answer?"


def _odd_samples(dataset: Dataset) -> Iterator[str]:
    events = dataset.events
    for number, sample in enumerate(dataset.samples):
        weight = events.weight[dataset.sample == number]
        effective = effective_count(weight)
        variance = np.square(events.weight[events.label == sample.label]).sum()
        if not len(weight):
            yield f"No event of the sample '{sample.name}' is selected."
        elif (
            effective < FEW_EFFECTIVE_EVENTS
            and np.square(weight).sum() > LARGE_SHARE * variance
            and 3 * effective < np.count_nonzero(events.label == sample.label)
        ):
            yield (
                f"A few heavy events dominate: the sample '{sample.name}' has {effective:.1f} "
                "effective events, and sets the error of its class. It needs a tighter cut or "
                "more simulation; `role: evaluate` at least keeps it out of the training."
            )


def separates(classes: list[Array]) -> bool:
    """Whether some class's values, missing ones included, overlap no other class's."""
    ranges = [(np.fmin.reduce(v), np.fmax.reduce(v), np.isnan(v).any()) for v in classes]
    overlaps = [
        [(low <= other[1] and other[0] <= high) or (gaps and other[2]) for other in ranges]
        for low, high, gaps in ranges
    ]
    return min(map(sum, overlaps)) == 1
