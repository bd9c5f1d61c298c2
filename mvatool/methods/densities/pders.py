"""Probability density estimation by range search."""

from typing import Literal

from pydantic import Field, model_validator

from mvatool.events import Events
from mvatool.methods.base import Context, Fit, Method
from mvatool.methods.densities.voting import Volume, VotingOptions, fit_votes
from mvatool.model.points import LARGEST_COORDINATE
from mvatool.settings import BadKeyError


class PdersOptions(VotingOptions):
    """Range search: the training events in a box around the event vote."""

    volume: Literal["adaptive", "fixed"] = Field(
        "adaptive", description="Whether the box grows to hold `events`, or has one `width`."
    )
    events: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="Training events in an adaptive box. Default: the best on the validation "
        "events.",
    )
    width: float | None = Field(
        None,
        gt=0,
        le=LARGEST_COORDINATE,
        description="Length of a fixed box's sides, in the metric's units. Default: the best on "
        "the validation events.",
    )

    @model_validator(mode="after")
    def _size_suits_the_volume(self) -> PdersOptions:
        if self.width and self.volume == "adaptive":
            raise BadKeyError("a width needs `volume: fixed`", "width")
        if self.events and self.volume == "fixed":
            raise BadKeyError("a fixed volume is set by its `width`", "events")
        return self


def fit(train: Events, validation: Events, options: PdersOptions, context: Context) -> Fit:
    adaptive = options.volume == "adaptive"
    name = "events" if adaptive else "width"
    volume = Volume(box=True, adaptive=adaptive, size=options.events or options.width, name=name)
    return fit_votes(train, validation, options, context, volume)


METHOD = Method(PdersOptions, fit, ("classification", "multiclass", "regression"))
