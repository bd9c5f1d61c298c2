"""Before training: refuse a dataset that cannot work, and warn of one that looks wrong."""

import hashlib
from collections.abc import Iterator
from functools import partial

import numpy as np

from mvatool.dataset import Dataset
from mvatool.errors import UserError
from mvatool.events import Array, effective_count, scramble
from mvatool.job.globs import weight_factors
from mvatool.job.schema import Job
from mvatool.sorting import distinct
from mvatool.threads import map_threads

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
        _refuse_weightless(dataset, label, called)
        if job.split.folds:
            _refuse_lopsided(events.key[own & dataset.is_train], job, called)
    if isinstance(job.split.test, str):
        _refuse_straddling(job, dataset)


def _refuse_weightless(dataset: Dataset, label: int, called: str) -> None:
    """Every comparison needs a positive weight of this class, as given and at the full yields."""
    own = np.array([sample.label == label for sample in dataset.samples])
    trains = own & [sample.role == "train" for sample in dataset.samples]
    for side, mask, scales, samples in (
        ("training", dataset.is_train, dataset.train_scales, trains),
        ("test", dataset.is_test, dataset.test_scales, trains),
        ("test", dataset.is_test, dataset.test_scales, own),
    ):
        if not dataset.by_sample(mask)[samples].any():
            raise UserError(f"`split` leaves no {called} in the {side} sample")
        sums = dataset.by_sample(dataset.events.weight * mask)
        if not (total := min(sums[samples].sum(), (sums * scales)[samples].sum())) > 0:
            raise UserError(
                f"the weights of the {called}s in the {side} sample sum to {total:g}, "
                "but must have a positive sum"
            )


def _refuse_straddling(job: Job, dataset: Dataset) -> None:
    key, samples = dataset.events.key, list(job.samples.values())
    if not job.split.by and dataset.file is not None:
        # Separate productions reuse event numbers, so these count only within one file and tree.
        _, tree = np.unique([sample.tree or "" for sample in samples], return_inverse=True)
        place = dataset.file.astype(int) * len(samples) + tree[dataset.sample]
        key = scramble(key) + place.astype(np.uint64)
    trains = dataset.has_role("train")
    sides = distinct(key[dataset.is_train]), distinct(key[dataset.is_test & trains])
    if count := sum(map(len, sides)) - len(distinct(np.append(*sides))):
        raise UserError(
            f"`split.test` puts rows of one event on both sides, {count:,} times. Split on the "
            "event number, as in `test: event % 2 == 1`; or, if rows with one number are different "
            "events, say what identifies one with `split.by` (`Entry$` if each row is one)."
        )


def _refuse_lopsided(key: Array, job: Job, called: str) -> None:
    folds = job.split.folds or 1
    counts = np.bincount((distinct(key) % np.uint64(folds)).astype(int), minlength=folds)
    expected = counts.mean()
    if not counts.all() or np.abs(counts - expected).max() > max(expected / 3, 5 * expected**0.5):
        raise UserError(
            f"the folds are lopsided: they hold {', '.join(map(str, counts))} {called}s. "
            f"Is '{job.split.by[-1]}' spread evenly modulo {folds}? A list is hashed, which evens "
            f"it out: `by: [{job.split.by[-1]}, 0]`."
        )


def suspicious(job: Job, dataset: Dataset, threads: int) -> tuple[str, ...]:
    return (*_odd_keys(job, dataset), *_odd_variables(dataset, threads), *_odd_samples(dataset))


def _odd_keys(job: Job, dataset: Dataset) -> Iterator[str]:
    simulated = [sample for sample in job.samples.values() if sample.role != "data"]
    if job.weight and all(sample.weight for sample in simulated):
        yield "The job's `weight` has no effect: every sample has its own."
    if job.lumi and not any(sample.xsec for sample in simulated):
        yield "`lumi` has no effect: no sample has an `xsec`."
    if job.parameters and dataset.points is None:
        yield (
            "A cut or weight depends on a parameter, so each point has its own background. The "
            "yields here are means over the points; `mvatool templates` gives each one's."
        )
    weights = weight_factors(vars(job))
    for variable in dataset.variables:
        if variable.expr.strip("`") in weights:
            yield f"'{variable.name}' is part of the weight, which gives the class away."


def _odd_variables(dataset: Dataset, threads: int) -> Iterator[str]:
    table, seen = dataset.events.table[: dataset.own_variables], dict[bytes, str]()
    surveys = map_threads(partial(_survey, dataset), table, threads)
    for variable, (extremes, missing, digest) in zip(dataset.variables, surveys, strict=False):
        name, values = variable.name, np.concatenate(extremes)
        twin = seen.setdefault(digest, name)
        if missing > MOSTLY_MISSING:
            yield f"'{name}' is missing in {missing:.1%} of the events."
        elif values.min() == values.max():
            yield f"'{name}' is constant: it is always {values[0]:g}."
        elif twin != name:
            yield f"'{name}' is a duplicate of '{twin}'."
        if len(extremes) > 1 and separates(extremes):
            yield f"'{name}' separates the classes perfectly by itself. Does it hold the answer?"


def _survey(dataset: Dataset, row: Array) -> tuple[list[Array], float, bytes]:
    """A variable's extremes in each class (and NaN if it has any), missing share and hash."""
    extremes: list[list[float]] = [[] for _ in dataset.classes]
    missing, count, digest = 0, 0, hashlib.sha256()
    for sample, span in zip(dataset.samples, dataset.spans, strict=True):
        if sample.role != "data" and len(values := row[span]):
            gaps = int(np.count_nonzero(np.isnan(values)))
            extremes[sample.label] += [np.fmin.reduce(values), np.fmax.reduce(values)]
            extremes[sample.label] += [np.nan] if gaps else []
            missing, count = missing + gaps, count + len(values)
            digest.update(values.data)
    return list(map(np.array, extremes)), missing / count, digest.digest()


def _odd_samples(dataset: Dataset) -> Iterator[str]:
    label, variance = np.array([each.label for each in dataset.samples]), dataset.squared_weights
    count = dataset.counts
    for number, sample in enumerate(dataset.samples):
        effective = effective_count(dataset.events.weight[dataset.spans[number]])
        if not count[number]:
            yield f"No event of the sample '{sample.name}' is selected."
        elif (
            effective < FEW_EFFECTIVE_EVENTS
            and variance[number] > LARGE_SHARE * variance[label == sample.label].sum()
            and 3 * effective < count[label == sample.label].sum()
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
