"""The blocks of a job file that steer the evaluation."""

from typing import Literal

from pydantic import Field

from mvatool.settings import Settings


class Significance(Settings):
    """How the best cut is chosen."""

    metric: Literal["asimov"] = Field("asimov", description="The figure to maximise.")
    background_error: float = Field(0, ge=0, description="Relative error on the background.")


class Binning(Settings):
    """Limits on the bins of `mvatool templates`."""

    min_background: float = Field(3, gt=0, description="Least expected background in a bin.")
    max_mc_error: float = Field(
        0.2, gt=0, description="Largest relative statistical error of a bin's background."
    )
    max_bins: int = Field(20, ge=1, le=200, description="The most bins.")
