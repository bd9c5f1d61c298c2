"""Where to cut on a classifier, or on each point of a parameterised one."""

import numpy as np

from mvatool.evaluation.cut import choose_cuts
from mvatool.evaluation.roc import Roc
from mvatool.evaluation.settings import Metric
from mvatool.events import SIGNAL, Array
from mvatool.model.model import Model
from mvatool.report.numbers import Json
from mvatool.workflows.summary.study import Side, Study


def describe_cut(study: Study, model: Model, score: Array, *halves: Side) -> Json | None:
    """None where there are too few test events to choose and quote one."""
    if not all(half.truth.usable for half in halves):
        return None
    settings, quoted = study.job.significance, halves[1]
    first, second = (Roc.of(score[half.rows], half.truth) for half in halves)
    prior = first.truth.totals[SIGNAL] / study.background_yield
    by_class = np.equal.outer(range(2), [sample.label for sample in study.dataset.samples])
    choice = choose_cuts(
        first,
        second,
        settings.model_copy(update={"prior": settings.prior or prior}),
        is_probability=model.link == "logistic",
        yield_errors=lambda cuts: np.sqrt(by_class @ _variances(study, quoted, score, cuts)),
    )
    if choice is None:
        return None
    scan = choice.scan

    def at(metric: Metric, position: int) -> Json:
        return {
            "metric": metric,
            "threshold": scan.cuts[position],
            "position": position,
            "value": scan.figures[metric][position],
            "error": scan.errors[metric][position],
        } | {
            f"{name}{suffix}": values[label, position]
            for label, name in enumerate(study.dataset.classes)
            for suffix, values in (
                ("", scan.yields),
                ("_error", scan.yield_errors),
                ("_efficiency", scan.efficiencies),
            )
        }

    best = {metric: at(metric, position) for metric, position in choice.best.items()}
    chosen = best[settings.metric]
    return chosen | {
        "at_limit": chosen["position"] == choice.tightest < len(scan.cuts) - 1,
        "samples": _yields(study, quoted, score, chosen["threshold"]),
        "by_metric": best,
        "prior": choice.prior,
        "least_cost_threshold": choice.least_cost_threshold,
        "scan": scan,
    }


def _variances(study: Study, side: Side, score: Array, cuts: list[float]) -> Array:
    """(samples, cuts) of the yields, each an efficiency in the half times the sample's total."""
    sample, count, half = study.dataset.sample, len(study.dataset.samples), study.halves[1]
    cell = sample[side.rows] * (len(cuts) + 1) + np.searchsorted(cuts, score[side.rows], "right")

    def passing_and_all(power: int) -> tuple[Array, Array]:
        binned = np.bincount(cell, side.truth.weight**power, count * (len(cuts) + 1))
        passing = binned.reshape(count, -1)[:, :0:-1].cumsum(axis=1)[:, ::-1]
        return passing, np.bincount(sample[half.rows], half.truth.weight**power, count)[:, None]

    (passing, total), (squares, all_squares) = passing_and_all(1), passing_and_all(2)
    kept = passing / np.where(total, total, np.inf)
    of_total = study.dataset.squared_weights[:, None]
    variances: Array = squares * (1 - kept) ** 2 + (all_squares - squares + of_total) * kept**2
    return variances


def _yields(study: Study, side: Side, score: Array, cut: float) -> Json:
    samples, sample = study.dataset.samples, study.dataset.sample[side.rows]
    passed, squares = score[side.rows] >= cut, _variances(study, side, score, [cut])[:, 0]
    events, sums = (
        np.bincount(sample, w, len(samples)) for w in (passed, side.truth.weight * passed)
    )
    present = np.bincount(sample, minlength=len(samples))
    typical = np.bincount(sample, np.abs(side.truth.weight), len(samples)) / present
    return {
        each.name: {
            "yield": sums[k],
            "error": np.sqrt(squares[k]),
            "events": int(events[k]),
            "yield_per_event": typical[k],
        }
        for k, each in enumerate(samples)
        if present[k] or (each.role != "data" and each.label != SIGNAL)
    }


def rich_threshold(study: Study, roc: Roc, cut: Json | None) -> float:
    """The score from which data is blinded."""
    threshold = float(roc.cuts_keeping(SIGNAL, study.job.report.blind_efficiency))
    return min(threshold, cut["threshold"]) if cut else threshold


def describe_points(study: Study, model: Model, score: Array) -> tuple[list[Json], Array]:
    """Each point's signal against all the background, scored as if at that point.

    Also returns the rows that are signal-rich at any point.
    """
    dataset, own = study.dataset, study.dataset.parameter_values
    is_signal = dataset.events.label == SIGNAL
    is_scored = (dataset.is_test | dataset.has_role("data"))[~is_signal]
    others = np.flatnonzero(~is_signal)[is_scored]
    x, score = study.inputs(model, others), score.copy()
    described, rich = [], np.zeros(len(score), bool)
    for number, point in enumerate(() if dataset.points is None else dataset.points.T):
        values = dict(zip(dataset.parameters, point.tolist(), strict=True))
        for row, variable in enumerate(model.variables):
            if variable.name in values:
                x[row] = values[variable.name]
            elif variable in dataset.at_points:
                x[row] = dataset.at_points[variable][number, is_scored]
        score[others] = model.linked(study.predict(model, x, others))[0]
        belongs = ~is_signal | (own == point.astype(np.float32)[:, None]).all(axis=0)
        test, *halves = (side.take(belongs[side.rows]) for side in (study.test, *study.halves))
        if test.truth.usable:
            roc = Roc.of(score[test.rows], test.truth)
            cut = describe_cut(study, model, score, *halves)
            described.append({"at": values, "cut": cut} | roc.area().entries("auc_test"))
            rich |= belongs & (score >= rich_threshold(study, roc, cut))
    # With no point to say where the signal lies, it may lie anywhere.
    return described, rich if described else ~rich
