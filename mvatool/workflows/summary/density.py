"""What there is to say about a learned density."""

import numpy as np

from mvatool.evaluation.density import draw_around
from mvatool.evaluation.estimates import Estimate
from mvatool.evaluation.histograms import edges_for, fill
from mvatool.events import Array, effective_count
from mvatool.model.model import Model
from mvatool.report.numbers import Json
from mvatool.workflows.summary.overtraining import Scored, check_overtraining, overtraining_entries
from mvatool.workflows.summary.scores import Scores
from mvatool.workflows.summary.study import Assessment, Side, Study, affordable

FIGURE, SIGN = "log_likelihood", 1
PROJECTION_BINS = 30


def figure(study: Study, model: Model, raw: Array, side: Side) -> Estimate:
    """The mean log density of the events inside the model's box, outside which it is zero."""
    log_density = raw[0].astype(float)
    return side.truth.mean(log_density, where=np.isfinite(log_density))


def assess(study: Study, scores: Scores) -> Assessment:
    model = scores.model
    test, train, like_train = (
        Scored(raw[0, side.rows], side.truth, figure(study, model, raw[:, side.rows], side))
        for raw, side in (
            (scores.unseen, study.test),
            (scores.seen, study.train),
            (scores.unseen, study.like_train),
        )
    )
    check = check_overtraining(model, "", ("events",), train, like_train, None)
    entries: Json = {
        **test.figure.entries("log_likelihood_test"),
        **train.figure.entries("log_likelihood_train"),
        "outside_box": np.count_nonzero(~np.isfinite(test.values)),
    }
    return Assessment(
        entries | overtraining_entries([check]) | _projections(study, model), test.figure
    )


def _projections(study: Study, model: Model) -> Json:
    if study.is_imported(model):
        return {}
    test = study.like_train
    x = study.inputs(model, test.rows)
    draw = draw_around(x, affordable(model, 1, 5000, 40_000), study.rng())
    if draw is None:
        return {}
    weight = draw.weights(study.predict(model, draw.points)[0])
    projections = {}
    for variable, values, drawn in zip(model.variables, x, draw.points, strict=True):
        edges = edges_for(values, PROJECTION_BINS)
        projections[variable.name] = {
            "model": fill(drawn, weight, edges),
            "test": fill(values, test.truth.share, edges),
        }
    return {
        "integral": weight.sum(),
        "integral_error": weight.std() * np.sqrt(len(weight)),
        "integral_effective_points": effective_count(weight),
        "projections": projections,
    }
