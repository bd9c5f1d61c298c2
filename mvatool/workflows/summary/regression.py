"""What there is to say about a regression."""

import numpy as np

from mvatool.evaluation import regression
from mvatool.evaluation.estimates import Estimate
from mvatool.evaluation.histograms import bin_numbers, edges_for, fill
from mvatool.events import Array
from mvatool.model.model import Model
from mvatool.report.numbers import Json
from mvatool.workflows.summary.overtraining import Scored, check_overtraining, overtraining_entries
from mvatool.workflows.summary.scores import Scores
from mvatool.workflows.summary.study import Assessment, Side, Study

FIGURE, SIGN = "rmse", -1
MAP_BINS = 40


def figure(study: Study, model: Model, raw: Array, side: Side) -> Estimate:
    return regression.rmse(_residuals(study, model, raw, side), side.truth)


def _residuals(study: Study, model: Model, raw: Array, side: Side) -> Array:
    target = study.dataset.events.target[:, side.rows]
    residuals: Array = model.linked(raw)[: len(target)] - target
    return residuals


def assess(study: Study, scores: Scores) -> Assessment:
    model, targets, checks = scores.model, {}, []
    sides = study.test, study.train, study.like_train
    test, train, like_train = (
        _residuals(study, model, raw[:, side.rows], side)
        for raw, side in zip((scores.unseen, scores.seen, scores.unseen), sides, strict=True)
    )
    for k, target in enumerate(study.dataset.targets):
        truth = study.dataset.events.target[k]
        trained, tested = (
            Scored(residual, side.truth, regression.rmse(residual[None], side.truth).times(-1))
            for residual, side in ((train[k], study.train), (like_train[k], study.like_train))
        )
        known = truth[study.like_train.rows]
        slope = regression.response_slope(like_train[k] + known, known, tested.truth)
        checks.append(check_overtraining(model, target.name, ("residual",), trained, tested, slope))
        targets[target.name] = _describe_target(test[k], truth[study.test.rows], study.test)
        targets[target.name] |= trained.figure.times(-1).entries("rmse_train")
    rmse = regression.rmse(test, study.test.truth)
    entries: Json = rmse.entries("rmse_test")
    entries |= regression.rmse(train, study.train.truth).entries("rmse_train")
    constant = not np.ptp(scores.unseen[:, study.test.rows], axis=1).any()
    entries |= overtraining_entries(checks) | {"targets": targets, "constant": constant}
    return Assessment(entries, rmse)


def _describe_target(residual: Array, target: Array, side: Side) -> Json:
    truth = side.truth
    bias, resolution = regression.bias_and_resolution(residual, truth)
    edges = edges_for(target, MAP_BINS)
    estimate_bin = bin_numbers(target + residual, edges)
    return {
        **regression.rmse(residual[None], truth).entries("rmse_test"),
        **bias.entries("bias"),
        **resolution.entries("resolution"),
        **truth.mean(residual > 0).entries("above_target"),
        "profile": regression.profile(residual, target, truth),
        "map": {
            "edges": edges,
            "values": fill(target, truth.share, edges, estimate_bin, len(edges)).values[:-1],
        },
    }
