"""Parzen's kernel density estimate."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mvatool.events import Array, Events, effective_count
from mvatool.methods.base import Context, Fit, Method
from mvatool.methods.densities.cloud import Cloud
from mvatool.methods.densities.metric import MetricOptions, fit_metric
from mvatool.methods.densities.units import (
    ShortTails,
    check_has_density,
    linear_metric,
    spike_warnings,
)
from mvatool.methods.outputs import both_transformed, outputs_for
from mvatool.methods.thinning import is_plenty, thinned
from mvatool.methods.transforms import location_and_scale
from mvatool.methods.tuning import JUDGING_EVENTS, descend, for_task, judged
from mvatool.model.combinations import Chain
from mvatool.model.findings import Findings
from mvatool.model.kernel_sum import NARROWEST, WIDEST, Parzen
from mvatool.model.predictor import Predictor, predict_in_blocks

# Bandwidths that are tried, as multiples of the rule's.
FACTORS, RULE = 1.25 ** np.arange(-30, 13), 30
# An adaptive bandwidth stays within this factor of the typical one.
MOST_ADAPTATION = 30.0


class KdeOptions(MetricOptions):
    """Kernel density estimation: a Gaussian on every training event, summed for each class."""

    bandwidth: Literal["optimised", "rule"] | Annotated[float, Field(ge=NARROWEST, le=WIDEST)] = (
        Field(
            "optimised",
            description="The kernels' standard deviation in the metric's units: the best on the "
            "validation events, the one that would be best for a Gaussian density, or a number.",
        )
    )
    adaptive: bool | None = Field(
        None,
        description="Widen the kernels where events are sparse. Default: in `task: density` with "
        "an optimised bandwidth, if the validation events prefer it.",
    )
    max_events: int = Field(
        20_000,
        ge=100,
        description="With more training events, neighbouring ones are merged into this many "
        "kernels.",
    )


@dataclass(frozen=True, eq=False)
class Kernels:
    """Where the kernels are, and how wide before the bandwidth is optimised."""

    cloud: Cloud
    metric: Predictor
    log_jacobian: float
    bandwidth: float
    relative: Array | float = 1.0  # each kernel's own factor

    def estimate(self, factor: float = 1.0) -> Parzen:
        """Each class's normalised log density."""
        cloud = self.cloud
        shares = cloud.values / cloud.values.sum(axis=1, keepdims=True, dtype=float)
        width = np.hypot(factor * self.bandwidth * self.relative, cloud.spread)
        offset = self.log_jacobian - len(cloud.points) * np.log(2 * np.pi) / 2
        stored = self.metric, cloud.points, shares.astype(np.float32), cloud.count
        return Parzen(*stored, np.clip(width, NARROWEST, WIDEST), offset)

    def adapted(self, threads: int) -> Kernels:
        """Abramson's widths, which go as the inverse square root of a first estimate."""
        weight = self.cloud.values.sum(axis=0)
        pilot = replace(self.estimate(), metric=Chain(()), values=weight[None])
        log_density = predict_in_blocks(pilot, self.cloud.points, threads)[0]
        limit = np.log(MOST_ADAPTATION)
        logs = np.clip((np.median(log_density) - log_density) / 2, -limit, limit)
        return replace(self, relative=np.exp(logs - np.average(logs, weights=weight)))


def fit(train: Events, validation: Events, options: KdeOptions, context: Context) -> Fit:
    if context.task != "density":
        metric = fit_metric(options.metric, train, context)
        return _fit_kernels(train, validation, (metric, 0.0), options, context)
    check_has_density(train, context)
    if options.metric != "learned":
        linear = linear_metric(options.metric, train, context)
        return _fit_kernels(train, validation, linear, options, context)
    tails = ShortTails.of(thinned(train, JUDGING_EVENTS))
    learned, judging = both_transformed(tails.to_u, train, validation, context.threads)
    in_u = _fit_kernels(
        learned, judging, linear_metric("learned", learned, context), options, context
    )
    held_out = in_u.held_out + outputs_for(tails.log_slope, validation, context.threads).sum(axis=0)
    return replace(in_u, predictor=tails.in_own_units(in_u.predictor), held_out=held_out)


def _fit_kernels(
    train: Events,
    validation: Events,
    coordinates: tuple[Predictor, float],
    options: KdeOptions,
    context: Context,
) -> Fit:
    metric, log_jacobian = coordinates

    def kernels_on(events: Events) -> Kernels:
        cloud, given = Cloud.of(events, metric, options.max_events, context), options.bandwidth
        bandwidth = _gaussian_rule(cloud, events) if isinstance(given, str) else given
        return Kernels(cloud, metric, log_jacobian, bandwidth)

    kernels = kernels_on(train)
    adaptive, factor, estimate = _tuned(kernels, validation, options, context)
    held_out = outputs_for(for_task(estimate, context), validation, context.threads)
    events = train.joined(validation)
    if not is_plenty(train):
        kernels = kernels_on(events)
        estimate = (kernels.adapted(context.threads) if adaptive else kernels).estimate(factor)
    numbers = {"bandwidth": kernels.bandwidth * factor, "adaptive": adaptive}
    findings = Findings(numbers, kernels.cloud.notes(), spike_warnings(events, context))
    return Fit(for_task(estimate, context), findings, "smooth", held_out=held_out)


def _tuned(
    kernels: Kernels, validation: Events, options: KdeOptions, context: Context
) -> tuple[bool, float, Parzen]:
    """Whether to adapt, the factor on the bandwidth, and the estimate with those."""
    judges, optimised = thinned(validation, JUDGING_EVENTS), options.bandwidth == "optimised"

    def trial(adaptive: bool) -> tuple[float, bool, float, Parzen]:
        own = kernels.adapted(context.threads) if adaptive else kernels
        factor, loss = descend(
            lambda factor: judged(for_task(own.estimate(factor), context), judges, context),
            FACTORS.tolist() if optimised else [1.0],
            RULE,
        )
        return loss, adaptive, factor, own.estimate(factor)

    undecided = options.adaptive is None and optimised and context.task == "density"
    return min(map(trial, (False, True) if undecided else [bool(options.adaptive)]))[1:]


def _gaussian_rule(cloud: Cloud, events: Events) -> float:
    """Coadou's h = sigma (4 / ((d + 2) N))^(1 / (d + 4)), with N the effective events per class."""
    weight = cloud.values.sum(axis=0, dtype=float)
    variance = np.mean(
        [location_and_scale(row.astype(float), weight)[1] ** 2 for row in cloud.points]
    )
    d, per_class = len(cloud.points), effective_count(events.weight) / len(cloud.values)
    return float(np.sqrt(variance) * (4 / ((d + 2) * per_class)) ** (1 / (d + 4)))


METHOD = Method(KdeOptions, fit, ("classification", "multiclass", "density"))
