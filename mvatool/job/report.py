"""The block of a job file that steers the plots and the page."""

from typing import Literal

from pydantic import Field

from mvatool.settings import Listed, Settings


class Report(Settings):
    """The plots and the page."""

    formats: Listed[Literal["png", "pdf", "svg"]] = Field(("png",), description="Of the plots.")
    style: Literal["ALICE", "ATLAS", "CMS", "LHCb2"] | None = Field(
        None, description="An experiment's plot style, from mplhep."
    )
    label: str = Field("", description="Written above every plot, such as `CMS Simulation`.")
    unblind: bool = Field(False, description="Show data in the signal-rich region too.")
    blind_efficiency: float = Field(
        0.7,
        gt=0,
        le=1,
        description="Data is hidden at the high scores that hold this share of the signal, and "
        "past the quoted cut.",
    )
