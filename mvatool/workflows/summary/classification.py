"""What there is to say about a classifier of signal against background."""

import numpy as np

from mvatool.evaluation import calibration
from mvatool.evaluation.estimates import Estimate, Truth
from mvatool.evaluation.histograms import edges_for
from mvatool.evaluation.roc import Roc, curve_of
from mvatool.evaluation.sculpting import KEPT
from mvatool.events import BACKGROUND, Array
from mvatool.model.links import soft_limit
from mvatool.model.model import Model
from mvatool.report.numbers import Json
from mvatool.workflows.summary.cuts import describe_cut, describe_points, rich_threshold
from mvatool.workflows.summary.overtraining import Scored, check_overtraining, overtraining_entries
from mvatool.workflows.summary.scores import Scores
from mvatool.workflows.summary.study import Assessment, Side, Study, affordable

FIGURE, SIGN = "auc", 1
BACKGROUND_EFFICIENCIES = np.array([0.01, 0.1, 0.3])
CLOUD_POINTS = 3000


def figure(study: Study, model: Model, raw: Array, side: Side) -> Estimate:
    return Roc.of(model.linked(raw)[0], side.truth).area()


def assess(study: Study, scores: Scores) -> Assessment:
    model, test = scores.model, study.test
    # Another tool's model may answer a missing value with NaN, which passes no cut.
    if (unscored := np.isnan(scores.unseen[0])).any():
        lowest = np.nanmin(scores.unseen[0], initial=0) - 1
        scores = Scores(model, *[np.where(unscored, lowest, scores.unseen)] * 2)
    # First, while little else is in memory: the training events are the most.
    trained = Scored.by_area(model.linked(scores.seen[:, study.train.rows])[0], study.train.truth)
    score = model.linked(scores.unseen)[0]
    roc = Roc.of(score[test.rows], test.truth)
    area = roc.area()
    entries: Json = area.entries("auc_test") | _overtraining(study, scores, trained, score, area)
    del trained
    efficiencies = zip(
        BACKGROUND_EFFICIENCIES, *roc.signal_efficiency(BACKGROUND_EFFICIENCIES), strict=True
    )
    entries |= {
        "separation": roc.separation(),
        "signal_efficiency": [
            {"background_efficiency": at, "value": value, "error": error}
            for at, value, error in efficiencies
        ],
        "roc": curve_of(roc),
        "sculpting": _sculpting(study, score, roc),
        "unscored": np.count_nonzero(unscored[test.rows]),
        "constant": len(roc.scores) == 1,
    }
    brier = None
    if model.link == "logistic":
        side = study.like_train
        brier = calibration.brier(score[side.rows], side.truth)
        entries |= brier.entries("brier") | _calibration(score[side.rows], side.truth)
    if study.dataset.parameters and not study.is_imported(model):
        entries["parameter_points"], rich = describe_points(study, model, score)
    else:
        entries["cut"] = describe_cut(study, model, score, *study.halves)
        rich = score >= rich_threshold(study, roc, entries["cut"])
    if not study.is_imported(model):
        entries |= _working_points(study, scores) | _boundary(study, model)
    return Assessment(entries, area, brier, rich)


def _overtraining(
    study: Study, scores: Scores, trained: Scored, score: Array, area: Estimate
) -> Json:
    model, test = scores.model, study.like_train
    tested = Scored.by_area(score[test.rows], test.truth, area if test is study.test else None)
    slope = None
    if model.link == "logistic":
        log_odds = soft_limit(scores.unseen[0, test.rows].astype(float))
        slope = calibration.confidence_slope(log_odds, test.truth)
    check = check_overtraining(model, "", study.dataset.classes, trained, tested, slope)
    return trained.figure.entries("auc_train") | overtraining_entries([check])


def _calibration(score: Array, truth: Truth) -> Json:
    eta_prime, eta = calibration.prosper_etas(score, truth)
    reliability = {"reliability": calibration.reliability(score, truth)}
    return eta_prime.entries("eta_prime") | eta.entries("eta") | reliability


def _sculpting(study: Study, score: Array, roc: Roc) -> Json:
    cuts, background = roc.cuts_keeping(BACKGROUND, np.array(KEPT)), score[study.background.rows]
    return {name: each.sculpting(background, cuts) for name, each in study.spectators.items()}


def _working_points(study: Study, scores: Scores) -> Json:
    """Those of the first fold's model, on the events that it never saw."""
    points = scores.model.members[0].findings.working_points
    side, fold = study.test, study.dataset.fold
    if points is None:
        return {}
    if fold is not None:
        side = side.take(fold[side.rows] == 0)
    roc = Roc.of(scores.unseen[0, side.rows].astype(float), side.truth)
    position = roc.position(points.log_odds)
    kept, errors = roc.efficiency[:, position], roc.efficiency_error(position)
    rows = [
        {
            "cut": cut,
            "signal_efficiency": kept[0, k],
            "signal_efficiency_error": errors[0, k],
            "background_efficiency": kept[1, k],
            "background_efficiency_error": errors[1, k],
        }
        for k, cut in enumerate(points.cuts)
    ]
    step = points.tried.shape[1] // CLOUD_POINTS + 1
    return {"working_points": rows, "tried_cuts": points.tried[:, ::step]}


def _boundary(study: Study, model: Model) -> Json:
    """The score on a grid, for a job with two variables."""
    dataset = study.dataset
    if dataset.own_variables != 2 or model.variables != dataset.variables[:2]:
        return {}
    steps = int(np.sqrt(affordable(model, 1, 30**2, 70**2)))
    ranges = (
        edges_for(x, 50, study.test.truth.label) for x in study.inputs(model, study.test.rows)
    )
    x, y = (np.linspace(edges[0], edges[-1], steps) for edges in ranges)
    grid = np.reshape(np.meshgrid(x, y), (2, -1)).astype(np.float32)
    score = model.linked(study.predict(model, grid))[0]
    return {"boundary": {"x": x, "y": y, "score": score.reshape(steps, steps)}}
