"""The quadratic (H-matrix) discriminant: Prosper's eq. 2.6, with heavier tails where they help."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mvatool.events import Events
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.gaussian import ClassMoments, class_moments
from mvatool.methods.outputs import outputs_for
from mvatool.methods.thinning import is_plenty, thinned
from mvatool.methods.tuning import JUDGING_EVENTS, for_task, judged
from mvatool.model.combinations import Chain
from mvatool.model.elementwise import Elementwise
from mvatool.model.findings import Findings
from mvatool.model.linear import Affine, Gaussians
from mvatool.model.predictor import Predictor

# The first of each makes plain Gaussians. Any other must save this much of the validation events'
# log loss, which on Gaussian classes it does less than one time in a hundred.
TAILS, SHRINKAGES, PRICE = (inf, 10.0, 1.0), (1e-3, 0.1, 0.5, 1.0), 3.0
TUNING_EVENTS = 20_000
# More steps, or less shrinkage in them, would let a class collapse onto a discrete value.
ROBUST_STEPS, ROBUST_SHRINKAGE = 2, 0.1


class QdaOptions(Options):
    """The quadratic, or H-matrix, discriminant: each class is a Gaussian of its own shape, or a
    Student's t if that separates better."""

    tails: Literal["gaussian"] | Annotated[float, Field(ge=0.01, le=1e6)] | None = Field(
        None,
        description="`gaussian`, or the degrees of freedom of Student's t. Default: Gaussian, "
        "unless the validation events clearly prefer heavier tails.",
    )
    shrinkage: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Share of the overall covariance that is mixed into each class's. Default: "
        "0.001, so that a variable may be constant in one class, unless the validation events "
        "clearly prefer more.",
    )


@dataclass(frozen=True, eq=False)
class Shapes:
    """Each class's centre and covariance, and the degrees of freedom of the tails."""

    moments: ClassMoments
    shrinkage: float
    tails: float = inf
    robust: bool = False  # whether events far out in the tails counted less in the moments

    def refitted(self, events: Events, context: Context) -> Shapes:
        plain = replace(self, moments=class_moments(events, context.classes))
        return plain.made_robust(events, context) if self.robust else plain

    def made_robust(self, events: Events, context: Context) -> Shapes:
        """After steps of expectation maximisation, which lead towards the likeliest t."""
        shapes = replace(self, shrinkage=ROBUST_SHRINKAGE)
        for _ in range(ROBUST_STEPS):
            stretch = outputs_for(shapes.stretch(), events, context.threads)
            weight = events.weight / np.take_along_axis(stretch, events.label[None], 0)[0]
            moments = class_moments(replace(events, weight=weight), context.classes)
            shapes = replace(shapes, moments=moments)
        return replace(self, moments=shapes.moments, robust=True)

    @cached_property
    def gaussians(self) -> Gaussians:
        whiten, axes, constants = self.moments.whiten, [], []
        for mean, covariance in zip(self.moments.means, self.moments.covariances, strict=True):
            shrunk = (1 - self.shrinkage) * covariance + self.shrinkage * np.eye(len(mean))
            to_pulls = np.linalg.inv(np.linalg.cholesky(shrunk))
            axes.append(Affine(to_pulls @ whiten.matrix, to_pulls @ (whiten.offset - mean)))
            constants.append(np.log(np.diag(to_pulls)).sum())
        return Gaussians(tuple(axes), np.array(constants))

    def stretch(self) -> Predictor:
        """1 + chi^2 / tails, for each class."""
        axes = self.gaussians.whiten
        scale = Affine(-2 / self.tails * np.eye(len(axes)), np.ones(len(axes)))
        return Chain.of(Gaussians(axes, np.zeros(len(axes))), scale)

    def predictor(self, context: Context) -> Predictor:
        if self.tails == inf:
            return for_task(self.gaussians, context)
        power = -(self.tails + self.moments.means.shape[1]) / 2
        student = Affine(power * np.eye(context.classes), self.gaussians.constant)
        return for_task(Chain.of(self.stretch(), Elementwise("log"), student), context)


def fit(train: Events, validation: Events, options: QdaOptions, context: Context) -> Fit:
    few, judges = thinned(train, TUNING_EVENTS), thinned(validation, JUDGING_EVENTS)
    given = inf if options.tails == "gaussian" else options.tails
    shrinkages = [options.shrinkage] if options.shrinkage else SHRINKAGES

    def loss(shapes: Shapes) -> float:
        departures = (shapes.tails < inf) + (shapes.shrinkage > SHRINKAGES[0])
        return judged(shapes.predictor(context), judges, context) + PRICE * departures

    def best(*forms: Shapes) -> Shapes:
        return min((replace(f, shrinkage=share) for f in forms for share in shrinkages), key=loss)

    moments = class_moments(few, context.classes)
    forms = [Shapes(moments, shrinkages[0], tails) for tails in ([given] if given else TAILS)]
    shapes = best(*forms, *(form.made_robust(few, context) for form in forms if form.tails < inf))
    if few is not train:  # More events need less shrinkage.
        shapes = best(shapes.refitted(train, context))
    held_out = outputs_for(shapes.predictor(context), validation, context.threads)
    if not is_plenty(train):
        shapes = shapes.refitted(train.joined(validation), context)
    tails = shapes.tails if shapes.tails < inf else "gaussian"
    findings = Findings({"tails": tails, "shrinkage": shapes.shrinkage})
    return Fit(shapes.predictor(context), findings, "smooth", held_out=held_out)


METHOD = Method(QdaOptions, fit, ("classification", "multiclass"))
