"""What knn and pders share: the training events within a volume vote."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from mvatool.events import Events, effective_count
from mvatool.methods.base import Context, Fit
from mvatool.methods.densities.cloud import Cloud
from mvatool.methods.densities.metric import MetricOptions, fit_metric
from mvatool.methods.outputs import outputs_for
from mvatool.methods.thinning import is_plenty, thinned
from mvatool.methods.tuning import JUDGING_EVENTS, descend, for_task, judged
from mvatool.model.combinations import Chain
from mvatool.model.findings import Findings
from mvatool.model.linear import Affine
from mvatool.model.neighbours import Neighbours
from mvatool.model.points import LARGEST_COORDINATE
from mvatool.model.predictor import Predictor

# A rare class needs large volumes, which fewer points describe as well and much faster.
FEWEST_POINTS, POINTS_PER_EVENT, MOST_POINTS = 5000, 100, 50_000
# Just short of 1, so that the events at the very edge of the volume still count.
TAPER = 0.99
# Every class starts with this many average events, so that an empty volume gives D = 1/2. In
# regression they only give an empty volume the overall mean.
PRIOR_EVENTS, REGRESSION_PRIOR_EVENTS = 0.5, 1e-9
FEWEST_AT_THE_START = 10
COUNTS, WIDTHS = 1.5 ** np.arange(25), 1.5 ** np.arange(-10, 11)


class VotingOptions(MetricOptions):
    kernel: Literal["tapered", "flat"] = Field(
        "tapered",
        description="Whether an event's vote falls off towards the edge of the volume, or all "
        "count alike.",
    )
    max_events: int | None = Field(
        None,
        ge=100,
        description="With more training events, neighbouring ones are merged into this many "
        f"points. Default: {MOST_POINTS:,}, fewer if a class is very rare, and no limit if the "
        "volume's size is given.",
    )


@dataclass(frozen=True)
class Volume:
    box: bool
    adaptive: bool
    size: float | None  # events if adaptive, else the full width; None is left to the fit
    name: str  # the option that sets the size


def fit_votes(
    train: Events, validation: Events, options: VotingOptions, context: Context, volume: Volume
) -> Fit:
    metric = fit_metric(options.metric, train, context)
    # What counts is the rarest class: a volume that seldom holds any of it tells nothing.
    classes = (train.weight[train.label == k] for k in range(context.classes))
    balanced = round(min(map(effective_count, classes))) * context.classes
    enough = min(max(POINTS_PER_EVENT * balanced, FEWEST_POINTS), MOST_POINTS)
    most = options.max_events or (None if volume.size else enough)
    # Sums are kept in float32, so targets are stored as offsets from their mean.
    centre = np.average(train.target, axis=1, weights=train.weight)
    regression = context.task == "regression"

    def stored(events: Events) -> tuple[Neighbours, Cloud]:
        centred = replace(events, target=events.target - centre[:, None])
        cloud = Cloud.of(centred, metric, most, context)
        prior = np.zeros(len(cloud.values))
        share = REGRESSION_PRIOR_EVENTS if regression else PRIOR_EVENTS
        prior[: context.classes] = share * events.weight.mean()
        taper = TAPER if options.kernel == "tapered" else 0.0
        fields = metric, cloud.points, cloud.values, cloud.count, prior
        return Neighbours(*fields, regression, 0, 0.0, volume.box, taper), cloud

    def sized(votes: Neighbours, size: float) -> Predictor:
        votes = replace(votes, k=int(size)) if volume.adaptive else replace(votes, radius=size / 2)
        if regression:
            return Chain.of(votes, Affine(np.eye(len(centre)), centre))
        return for_task(votes, context)

    (votes, cloud), size = stored(train), volume.size
    if size is None:
        judges = thinned(validation, JUDGING_EVENTS)
        size, _ = descend(
            lambda size: judged(sized(votes, size), judges, context),
            *_ladder(cloud, balanced, volume),
        )
    held_out = outputs_for(sized(votes, size), validation, context.threads)
    # Whoever gives the size, and sets no limit, expects every event to vote.
    if not (most and is_plenty(train)):
        votes, cloud = stored(train.joined(validation))
    findings = Findings({volume.name: size, "coordinates": len(cloud.points)}, cloud.notes())
    return Fit(sized(votes, size), findings, "smooth", held_out=held_out)


def _ladder(cloud: Cloud, balanced: int, volume: Volume) -> tuple[list[float], int]:
    """The sizes worth trying, and the one that holds about the root of `balanced` events."""
    if not volume.adaptive:
        spread = cloud.points.std(axis=1, dtype=float).max()
        start = 3 * spread * balanced ** (-0.5 / len(cloud.points))
        return np.minimum(start * WIDTHS, LARGEST_COORDINATE).tolist(), len(WIDTHS) // 2
    total = cloud.count.sum()
    sizes = np.unique(np.minimum(COUNTS * cloud.per_cell, total / 2).round().clip(1))
    sizes = sizes[sizes >= min(2 * total // balanced, sizes[-1])]
    start = max(np.sqrt(balanced), FEWEST_AT_THE_START) * total / balanced
    return sizes.astype(int).tolist(), int(np.searchsorted(sizes, start))
