"""What kde and mixture need to give a density in the variables' own units."""

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Events
from mvatool.methods.base import Context
from mvatool.methods.gaussian import whitening
from mvatool.methods.metric import Metric
from mvatool.methods.transforms import standardise
from mvatool.model.linear import Affine
from mvatool.statistics import mean_and_covariance

# A value that holds this share of the events, and at least this many, is a spike.
SPIKE_SHARE, SPIKE_EVENTS = 0.02, 10


def density_metric(kind: Metric, events: Events, context: Context) -> tuple[Affine, float]:
    """A linear map to coordinates, and the log of its Jacobian. `learned` also decorrelates."""
    mean, covariance = mean_and_covariance(events)
    for variable, variance in zip(context.variables, np.diag(covariance), strict=True):
        if not variance:
            raise UserError(f"'{variable.name}' is constant: it has no density")
    basis = whitening(covariance)
    if len(basis) < len(mean):
        raise UserError("one variable is a linear function of the others, so there is no density")
    metric = {
        "learned": Affine(basis, -basis @ mean),
        "standardised": standardise(events),
        "raw": Affine(np.eye(len(mean)), -mean),
    }[kind]
    return metric, float(np.linalg.slogdet(metric.matrix)[1])


def spike_warnings(events: Events, context: Context) -> tuple[str, ...]:
    if context.task != "density":
        return ()
    least = max(SPIKE_SHARE * len(events), SPIKE_EVENTS)
    return tuple(
        f"Many events share one value of '{variable.name}'. The density there is finite only "
        "because it is smoothed, so its height means little."
        for k, variable in enumerate(context.variables)
        if np.unique(events.column(k), return_counts=True)[1].max() >= least
    )
