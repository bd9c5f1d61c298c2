"""How a model's raw outputs are presented: as they are, for a prior, or as pass and fail."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from mvatool.errors import UserError, suggest
from mvatool.events import Array
from mvatool.model.links import logistic

if TYPE_CHECKING:
    from mvatool.model.model import Model

Score = Literal["d", "logr"]


@dataclass(frozen=True)
class Scale:
    """The options that change a classifier's score. Other models are left as they are."""

    prior: float | None = None
    score: Score = "d"
    signal_efficiency: float | None = None

    def __post_init__(self) -> None:
        if self.prior is not None and not 0 < self.prior < math.inf:
            raise UserError(f"--prior is p(S)/p(B) and must be above 0, not {self.prior}")
        if self.score not in ("d", "logr"):
            raise UserError(f"no score '{self.score}'. {suggest(self.score, ['d', 'logr'])}")
        if self.signal_efficiency is not None:
            if not 0 < self.signal_efficiency <= 1:
                raise UserError("--signal-efficiency must be a fraction above 0 and at most 1")
            if self._needs_odds:
                raise UserError("--signal-efficiency gives 1 or 0: leave out --prior and --score")

    @property
    def _needs_odds(self) -> bool:
        return self.prior is not None or self.score == "logr"

    def check(self, models: tuple[Model, ...]) -> None:
        """Refuse an option that would be ignored, or would be wrong for one of the classifiers."""
        if self == Scale():
            return
        option = "--prior or --score logr" if self._needs_odds else "--signal-efficiency"
        for model in models:
            regular = any(each.task == "classification" for each in models)
            if model.task == "multiclass" or not regular:
                raise UserError(f"{option} needs two classes, but '{model.name}' is {model.task}")
            if not self._changes(model):
                continue
            if self._needs_odds and (model.link != "logistic" or "tool" in model.provenance):
                raise UserError(
                    f"{option} needs a score for equal priors, but '{model.name}' keeps the scale "
                    "of the tool that made it"
                )
            if not self._needs_odds and any(m.signal_quantiles is None for m in model.members):
                raise UserError(f"{option}: '{model.name}' does not record its signal efficiencies")

    def _changes(self, model: Model) -> bool:
        cuts = self.signal_efficiency is not None and "signal_efficiency" not in model.provenance
        return model.task == "classification" and (self._needs_odds or cuts)

    def endings(self, model: Model) -> tuple[str, ...]:
        """What the rows that `present` gives are called."""
        decides = self._changes(model) and not self._needs_odds
        return model.scores if decides else model.scores + model.extras

    def efficiencies(self, model: Model) -> list[float]:
        """The signal efficiency that each member really has; steps in the score can shift it."""
        return [reached for _, reached in self._cuts(model)]

    def _cuts(self, model: Model) -> list[tuple[float, float]]:
        if self.signal_efficiency is None or not self._changes(model):
            return []
        quantiles = (member.signal_quantiles for member in model.members)
        return [working_point(q, self.signal_efficiency) for q in quantiles if q is not None]

    def present(self, model: Model, raws: list[Array], fold: Array | None) -> Array:
        """The outputs from the events' own folds, or the mean of one raw table for each member."""
        if cuts := [cut for cut, _ in self._cuts(model)]:
            cut = np.mean(cuts) if fold is None else np.take(cuts, fold)
            passes: Array = _mean([raw[:1].astype(float) for raw in raws]) >= cut
            return passes.astype(float)
        outputs = _mean([model.linked(raw) for raw in raws])
        if model.extras == ("component",):  # A mean of cluster numbers would name another cluster.
            outputs[-1] = raws[0][-1]
        if not self._changes(model):
            return outputs
        log_ratio = _log_odds_of_mean([raw[0].astype(float) for raw in raws])
        log_odds = log_ratio + math.log(self.prior or 1)
        outputs[0] = log_odds if self.score == "logr" else logistic(log_odds)
        if "std" in model.extras:
            # To first order, a spread scales with the slope of the map.
            slope = 1 if self.score == "logr" else _logistic_slope(log_odds)
            outputs[1 + model.extras.index("std")] *= slope / _logistic_slope(log_ratio)
        return outputs


def working_point(quantiles: Array, efficiency: float) -> tuple[float, float]:
    """The cut whose signal efficiency is nearest to the one wanted, and that efficiency.

    Events with one score pass or fail together, so the cuts tried lie between distinct scores.
    """
    values, first = np.unique(quantiles.astype(float), return_index=True)
    cuts = np.append(-np.inf, (values[:-1] + values[1:]) / 2)
    reached = 1 - np.maximum(first - 0.5, 0) / max(1, len(quantiles) - 1)
    nearest = np.argmin(np.abs(reached - efficiency))
    return float(cuts[nearest]), float(reached[nearest])


def _mean(tables: list[Array]) -> Array:
    # Python's sum adds table by table; NumPy's order would depend on the number of events.
    return tables[0] if len(tables) == 1 else sum(tables[1:], tables[0]) / len(tables)


def _log_odds_of_mean(log_odds: list[Array]) -> Array:
    if len(log_odds) == 1:
        return log_odds[0]
    signal, background = (_mean([logistic(sign * each) for each in log_odds]) for sign in (1, -1))
    ratio: Array = np.log(signal / background)
    return ratio


def _logistic_slope(log_odds: Array) -> Array:
    slope: Array = logistic(log_odds) * logistic(-log_odds)
    return slope
