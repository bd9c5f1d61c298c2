"""The sets of events on which a job's models are judged."""

from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property

import numpy as np

from mvatool.dataset import Dataset
from mvatool.evaluation.estimates import Estimate, Truth
from mvatool.evaluation.sculpting import Spectator
from mvatool.events import BACKGROUND, Array, effective_count, uniform_from_key
from mvatool.job.schema import Job
from mvatool.model.forest import Forest
from mvatool.model.model import Model
from mvatool.report.numbers import Json
from mvatool.sorting import distinct

# Added to the job's seed, so that these draws are independent of the split and of each other.
HALVES, SUBSET = 0x4A1F, 0x5B5E
# With fewer distinct keys (`by: run`), their scatter is no measure of an error.
LEAST_KEYS = 30
# A half with weights of both signs is scaled to the sample's yield only if its sum is this sure.
LEAST_EVENTS_TO_SCALE = 5
# What one study of one model may cost beyond scoring the samples, in the units of `work`.
WORK_BUDGET = 1e9


@dataclass(frozen=True, eq=False)
class Side:
    """Some rows of the dataset."""

    rows: Array
    truth: Truth

    def take(self, which: Array) -> Side:
        """The rows where this mask is true."""
        positions = np.flatnonzero(which)
        return Side(self.rows[positions], self.truth.take(positions))


@dataclass(frozen=True, eq=False)
class Assessment:
    """One model's entries in the summary, and what is needed to compare it with the others."""

    entries: Json
    figure: Estimate  # the task's main figure, on the test events
    brier: Estimate | None = None
    signal_rich: Array | None = None  # (rows,) where data must be blinded


@dataclass(frozen=True, eq=False)
class Study:
    job: Job
    dataset: Dataset
    threads: int  # for each task, since several run side by side

    def _side(self, mask: Array, scales: Array) -> Side:
        """These rows, with their weights times a factor for each sample."""
        dataset, rows = self.dataset, self.dataset.events.rows.compress(mask)
        weight = dataset.scaled_weight(rows, scales)
        return Side(rows, Truth(dataset.events.label[rows], weight, len(dataset.classes)))

    def _by_event(self, side: Side) -> Side:
        """The side, knowing which of its rows are of one event."""
        keys = self.dataset.events.key[side.rows]
        if not LEAST_KEYS <= len(distinct(keys)) < len(keys):
            return side
        return Side(side.rows, replace(side.truth, event=np.unique(keys, return_inverse=True)[1]))

    @cached_property
    def test(self) -> Side:
        return self._by_event(self._side(self.dataset.is_test, self.dataset.test_scales))

    @cached_property
    def train(self) -> Side:
        return self._by_event(self._side(self.dataset.is_train, self.dataset.train_scales))

    @cached_property
    def like_train(self) -> Side:
        """The test events of the samples that were trained on."""
        trained = self.dataset.has_role("train")[self.test.rows]
        return self.test if trained.all() else self.test.take(trained)

    @property
    def simulated(self) -> Side:
        events = self.dataset.events
        side = Side(events.rows, Truth(events.label, events.weight, len(self.dataset.classes)))
        return side if events.label.min() >= 0 else side.take(events.label >= 0)

    @cached_property
    def background_yield(self) -> float:
        is_background = [sample.label == BACKGROUND for sample in self.dataset.samples]
        return float(self.dataset.by_sample(self.dataset.events.weight)[is_background].sum())

    @cached_property
    def halves(self) -> tuple[Side, Side]:
        """The test events that choose a cut and those that it is quoted on, at the full yields."""
        dataset = self.dataset
        first = uniform_from_key(dataset.events.key, self.job.seed + HALVES) < 0.5
        choosing, quoted = dataset.is_test & first, dataset.is_test & ~first
        return self._half(choosing), self._half(quoted)

    def _half(self, mask: Array) -> Side:
        scales = 2 * self.dataset.test_scales
        for number, span in enumerate(self.dataset.spans):
            weight = self.dataset.events.weight[span]
            part = weight.compress(mask[span])
            one_sign = part.any() and (weight.min() >= 0 or weight.max() <= 0)
            if one_sign or effective_count(part) >= LEAST_EVENTS_TO_SCALE:
                scales[number] = weight.sum() / part.sum()
        return self._side(mask, scales)

    @cached_property
    def background(self) -> Side:
        return self.test.take(self.test.truth.label == BACKGROUND)

    @cached_property
    def spectators(self) -> dict[str, Spectator]:
        """Those that are numbers, for the background's test events."""
        found = {}
        for each in self.dataset.spectators:
            values = self.dataset.events.spectators[each.expr][self.background.rows]
            if values.dtype.kind in "biuf":
                sentinel = self.job.missing if each.missing is None else each.missing
                values = np.where(values == sentinel, np.nan, values.astype(float))
                found[each.name] = Spectator.of(values, self.background.truth.weight)
        return {name: spectator for name, spectator in found.items() if spectator}

    def subset(self, side: Side, count: int) -> Side:
        """About `count` of the rows, at random, and as many of each class as can be.

        Heavy rows are kept more often, since losing one would change much.
        """
        truth = side.truth
        if (available := np.bincount(truth.label).clip(min=1)).max() <= count / truth.classes:
            return side
        chance = np.abs(truth.weight)
        chance /= (np.bincount(truth.label, chance) / available)[truth.label]
        chance.clip(min=1, out=chance)
        chance *= (count / truth.classes / available)[truth.label]
        kept = uniform_from_key(self.dataset.events.key[side.rows], self.job.seed + SUBSET) < chance
        some = side.take(kept)
        drawn = replace(some.truth, weight=some.truth.weight / chance[kept].clip(max=1))
        if not drawn.usable:
            return side
        return Side(some.rows, replace(drawn, weight=drawn.share * truth.totals[drawn.label]))

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.job.seed)

    def inputs(self, model: Model, rows: Array) -> Array:
        table, variables = self.dataset.events.table, self.dataset.variables
        return np.array([table[variables.index(each)].take(rows) for each in model.variables])

    def predict(self, model: Model, x: Array, rows: Array | None = None) -> Array:
        """Raw outputs for altered inputs of these rows, or by the first fold's model for any."""
        if self.dataset.fold is None:
            return model.raw_from_table(x, None, self.threads)
        fold = np.zeros(x.shape[1], np.int32) if rows is None else self.dataset.fold[rows]
        return model.raw_from_table(x, fold, self.threads)

    def is_imported(self, model: Model) -> bool:
        return model.name in self.dataset.imported


def affordable(model: Model, passes: float, least: int, most: int) -> int:
    """How many events may be scored so many times. No clock is asked: results must repeat."""
    return int(np.clip(WORK_BUDGET / passes / (1 + work(model.members[0].predictor)), least, most))


def work(part: object) -> float:
    """Roughly how many stored numbers a predictor reads to score one event."""
    if isinstance(part, Forest):
        return min(len(part.value) / 5, 200 * len(part.root))
    if is_dataclass(part):
        return sum(work(getattr(part, each.name)) for each in fields(part))
    if isinstance(part, tuple):
        return sum(map(work, part))
    return part.size if isinstance(part, np.ndarray) else 0
