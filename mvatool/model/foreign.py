"""Predictors that only the models of other tools need."""

from dataclasses import dataclass

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.model.predictor import Predictor, require, require_array
from mvatool.threads import blocks


@dataclass(frozen=True, eq=False)
class Override(Predictor):
    """`value` for the events with a missing one among the first `watched` inputs."""

    predictor: Predictor
    watched: int
    value: float

    def predict(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.where(
                np.isnan(x[: self.watched]).any(axis=0), self.value, self.predictor.predict(x)
            )

    def outputs(self, inputs: int) -> int:
        require(self.watched in range(inputs + 1) and type(self.watched) is int, "bad 'watched'")
        require(isinstance(self.value, float), "bad 'value'")
        return self.predictor.outputs(inputs)


@dataclass(frozen=True, eq=False)
class Refusal(Predictor):
    """Stands for a model that can be described, but not applied as it was loaded."""

    reason: str

    def predict(self, x: Array) -> Array:
        raise UserError(self.reason)

    def outputs(self, inputs: int) -> int:
        return 1


@dataclass(frozen=True, eq=False)
class WeightedMedian(Predictor):
    """TMVA's AdaBoostR2: the mean of the third of the votes around their weighted median."""

    votes: Predictor
    weight: Array  # (votes,) float64

    def predict(self, x: Array) -> Array:
        # There may be thousands of votes for each event.
        pieces = blocks(x.shape[1], 1024) or [slice(0)]
        return np.hstack([self._middle(self.votes.predict(x[:, piece]).T) for piece in pieces])

    def _middle(self, votes: Array) -> Array:
        order, count = np.argsort(votes, axis=1, kind="stable"), len(self.weight)
        within_half = np.cumsum(self.weight[order], axis=1) <= self.weight.sum() / 2
        median = np.argmin(within_half, axis=1)
        taken = np.abs(np.arange(count) - median[:, None]) <= count // 6
        total = np.cumsum(np.take_along_axis(votes, order, axis=1) * taken, axis=1)[:, -1]
        return np.asarray(total / taken.sum(axis=1))[None]

    def outputs(self, inputs: int) -> int:
        require_array(self.weight, np.float64, (self.votes.outputs(inputs),), "weight")
        require(len(self.weight), "there are no votes")
        return 1


@dataclass(frozen=True, eq=False)
class Interpolation(Predictor):
    """Each input's value in its own histogram of equal bins.

    That is the bin's content where `stepwise`, or else is on the line between the nearest two bin
    centres, which goes on beyond the range unless `clipped`.
    """

    low: Array  # (inputs,) float64
    high: Array
    contents: tuple[Array, ...]  # float32
    stepwise: Array  # (inputs,) bool
    clipped: bool

    def predict(self, x: Array) -> Array:
        result = np.empty(x.shape)
        for k, content in enumerate(self.contents):
            bins = len(content)
            with np.errstate(all="ignore"):
                place = bins * (x[k].astype(float) - self.low[k]) / (self.high[k] - self.low[k])
                place = np.clip(place, 0, bins) if self.clipped else place
                if self.stepwise[k] or bins == 1:
                    result[k] = content[np.fmin(np.fmax(place, 0), bins - 1).astype(int)]
                    continue
                below = np.fmin(np.fmax(place - 0.5, 0), bins - 2).astype(int)
                start = content[below].astype(float)
                result[k] = start + (place - 0.5 - below) * (content[below + 1] - start)
        return result

    def outputs(self, inputs: int) -> int:
        require_array(self.low, np.float64, (inputs,), "low")
        require_array(self.high, np.float64, (inputs,), "high")
        require_array(self.stepwise, np.bool_, (inputs,), "stepwise")
        require(len(self.contents) == inputs and np.all(self.high > self.low), "a range is empty")
        for content in self.contents:
            require_array(content, np.float32, (None,), "contents")
            require(len(content) and np.isfinite(content).all(), "a histogram is not finite")
        return inputs


@dataclass(frozen=True, eq=False)
class TmvaLikelihood(Predictor):
    """TMVA's s / (s + b), from each variable's density for signal and then for background."""

    stretched: bool  # TMVA's TransformOutput: the log-odds, divided by 15

    def predict(self, x: Array) -> Array:
        least = 1e3 * np.finfo(float).tiny
        with np.errstate(all="ignore"):
            signal, background = (
                np.maximum(np.maximum(half, least).prod(axis=0, keepdims=True), least)
                for half in np.split(x.astype(float), 2)
            )
            ratio: Array = signal / (signal + background)
            ratio[ratio >= 1] = 1 - 1e-15
            return -np.log(1 / ratio - 1) / 15 if self.stretched else ratio

    def outputs(self, inputs: int) -> int:
        require(inputs and inputs % 2 == 0, "a density has no partner")
        return 1
