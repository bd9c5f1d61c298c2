"""The blocks of a job file that steer the evaluation."""

from typing import Literal

from pydantic import Field

from mvatool.settings import Settings

Metric = Literal["asimov", "s_over_sqrt_b", "s_over_sqrt_s_plus_b", "punzi", "cost"]


class Significance(Settings):
    """How the best cut is chosen."""

    metric: Metric = Field(
        "asimov", description="What the quoted cut optimises. The others' cuts are listed too."
    )
    background_error: float = Field(
        0, ge=0, description="Relative error on the background, for `asimov`."
    )
    min_events: float = Field(
        10, ge=1, description="Least effective number of simulated background events past a cut."
    )
    punzi_sigmas: float = Field(3, gt=0, description="The significance that `punzi` aims for.")
    signal_cost: float = Field(1, gt=0, description="For `cost`: of losing a signal event.")
    background_cost: float = Field(
        1, gt=0, description="For `cost`: of keeping a background event."
    )
    prior: float | None = Field(
        None, gt=0, description="For `cost`: p(S) / p(B). Default: the ratio of the yields."
    )


class Binning(Settings):
    """Limits on the bins of `mvatool templates`."""

    min_background: float = Field(3, gt=0, description="Least expected background in a bin.")
    max_mc_error: float = Field(
        0.2, gt=0, description="Largest relative statistical error of a bin's background."
    )
    max_bins: int = Field(20, ge=1, le=200, description="The most bins.")
