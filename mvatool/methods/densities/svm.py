"""The support vector machine."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np
from pydantic import Field

from mvatool.events import Array, Events
from mvatool.methods.base import Context, Fit, Method
from mvatool.methods.densities.dual import Solution, solve_dual
from mvatool.methods.densities.metric import MetricOptions, fit_metric
from mvatool.methods.outputs import outputs_for
from mvatool.methods.thinning import thinned, thinning_notes
from mvatool.methods.tuning import JUDGING_EVENTS, descend, judged
from mvatool.model.combinations import Chain
from mvatool.model.findings import Findings
from mvatool.model.kernel_sum import HIGHEST_DEGREE, KernelSum
from mvatool.model.linear import Affine
from mvatool.model.points import coordinates
from mvatool.model.predictor import Predictor
from mvatool.statistics import mean_and_covariance

COSTS, FIRST_COST = 4.0 ** np.arange(-5, 5), 5
# Each higher cost slows the solver, and must save this much of the validation events' loss.
PRICE_OF_A_STEP = 1.0
# As multiples of the events' root-mean-square distance from their mean.
WIDTHS, FIRST_WIDTH = 1.6 ** np.arange(-8, 5), 8
TUNING_EVENTS = 2500
TUNING_TOLERANCE = 0.05


class SvmOptions(MetricOptions):
    """A support vector machine: the widest soft margin between the classes, in a kernel's space."""

    kernel: Literal["gaussian", "polynomial", "linear"] = Field(
        "gaussian",
        description="exp(-|x - y|² / 2 width²), (1 + x·y / width²)^degree, or x·y / width².",
    )
    C: float | None = Field(
        None,
        ge=1e-9,
        le=1e9,
        description="Cost per effective event for each unit that it lies within the margin. "
        "Default: the best on the validation events.",
    )
    width: float | None = Field(
        None,
        ge=1e-9,
        le=1e9,
        description="The kernel's length scale, in the metric's units. Default: the best on the "
        "validation events, or for the linear kernel, the events' spread.",
    )
    degree: int = Field(3, ge=2, le=HIGHEST_DEGREE, description="Of the polynomial kernel.")
    tolerance: float = Field(
        0.01,
        ge=1e-5,
        le=0.5,
        description="How far from optimal the solver may stop, in units of the margin.",
    )
    max_events: int = Field(
        30_000,
        ge=100,
        le=500_000,
        description="With more training events, the machine is fitted to a sample of this many, "
        "drawn by weight. The time grows as its square.",
    )


@dataclass(frozen=True)
class Machine:
    """Settings, with which it solves for signal, or for each class against the rest."""

    metric: Predictor
    degree: int  # 0 for the Gaussian kernel
    cost: float
    width: float
    tolerance: float

    def fit(
        self, events: Events, context: Context, earlier: tuple[Solution, ...] = ()
    ) -> tuple[Predictor, tuple[Solution, ...]]:
        """`earlier` are solutions for the first of these events, to start from."""
        dimensions = self.metric.outputs(len(events.table))
        factor = 1 / self.width / (1 if self.degree else np.sqrt(2))
        metric = Chain.of(self.metric, Affine(np.eye(dimensions) * factor, np.zeros(dimensions)))
        points = coordinates(metric, events.x)
        rows, solutions = np.array(points.T, order="C"), []
        for label in range(context.classes if context.task == "multiclass" else 1):
            y, start = np.where(events.label == label, 1.0, -1.0), np.zeros(len(events))
            if earlier:
                start[: len(earlier[label].beta)] = earlier[label].beta
            problem = rows, y, self.cost * events.weight, self.degree
            solutions.append(solve_dual(*problem, self.tolerance, start, context.threads))
        return self._predictor(metric, points, solutions), tuple(solutions)

    def _predictor(self, metric: Predictor, points: Array, solutions: list[Solution]) -> Predictor:
        beta = np.array([solution.beta for solution in solutions])
        offset = np.array([solution.offset for solution in solutions])
        if self.degree == 1:
            return Chain.of(metric, Affine(beta @ points.T, offset))
        support = beta.any(axis=0)
        values = beta.compress(support, axis=1).astype(np.float32)
        return KernelSum(metric, points.compress(support, axis=1), values, offset, self.degree)


def fit(train: Events, validation: Events, options: SvmOptions, context: Context) -> Fit:
    machine = _tuned(train, validation, options, context)
    used = thinned(train, options.max_events)
    predictor, solutions = machine.fit(used, context)
    held_out = outputs_for(predictor, validation, context.threads)
    if len(train) + len(validation) <= options.max_events:
        predictor, solutions = machine.fit(train.joined(validation), context, solutions)

    support = int(np.any([solution.beta for solution in solutions], axis=0).sum())
    numbers = {"C": machine.cost, "width": machine.width, "support_vectors": support}
    warning = "The solver stopped short of its tolerance. A smaller `C` converges sooner."
    warnings = () if all(solution.converged for solution in solutions) else (warning,)
    findings = Findings(numbers, thinning_notes(used, train), warnings)
    return Fit(predictor, findings, "smooth", held_out=held_out)


def _tuned(train: Events, validation: Events, options: SvmOptions, context: Context) -> Machine:
    """C and the width, each in turn, from quick fits to a few of the events."""
    metric = fit_metric(options.metric, train, context)
    few, judges = thinned(train, TUNING_EVENTS), thinned(validation, JUDGING_EVENTS)
    spread = np.sqrt(np.trace(mean_and_covariance(few.with_x(coordinates(metric, few.x)))[1])) or 1
    degree = {"gaussian": 0, "linear": 1, "polynomial": options.degree}[options.kernel]
    costs = [options.C] if options.C else COSTS.tolist()
    widths = (spread * WIDTHS).tolist() if degree != 1 else [float(spread)]
    widths = [options.width] if options.width else widths

    @cache
    def loss_of_machine(machine: Machine) -> float:
        return judged(machine.fit(few, context)[0], judges, context)

    def loss(cost: float, width: float) -> float:
        machine = Machine(metric, degree, cost, width, TUNING_TOLERANCE)
        return loss_of_machine(machine) + PRICE_OF_A_STEP * int(sum(COSTS[FIRST_COST:] < cost))

    cost, width = costs[min(FIRST_COST, len(costs) - 1)], widths[min(FIRST_WIDTH, len(widths) - 1)]
    for _ in range(2 if len(costs) * len(widths) > 1 else 0):
        width = descend(partial(loss, cost), widths, widths.index(width), 1)[0]
        cost = descend(partial(loss, width=width), costs, costs.index(cost), 1)[0]
    return Machine(metric, degree, cost, width, options.tolerance)


METHOD = Method(SvmOptions, fit, ("classification", "multiclass"))
