"""The single neuron."""

import numpy as np
from pydantic import Field

from mvatool.events import Events
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.gaussian import class_moments
from mvatool.methods.networks.descent import Plan, minimise
from mvatool.methods.networks.goals import Classes
from mvatool.methods.networks.objective import Architecture
from mvatool.methods.outputs import outputs_for
from mvatool.model.findings import Findings
from mvatool.model.linear import Affine

MOST_ITERATIONS = 500


class LogisticOptions(Options):
    """Logistic regression, the single neuron: the log-odds are linear in the variables."""

    weight_decay: float = Field(
        0.1,
        ge=0,
        description="Alpha in the penalty alpha/2 * (variance of the log-odds) on the summed loss, "
        "which keeps the fit finite where the classes do not overlap.",
    )


def fit(train: Events, validation: Events, options: LogisticOptions, context: Context) -> Fit:
    # On whitened variables the fit converges in a few steps, whatever their units.
    moments, goal = class_moments(train, context.classes), Classes(context)
    x = outputs_for(moments.whiten, train, context.threads, np.float32)
    architecture = Architecture((len(x), goal.outputs))
    plan = Plan("lbfgs", MOST_ITERATIONS, weight_decay=options.weight_decay)
    best = minimise(goal.objective(architecture, train, x), [], plan, context).best
    (weights,), (biases,) = architecture.weights(best), architecture.biases(best)
    matrix = weights @ moments.whiten.matrix
    importance = np.linalg.norm(matrix, axis=0) * moments.spread
    neuron = Affine(matrix, weights @ moments.whiten.offset + biases)
    return Fit(neuron, Findings(importance=importance))


METHOD = Method(LogisticOptions, fit, ("classification", "multiclass"), holds_out=False)
