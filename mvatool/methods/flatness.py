"""Keep one class's efficiency, at every cut, uniform in one or two spectators.

The penalty is strength * sum_c W_c * integral (F_c(s) - F(s))^2 ds, where F is the class's
cumulative distribution of the log-odds s, and F_c that of the weight W_c in cell c. It is added to
the weighted sum of the events' losses (Rogozhnikov et al., arXiv:1410.4140, on overlapping cells).
"""

from typing import Literal

import numpy as np
from pydantic import Field

from mvatool.errors import UserError
from mvatool.events import BACKGROUND, SIGNAL, Array, Events, Task
from mvatool.kernels.flatness import gather_cells, spread_scores
from mvatool.methods.base import Options
from mvatool.methods.transforms import mid_ranks
from mvatool.methods.trees.losses import LogisticLoss
from mvatool.settings import Expression, Listed, Settings

LEVELS = 128
# Scores further out than this count as being here, which keeps the levels close together.
FURTHEST_LOG_ODDS = 12.0


class Flat(Settings):
    """Keep one class's efficiency uniform in one or two quantities, such as a mass."""

    spectators: Listed[Expression] = Field(
        alias="in", min_length=1, max_length=2, description="One or two expressions."
    )
    flat_class: Literal["signal", "background"] = Field(
        "background", alias="class", description="The class whose efficiency is to be uniform."
    )
    strength: float = Field(
        4, ge=0, le=1000, description="Weight of the penalty. More is flatter and separates less."
    )
    bins: int | None = Field(
        None,
        ge=2,
        le=100,
        description="Equally filled, overlapping cells along each expression. Default: about 200 "
        "effective events in a cell, and at most 20 cells along one expression or 10 along two.",
    )

    def check_task(self, task: Task) -> None:
        if task != "classification":
            raise UserError(f"`flat` is for classification into two classes, not for {task}")


class FlatOptions(Options):
    """The base of the options of a method that can be flat."""

    flat: Flat | None = Field(
        None, description="Keep one class's efficiency uniform in one or two spectators."
    )

    def spectators(self) -> tuple[str, ...]:
        return self.flat.spectators if self.flat else ()

    def check_task(self, task: Task) -> None:
        if self.flat:
            self.flat.check_task(task)


class Flatness:
    """The penalty for fixed events, as a function of their log-odds.

    Events of the other class, and those without the spectators, do not take part.
    """

    def __init__(self, flat: Flat, events: Events) -> None:
        label = SIGNAL if flat.flat_class == "signal" else BACKGROUND
        values = np.array([_numbers(events, name) for name in flat.spectators])
        self.strength = flat.strength
        self.rows = np.flatnonzero((events.label == label) & np.isfinite(values).all(axis=0))
        weight, dimensions = events.weight[self.rows], len(values)
        automatic = np.clip((weight.sum() / 200) ** (1 / dimensions), 3, 20 / dimensions)
        bins = flat.bins or int(automatic)
        self._cells = bins**dimensions
        corner, share = np.zeros((1, len(weight)), int), weight[None]
        for along in values[:, self.rows]:
            lower, upper = np.divmod(mid_ranks(along, weight) * (bins - 1 - 1e-9), 1)
            corner = np.vstack([corner * bins + lower, corner * bins + lower + 1])
            share = np.vstack([share * (1 - upper), share * upper])
        self._corner = np.ascontiguousarray(corner.T, np.uint16)
        self._share = np.ascontiguousarray(share.T, np.float32)

    def penalty(self, log_odds: Array) -> float:
        """In the units of the weighted sum of the events' losses."""
        _, spacing, weight, excess = self._compare(log_odds)
        return float(self.strength * spacing * (weight * excess**2).sum())

    def gradient(self, log_odds: Array) -> Array:
        """The penalty's derivative by the log-odds of each event in `rows`, weights included."""
        position, _, _, excess = self._compare(log_odds)
        sums = np.empty(len(position), np.float32)
        gather_cells(position, self._corner, self._share, -2 * self.strength * excess, sums)
        return sums

    def _compare(self, log_odds: Array) -> tuple[Array, float, Array, Array]:
        """The events' positions among the levels, the levels' spacing, W_c, and F_c - F."""
        score = np.nan_to_num(log_odds.take(self.rows).astype(np.float32, copy=False), copy=False)
        score = score.clip(-FURTHEST_LOG_ODDS, FURTHEST_LOG_ODDS)
        lowest = score.min(initial=0)
        spacing = float(score.max(initial=0) - lowest + 1e-6) / (LEVELS - 2)
        position, histograms = (score - lowest) / spacing, np.zeros((self._cells, LEVELS))
        spread_scores(position, self._corner, self._share, histograms)
        below = histograms.cumsum(axis=1)
        weight = below[:, -1:] + 1e-300
        return position, spacing, weight, below / weight - below.sum(axis=0) / weight.sum()


def check_spectators(flat: Flat, events: Events) -> None:
    """Refuse spectators that the penalty could do nothing with."""
    rows = Flatness(flat, events).rows
    for name in flat.spectators:
        if len(np.unique(_numbers(events, name)[rows])) < 2:
            raise UserError(
                f"flat: '{name}' is constant or missing in the {flat.flat_class} training events"
            )


def _numbers(events: Events, name: str) -> Array:
    if events.spectators[name].dtype.kind not in "biuf":
        raise UserError(f"flat: '{name}' is not a number")
    return events.spectators[name].astype(float)


class FlatLoss(LogisticLoss):
    """For boosting: the logistic loss plus the penalty."""

    def __init__(self, events: Events, fitted: int, flat: Flat, learning_rate: float) -> None:
        super().__init__(events)
        self.fitted = fitted
        parts = events.take(slice(fitted)), events.take(slice(fitted, None))
        self.training, self.validation = (Flatness(flat, part) for part in parts)
        self.pull, self.stiffness = np.zeros((2, fitted), np.float32)
        self.damping = 2 * flat.strength * learning_rate * self.weight[self.training.rows]

    def prepare(self, score: Array) -> None:
        rows = self.training.rows
        self.pull[rows] = self.training.gradient(score[0])
        # For a cell that moves as one, the penalty's curvature is 2 * strength * dF/ds. The
        # learning rate's share of it keeps the cells from overshooting, and slows nothing else.
        peak_density = 0.4 / max(float(score[0].take(rows).std()), 0.1)
        self.stiffness[rows] = self.damping * peak_density

    def gradients(self, score: Array, gradient: Array, hessian: Array, rows: slice) -> None:
        super().gradients(score, gradient, hessian, rows)
        gradient[0, rows] += self.pull[rows]
        hessian[0, rows] += self.stiffness[rows]

    def mean(self, score: Array, rows: slice) -> float:
        held = rows.start >= self.fitted
        part = slice(self.fitted, None) if held else slice(self.fitted)
        penalty = (self.validation if held else self.training).penalty(score[0, part])
        return super().mean(score, rows) + penalty / float(self.weight[part].sum())
