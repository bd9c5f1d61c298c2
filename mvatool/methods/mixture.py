"""Mixtures of Gaussians: a density for each class, or a density and clusters for one sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from pydantic import Field

from mvatool.events import Array, Events
from mvatool.methods.base import Context, Fit, Method
from mvatool.methods.em import Components, improve, seeded
from mvatool.methods.metric import MetricOptions, fit_metric
from mvatool.methods.tuning import descend, for_task, loss_of, sampling_notes, thinned
from mvatool.methods.units import density_metric, spike_warnings
from mvatool.model.combinations import Chain, Stack
from mvatool.model.findings import Findings
from mvatool.model.mixture import Mixture
from mvatool.model.predictor import Predictor, predict_in_blocks
from mvatool.threads import map_threads

COUNTS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 19, 24, 30)
CHOOSING_EVENTS = 20_000
# Relative to the mean variance. A classifier's is high enough to smooth over discrete variables.
DENSITY_FLOOR, CLASSIFIER_FLOOR = 1e-6, 0.01
# EM stops once a step adds less than this to the mean log-likelihood.
CHOOSING_GAIN, FINAL_GAIN = 3e-4, 1e-5


class MixtureOptions(MetricOptions):
    """A sum of Gaussians for each class. In `task: density` it also gives each event's cluster."""

    components: int | None = Field(
        None, ge=1, le=200, description="Gaussians per class. Default: chosen automatically."
    )
    min_variance: float | None = Field(
        None,
        ge=1e-12,
        le=1,
        description="Share of the mean variance that is added to each Gaussian's, so that none "
        "collapses. Default: 0.01, and 1e-6 in `task: density`.",
    )
    max_events: int = Field(
        100_000,
        ge=100,
        description="With more training events, the fit uses a sample of this many, drawn by "
        "weight.",
    )


@dataclass(frozen=True, eq=False)
class Space:
    """The coordinates in which the Gaussians live."""

    metric: Predictor
    log_jacobian: float
    context: Context

    def by_class(self, events: Events, most: int) -> list[tuple[Array, Array]]:
        """Each class's coordinates and weights."""
        events = thinned(events, most, self.context)
        classes = (events.take(events.label == k) for k in range(self.context.classes))
        return [(self.metric.predict(own.x).astype(float), own.weight) for own in classes]

    def predictor(self, mixtures: list[Components]) -> Predictor:
        total = Mixture(with_component=self.context.task == "density")
        members = tuple(Chain((each.predictor(self.log_jacobian), total)) for each in mixtures)
        return for_task(Chain.of(self.metric, Stack(members)), self.context)


def fit(train: Events, validation: Events, options: MixtureOptions, context: Context) -> Fit:
    density = context.task == "density"
    if density:
        # Decorrelating would only draw the clusters together for k-means.
        space = Space(*density_metric("standardised", train, context), context)
    else:
        space = Space(fit_metric(options.metric, train, context), 0.0, context)
    few = space.by_class(train, min(CHOOSING_EVENTS, options.max_events))
    variance = np.hstack([z for z, _ in few]).var(axis=1).mean()
    floor = (options.min_variance or (DENSITY_FLOOR if density else CLASSIFIER_FLOOR)) * variance
    counts = [options.components] if options.components else COUNTS
    mixtures = _best_of(counts, few, floor, validation, space)
    held_out = predict_in_blocks(space.predictor(mixtures), validation.x, context.threads)

    events = train.joined(validation)
    classes = zip(mixtures, space.by_class(events, options.max_events), strict=True)
    mixtures = map_threads(
        lambda each: improve(each[0], *each[1], floor, FINAL_GAIN if density else CHOOSING_GAIN),
        classes,
        context.threads,
    )
    numbers: dict[str, Any] = {"components": max(len(each.share) for each in mixtures)}
    if density:
        numbers["shares"] = mixtures[0].share.tolist()
    notes = sampling_notes(events, options.max_events)
    findings = Findings(numbers, notes, spike_warnings(events, context))
    return Fit(space.predictor(mixtures), findings, "smooth", ("component",) * density, held_out)


def _best_of(
    counts: Sequence[int],
    classes: list[tuple[Array, Array]],
    floor: float,
    validation: Events,
    space: Space,
) -> list[Components]:
    """Each class's mixture, with the number of components that suits the validation events."""
    context = space.context
    judges = thinned(validation, CHOOSING_EVENTS, context)

    @cache
    def mixtures(count: int) -> list[Components]:
        def one(own: tuple[Array, Array]) -> Components:
            start = seeded(*own, count, floor, context.reseeded(count).rng())
            return improve(start, *own, floor, CHOOSING_GAIN)

        return map_threads(one, classes, context.threads)

    # Schwarz's penalty keeps a cluster from being split for a gain that is only chance.
    z, weight = classes[0]
    parameters = (len(z) + 1) * (len(z) + 2) / 2
    penalty = parameters * np.log(weight.sum()) / (2 * weight.sum()) * (context.task == "density")

    def loss(count: int) -> float:
        raw = space.predictor(mixtures(count)).predict(judges.x)
        return loss_of(raw, judges, context) + float(penalty * count)

    return mixtures(descend(loss, counts, 0, patience=3 if penalty else 2)[0])


METHOD = Method(MixtureOptions, fit, ("classification", "multiclass", "density"), "flag")
