"""Parzen's kernel density estimate."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mvatool.events import Array, Events, effective_count
from mvatool.methods.base import Context, Fit, Method
from mvatool.methods.cloud import Cloud
from mvatool.methods.metric import MetricOptions, fit_metric
from mvatool.methods.tuning import JUDGING_EVENTS, descend, for_task, loss_of, thinned
from mvatool.methods.units import density_metric, spike_warnings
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


def fit(train: Events, validation: Events, options: KdeOptions, context: Context) -> Fit:
    if context.task == "density":
        metric, log_jacobian = density_metric(options.metric, train, context)
    else:
        metric, log_jacobian = fit_metric(options.metric, train, context), 0.0
    judges = thinned(validation, JUDGING_EVENTS, context)

    def loss(estimate: Parzen, factor: float) -> float:
        return loss_of(_widened(estimate, factor).predict(judges.x), judges, context)

    cloud = Cloud.of(train, metric, options.max_events, context)
    plain = _estimate(cloud, metric, log_jacobian, _bandwidth(cloud, train, options))
    optimised = options.bandwidth == "optimised"
    undecided = options.adaptive is None and optimised and context.task == "density"
    trials = []
    for adaptive in (False, True) if undecided else (bool(options.adaptive),):
        estimate = _adapted(plain, context) if adaptive else plain
        ladder = FACTORS if optimised else [1.0]
        factor, least = descend(lambda f, e=estimate: loss(e, f), ladder, RULE)
        trials.append((least, adaptive, factor, _widened(estimate, factor)))
    _, adaptive, factor, estimate = min(trials)
    held_out = predict_in_blocks(for_task(estimate, context), validation.x, context.threads)

    events = train.joined(validation)
    cloud = Cloud.of(events, metric, options.max_events, context)
    bandwidth = _bandwidth(cloud, events, options)
    estimate = _estimate(cloud, metric, log_jacobian, bandwidth)
    estimate = _widened(_adapted(estimate, context) if adaptive else estimate, factor)
    numbers = {"bandwidth": bandwidth * factor, "adaptive": adaptive}
    findings = Findings(numbers, cloud.notes(), spike_warnings(events, context))
    return Fit(for_task(estimate, context), findings, "smooth", held_out=held_out)


def _bandwidth(cloud: Cloud, events: Events, options: KdeOptions) -> float:
    """The given one, or else Coadou's sigma (4 / ((d + 2) N))^(1 / (d + 4))."""
    if not isinstance(options.bandwidth, str):
        return options.bandwidth
    variance = np.diag(np.atleast_2d(np.cov(cloud.points, aweights=cloud.values.sum(0), ddof=0)))
    dimensions, per_class = len(variance), effective_count(events.weight) / len(cloud.values)
    return float(
        np.sqrt(variance.mean()) * (4 / ((dimensions + 2) * per_class)) ** (1 / (dimensions + 4))
    )


def _estimate(cloud: Cloud, metric: Predictor, log_jacobian: float, bandwidth: float) -> Parzen:
    shares = (cloud.values / cloud.values.sum(axis=1, keepdims=True, dtype=float)).astype("f4")
    offset = log_jacobian - len(cloud.points) * np.log(2 * np.pi) / 2
    estimate = Parzen(metric, cloud.points, shares, cloud.count, np.ones(len(cloud.count)), offset)
    return _widened(estimate, bandwidth)


def _widened(estimate: Parzen, factor: float | Array) -> Parzen:
    return replace(estimate, width=np.clip(estimate.width * factor, NARROWEST, WIDEST))


def _adapted(estimate: Parzen, context: Context) -> Parzen:
    """Abramson's widths, which go as the inverse square root of a first estimate of the density."""
    weight = estimate.values.sum(axis=0)
    pilot = replace(estimate, metric=Chain(()), values=weight[None])
    log_density = predict_in_blocks(pilot, estimate.points, context.threads)[0]
    limit = 2 * np.log(MOST_ADAPTATION)
    relative = np.clip(log_density - np.median(log_density), -limit, limit)
    return _widened(estimate, np.exp((np.average(relative, weights=weight) - relative) / 2))


METHOD = Method(KdeOptions, fit, ("classification", "multiclass", "density"), "flag")
