"""Where to cut on a classifier, or on each point of a parameterised one."""

import numpy as np

from mvatool.evaluation.cut import choose_cuts
from mvatool.evaluation.roc import Roc
from mvatool.evaluation.settings import Metric
from mvatool.events import SIGNAL, Array
from mvatool.model.model import Model
from mvatool.report.numbers import Json
from mvatool.workflows.summary.study import Side, Study

# A parameter with more values than this is taken to be continuous, and this many are reported.
MOST_POINTS = 50


def describe_cut(study: Study, model: Model, score: Array, *halves: Side) -> Json | None:
    """None where there are too few test events to choose and quote one."""
    if not all(half.truth.usable for half in halves):
        return None
    settings, quoted = study.job.significance, halves[1]
    first, second = (Roc.of(score[half.rows], half.truth) for half in halves)
    choice = choose_cuts(first, second, settings, is_probability=model.link == "logistic")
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
    passed = score[quoted.rows] >= chosen["threshold"]
    return chosen | {
        "at_limit": chosen["position"] == choice.tightest < len(scan.cuts) - 1,
        "samples": _yields(study, quoted, passed),
        "by_metric": best,
        "prior": choice.prior,
        "least_cost_threshold": choice.least_cost_threshold,
        "scan": scan,
    }


def _yields(study: Study, side: Side, passed: Array) -> Json:
    samples, sample = study.dataset.samples, study.dataset.sample[side.rows]
    weight = side.truth.weight * passed
    events, sums, squares = (
        np.bincount(sample, w, len(samples)) for w in (passed, weight, weight**2)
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
    dataset, names = study.dataset, study.dataset.parameters
    is_signal = dataset.events.label == SIGNAL
    table = dataset.events.table[[[v.name for v in dataset.variables].index(n) for n in names]]
    points = np.unique(table[:, is_signal], axis=1).T
    points = points[np.unique(np.linspace(0, len(points) - 1, MOST_POINTS).round().astype(int))]
    others = np.flatnonzero(~is_signal & (dataset.is_test | study.has_role("data")))
    x, score = study.inputs(model, others), score.copy()
    described, rich = [], np.zeros(len(score), bool)
    for point in points:
        values = {name: float(str(value)) for name, value in zip(names, point, strict=True)}
        for row, variable in enumerate(model.variables):
            x[row] = values.get(variable.name, x[row])
        score[others] = model.linked(study.predict(model, x, others))[0]
        belongs = ~is_signal | (table == point[:, None]).all(axis=0)
        test, *halves = (side.take(belongs[side.rows]) for side in (study.test, *study.halves))
        if test.truth.usable:
            roc, cut = (
                Roc.of(score[test.rows], test.truth),
                describe_cut(study, model, score, *halves),
            )
            described.append({"at": values, "cut": cut} | roc.area().entries("auc_test"))
            rich |= belongs & (score >= rich_threshold(study, roc, cut))
    # With no point to say where the signal lies, it may lie anywhere.
    return described, rich if described else ~rich
