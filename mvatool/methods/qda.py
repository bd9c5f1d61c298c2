"""The quadratic (H-matrix) discriminant, Prosper's eq. 2.6."""

import numpy as np
from pydantic import Field

from mvatool.events import Events
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.gaussian import class_moments, signal_minus_background
from mvatool.model.combinations import Chain
from mvatool.model.linear import Affine, Gaussians


class QdaOptions(Options):
    """The quadratic, or H-matrix, discriminant: each class is a Gaussian of its own shape."""

    shrinkage: float = Field(
        1e-3,
        gt=0,
        le=1,
        description="Share of the overall covariance that is mixed into each class's, so that a "
        "variable may be constant in one class.",
    )


def fit(train: Events, validation: Events, options: QdaOptions, context: Context) -> Fit:
    moments = class_moments(train, context.classes)
    whiten, constants = [], []
    for mean, covariance in zip(moments.means, moments.covariances, strict=True):
        shrunk = (1 - options.shrinkage) * covariance + options.shrinkage * np.eye(len(mean))
        factor = np.linalg.cholesky(shrunk)
        to_pulls = np.linalg.inv(factor)
        offset = to_pulls @ (moments.whiten.offset - mean)
        whiten.append(Affine(to_pulls @ moments.whiten.matrix, offset))
        constants.append(-np.log(np.diag(factor)).sum())
    densities = Gaussians(tuple(whiten), np.array(constants))
    if context.task == "multiclass":
        return Fit(densities, calibration="smooth")
    return Fit(Chain.of(densities, signal_minus_background()), calibration="smooth")


METHOD = Method(QdaOptions, fit, ("classification", "multiclass"), "flag", holds_out=False)
