"""Bring variables of any shape into the range where a network learns best."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mvatool.errors import UserError
from mvatool.events import Array, Events
from mvatool.methods.base import Options
from mvatool.methods.outputs import outputs_for
from mvatool.methods.thinning import thinned
from mvatool.methods.transforms import (
    QUANTILE_SAMPLE,
    cumulative_knots,
    location_and_scale,
    normal_quantile,
)
from mvatool.model.combinations import Stack
from mvatool.model.predictor import Predictor
from mvatool.model.transforms import QuantileMap
from mvatool.settings import BadKeyError
from mvatool.threads import map_threads

KNOTS = 48
# The normal quantile opens up peaks but bends straight lines, so the variable itself has a share.
QUANTILE_SHARE = 0.7
# Beyond the training range the map rises by 1 for each factor of 4 in distance, a few times over.
FURTHER = np.arange(1, 5)


Units = Annotated[int, Field(ge=1, le=4096)]


class NetworkOptions(Options):
    """What `mlp` and `bnn` have in common."""

    prepare: Literal["auto", "none"] = Field(
        "auto",
        description="Map each variable to a bell shape of unit width, whatever its tails and "
        "spikes, or leave that to `transform`.",
    )
    loss: str | None = None
    quantile: float = Field(0.5, gt=0, lt=1, description="Which one, for `loss: quantile`.")

    @model_validator(mode="after")
    def _quantile_has_its_loss(self) -> Self:
        if self.quantile != 0.5 and self.loss != "quantile":
            raise BadKeyError("this needs `loss: quantile`", "quantile")
        return self


def prepare(
    train: Events, validation: Events, options: NetworkOptions, threads: int, twice: bool = False
) -> tuple[tuple[Predictor, ...], Array, Array]:
    """The steps before the network, and its float32 inputs for both sets of events.

    With `twice`, the network gets both forms of each variable instead of their blend.
    """
    if not any(np.ptp(train.column(k)) for k in range(len(train.table))):
        raise UserError("every variable is constant")
    if options.prepare == "none":
        return (), train.x, validation.x
    some = thinned(train, QUANTILE_SAMPLE)
    maps = tuple(_map(some, share, threads) for share in ((0, 1) if twice else (QUANTILE_SHARE,)))
    step = Stack(maps) if twice else maps[0]
    x, held_x = (outputs_for(step, part, threads, np.float32) for part in (train, validation))
    return (step,), x, held_x


def _map(events: Events, share: float, threads: int) -> QuantileMap:
    curves = map_threads(lambda x: _curve(x.astype(float), events.weight, share), events.x, threads)
    return QuantileMap(*map(tuple, zip(*curves, strict=True)))


def _curve(values: Array, weight: Array, share: float) -> tuple[Array, Array]:
    """A blend, of mean 0 and variance 1, of the normal quantile and the variable itself."""
    knots, below = cumulative_knots(values, weight, KNOTS)
    if len(knots) == 1:
        return knots, np.zeros(1)
    low, middle, high = np.interp([0.1, 0.5, 0.9], below, knots)
    width = (high - low) / 2.56
    tails_pulled_in = 3 * np.arcsinh((knots - middle) / (3 * width))
    mapped = share * normal_quantile(below) + (1 - share) * tails_pulled_in
    mean, spread = location_and_scale(np.interp(values, knots, mapped), weight)
    mapped = (mapped - mean) / spread
    distance = max(width, 1e-6 * np.abs(knots).max()) * (4.0**FURTHER - 1) / 2
    return (
        np.concatenate([knots[0] - distance[::-1], knots, knots[-1] + distance]),
        np.concatenate([mapped[0] - FURTHER[::-1], mapped, mapped[-1] + FURTHER]),
    )
