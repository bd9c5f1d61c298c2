"""Mixtures of Gaussians: a density for each class, or a density and clusters for one sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from pydantic import Field

from mvatool.events import Array, Events
from mvatool.methods.base import Context, Fit, Method
from mvatool.methods.densities.em import Components, improve, seeded
from mvatool.methods.densities.metric import Metric, MetricOptions, fit_metric
from mvatool.methods.densities.units import check_has_density, linear_metric, spike_warnings
from mvatool.methods.outputs import outputs_for
from mvatool.methods.thinning import thinned, thinning_notes
from mvatool.methods.tuning import descend, for_task, judged
from mvatool.model.combinations import Chain, Stack
from mvatool.model.findings import Findings
from mvatool.model.mixture import Mixture
from mvatool.model.predictor import Predictor
from mvatool.threads import map_threads

CHOOSING_EVENTS = 20_000

Sample = tuple[Array, Array]  # one class's coordinates and weights


@dataclass(frozen=True)
class Search:
    counts: Sequence[int]  # the numbers of components to try
    patience: int
    floor: float  # added to every variance, as a share of a typical one
    penalty: float  # on the mean validation loss, for each component
    gain: float  # EM stops once a step adds less than this to the mean log-likelihood
    final_gain: float

    @classmethod
    def for_clusters(cls, events: float, coordinates: int) -> Search:
        """Schwarz's penalty keeps a cluster from being split for a gain that is only chance."""
        penalty = (coordinates + 1) * (coordinates + 2) / 2 * np.log(events) / (2 * events)
        return cls((*range(1, 11), 12, 15, 19, 24, 30), 3, 1e-6, penalty, 3e-4, 1e-5)

    @classmethod
    def for_classes(cls, events: float) -> Search:
        """The floor is high, so that discrete variables and sharp edges do not drive the fit."""
        return cls((1, 2, 3, 5, 8, 13, 21, 34), 2, min(0.3, 4 / events**0.5), 0.0, 2e-3, 1e-3)


class MixtureOptions(MetricOptions):
    """A sum of Gaussians for each class. In `task: density` it also gives each event's cluster."""

    components: int | None = Field(
        None, ge=1, le=200, description="Gaussians per class. Default: chosen automatically."
    )
    min_variance: float | None = Field(
        None,
        ge=1e-12,
        le=1,
        description="Share of a typical variance that is added to each Gaussian's, so that none "
        "collapses. Default: 4 / sqrt(effective events) up to 0.3, and 1e-6 in `task: density`.",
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

    def by_class(self, events: Events) -> list[Sample]:
        classes = (events.take(events.label == k) for k in range(self.context.classes))
        return [(outputs_for(self.metric, own, 1), own.weight) for own in classes]

    def predictor(self, mixtures: list[Components]) -> Predictor:
        total = Mixture(with_component=self.context.task == "density")
        members = tuple(Chain((each.predictor(self.log_jacobian), total)) for each in mixtures)
        return for_task(Chain.of(self.metric, Stack(members)), self.context)


def fit(train: Events, validation: Events, options: MixtureOptions, context: Context) -> Fit:
    density = context.task == "density"
    if density:
        check_has_density(train, context)
        # Bending would spoil Gaussian clusters, and decorrelating draws them together for k-means.
        kind: Metric = "standardised" if options.metric == "learned" else options.metric
        space = Space(*linear_metric(kind, train, context), context)
    else:
        space = Space(fit_metric(options.metric, train, context), 0.0, context)
    few = space.by_class(thinned(train, min(CHOOSING_EVENTS, options.max_events)))
    search = _search(few, options, density)
    mixtures = _best_of(search, few, validation, space)
    held_out = outputs_for(space.predictor(mixtures), validation, context.threads)

    events = train.joined(validation)
    used = thinned(events, options.max_events)
    classes = zip(mixtures, space.by_class(used), strict=True)
    mixtures = map_threads(
        lambda each: improve(each[0], *each[1], search.floor, search.final_gain),
        classes,
        context.threads,
    )
    numbers: dict[str, Any] = {"components": max(len(each.share) for each in mixtures)}
    if density:
        numbers["shares"] = mixtures[0].share.tolist()
    findings = Findings(numbers, thinning_notes(used, events), spike_warnings(events, context))
    return Fit(space.predictor(mixtures), findings, "smooth", ("component",) * density, held_out)


def _search(classes: list[Sample], options: MixtureOptions, density: bool) -> Search:
    """The task's search, with what the options fix, and its floor in the coordinates' units."""
    z, weight = (np.hstack(each) for each in zip(*classes, strict=True))
    events = weight.sum()
    search = Search.for_clusters(events, len(z)) if density else Search.for_classes(events)
    # Weighted by itself, so that many nearly useless coordinates do not lower it.
    variance = z.var(axis=1)
    typical = variance @ variance / (variance.sum() or 1) or 1
    return replace(
        search,
        counts=[options.components] if options.components else search.counts,
        floor=(options.min_variance or search.floor) * typical,
    )


def _best_of(
    search: Search, classes: list[Sample], validation: Events, space: Space
) -> list[Components]:
    """Each class's mixture, with the number of components that suits the validation events."""
    context = space.context
    judges = thinned(validation, CHOOSING_EVENTS)

    @cache
    def mixtures(count: int) -> list[Components]:
        def one(own: Sample) -> Components:
            start = seeded(*own, count, search.floor, context.reseeded(count).rng())
            return improve(start, *own, search.floor, search.gain)

        return map_threads(one, classes, context.threads)

    def loss(count: int) -> float:
        penalty = search.penalty * count * float(judges.weight.sum())
        return judged(space.predictor(mixtures(count)), judges, context) + penalty

    return mixtures(descend(loss, search.counts, 0, search.patience)[0])


METHOD = Method(MixtureOptions, fit, ("classification", "multiclass", "density"))
