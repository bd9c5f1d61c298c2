"""The k nearest neighbours."""

from pydantic import Field

from mvatool.events import Events
from mvatool.methods.base import Context, Fit, Method
from mvatool.methods.densities.voting import Volume, VotingOptions, fit_votes


class KnnOptions(VotingOptions):
    """The k nearest training events vote, or in regression give their mean target."""

    k: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="Neighbours that vote, with any that are as near as the last. Default: the "
        "best on the validation events.",
    )


def fit(train: Events, validation: Events, options: KnnOptions, context: Context) -> Fit:
    volume = Volume(box=False, adaptive=True, size=options.k, name="k")
    return fit_votes(train, validation, options, context, volume)


METHOD = Method(KnnOptions, fit, ("classification", "multiclass", "regression"))
