"""The block of a job file that steers the plots and the page."""

from typing import Literal

from pydantic import Field

from mvatool.settings import Listed, Settings


class Report(Settings):
    """The plots and the page."""

    formats: Listed[Literal["png", "pdf", "svg"]] = Field(("png",), description="Of the plots.")
