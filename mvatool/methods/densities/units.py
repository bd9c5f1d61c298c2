"""What kde and mixture need to give a density in the variables' own units."""

from dataclasses import dataclass

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array, Events
from mvatool.methods.base import Context
from mvatool.methods.densities.metric import Metric, fit_metric
from mvatool.methods.gaussian import whitening
from mvatool.methods.thinning import thinned
from mvatool.methods.transforms import decorrelate, location_and_scale, standardise
from mvatool.model.combinations import Chain, Stack
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor
from mvatool.model.transforms import QuantileMap
from mvatool.statistics import mean_and_covariance, weighted_quantiles

# Where the map that shortens tails is tabulated. It is then right to about 0.1%.
U = 30 * np.linspace(-1, 1, 601) * np.abs(np.linspace(-1, 1, 601))
# Bending a variable also bends its correlations, so it must add this to the mean log-likelihood.
LEAST_GAIN = 0.1
# A value that holds this share of the events, and at least this many, is a spike.
SPIKE_SHARE, SPIKE_EVENTS = 0.02, 10
SPIKE_SAMPLE = 50_000


def check_has_density(events: Events, context: Context) -> None:
    covariance = mean_and_covariance(events)[1]
    for variable, variance in zip(context.variables, np.diag(covariance), strict=True):
        if not variance:
            raise UserError(f"'{variable.name}' is constant: it has no density")
    if len(whitening(covariance)) < len(covariance):
        raise UserError("one variable is a linear function of the others, so there is no density")


def linear_metric(kind: Metric, events: Events, context: Context) -> tuple[Predictor, float]:
    """A linear map to coordinates, and the log of its Jacobian. `learned` decorrelates."""
    if kind == "raw":
        return fit_metric(kind, events, context), 0.0
    metric = decorrelate(events) if kind == "learned" else standardise(events)
    return metric, float(np.linalg.slogdet(metric.matrix)[1])


@dataclass(frozen=True, eq=False)
class ShortTails:
    """The map u = asinh((x - centre) / scale) of each variable, and the log of its slope."""

    to_u: QuantileMap
    log_slope: QuantileMap

    @classmethod
    def of(cls, events: Events) -> ShortTails:
        shapes = [_most_gaussian(values.astype(float), events.weight) for values in events.x]
        knots = tuple(centre + scale * np.sinh(U) for centre, scale in shapes)
        log_slopes = tuple(-np.log(scale * np.cosh(U)) for _, scale in shapes)
        return cls(QuantileMap(knots, (U,) * len(knots)), QuantileMap(knots, log_slopes))

    def in_own_units(self, log_density: Predictor) -> Predictor:
        """The log density of x, from that of u."""
        terms = Stack((Chain.of(self.to_u, log_density), self.log_slope))
        return Chain.of(terms, Affine(np.ones((1, 1 + len(self.to_u.knots))), np.zeros(1)))


def _most_gaussian(values: Array, weight: Array) -> tuple[float, float]:
    """The centre and scale with which a Gaussian in u is likeliest, if that is worth a bend."""

    def likelihood(centre: float, scale: float) -> float:
        log_slope = -np.average(np.log(np.hypot(scale, values - centre)), weights=weight)
        spread = location_and_scale(np.arcsinh((values - centre) / scale), weight)[1]
        return float(log_slope - np.log(spread))

    centres = weighted_quantiles(
        values, weight, np.array([0.001, 0.05, 0.25, 0.5, 0.75, 0.95, 0.999])
    )
    straight = centres[3], 100 * np.ptp(values)
    scales = (centres[4] - centres[2]) * 2.0 ** np.arange(-7, 2)
    bent = [(centre, scale) for centre in centres for scale in scales if scale]
    best = max(bent, key=lambda shape: likelihood(*shape), default=straight)
    return best if likelihood(*best) > likelihood(*straight) + LEAST_GAIN else straight


def spike_warnings(events: Events, context: Context) -> tuple[str, ...]:
    if context.task != "density":
        return ()
    events = thinned(events, SPIKE_SAMPLE)
    least = max(SPIKE_SHARE * len(events), SPIKE_EVENTS)
    return tuple(
        f"Many events share one value of '{variable.name}'. The density there is finite only "
        "because it is smoothed, so its height means little."
        for k, variable in enumerate(context.variables)
        if np.unique(events.column(k), return_counts=True)[1].max() >= least
    )
