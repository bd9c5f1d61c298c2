"""Fisher's linear discriminant."""

import numpy as np

from mvatool.events import Events
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.gaussian import class_moments
from mvatool.model.findings import Findings
from mvatool.model.linear import Affine

# Keeps the coefficients finite where a direction separates the classes perfectly.
RIDGE = 1e-9


class FisherOptions(Options):
    """Fisher's linear discriminant: the best there is for Gaussian classes of equal covariance."""


def fit(train: Events, validation: Events, options: FisherOptions, context: Context) -> Fit:
    moments = class_moments(train, context.classes)
    within = moments.covariances.mean(axis=0) + RIDGE * np.eye(moments.means.shape[1])
    # Prosper's eq. 2.6 with one H-matrix: log p(x|k) = mean_k H (x - mean_k / 2) + a common term.
    slopes = np.linalg.solve(within, moments.means.T).T
    offset = slopes @ moments.whiten.offset - (slopes * moments.means).sum(axis=1) / 2
    matrix = slopes @ moments.whiten.matrix
    if context.task == "classification":
        matrix, offset = matrix[:1] - matrix[1:], offset[:1] - offset[1:]
    importance = np.linalg.norm(matrix, axis=0) * moments.spread
    return Fit(Affine(matrix, offset), Findings(importance=importance), calibration="smooth")


METHOD = Method(FisherOptions, fit, ("classification", "multiclass"), holds_out=False)
