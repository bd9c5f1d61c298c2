"""What there is to say about a classifier of several classes."""

from itertools import permutations

import numpy as np

from mvatool.evaluation import multiclass
from mvatool.evaluation.calibration import confidence_slope
from mvatool.evaluation.estimates import Estimate, average
from mvatool.evaluation.roc import curve_of
from mvatool.events import Array
from mvatool.model.model import Model
from mvatool.report.numbers import Json
from mvatool.workflows.summary.overtraining import Scored, check_overtraining, overtraining_entries
from mvatool.workflows.summary.scores import Scores
from mvatool.workflows.summary.study import Assessment, Side, Study

FIGURE, SIGN = "auc", 1


def figure(study: Study, model: Model, raw: Array, side: Side) -> Estimate:
    return multiclass.mean_area(model.linked(raw), side.truth)


def assess(study: Study, scores: Scores) -> Assessment:
    names, truth = study.dataset.classes, study.test.truth
    unseen = scores.model.linked(scores.unseen[:, study.test.rows])
    rocs = multiclass.one_against_rest(unseen, truth)
    areas = [roc.area() for roc in rocs]
    classes: Json = {
        name: area.entries("auc_test") | {"roc": curve_of(roc), "against": {}}
        for name, area, roc in zip(names, areas, rocs, strict=True)
    }
    for one, other in permutations(range(len(names)), 2):
        roc = multiclass.one_against_one(unseen, truth, one, other)
        pair = roc.area().entries("auc_test") | {"roc": curve_of(roc)}
        classes[names[one]]["against"][names[other]] = pair
    right = unseen[: len(names)].argmax(axis=0) == truth.label
    area = average(areas)
    entries = area.entries("auc_test") | _overtraining(study, scores)
    entries |= truth.mean(right).entries("accuracy")
    entries |= multiclass.log_loss(unseen, truth).entries("log_loss")
    entries |= {
        "classes": classes,
        "confusion": multiclass.confusion(unseen, truth),
        "constant": all(len(roc.scores) == 1 for roc in rocs),
    }
    # No class is known to be the signal, so no data is known to be free of it.
    return Assessment(entries, area, signal_rich=np.ones(len(study.dataset.sample), bool))


def _overtraining(study: Study, scores: Scores) -> Json:
    model, sides = scores.model, []
    for raw, side in ((scores.seen, study.train), (scores.unseen, study.like_train)):
        linked = model.linked(raw[:, side.rows])
        rocs = multiclass.one_against_rest(linked, side.truth)
        sides.append([Scored(linked[k], roc.truth, roc.area()) for k, roc in enumerate(rocs)])
    checks = []
    for label, (name, train, test) in enumerate(zip(study.dataset.classes, *sides, strict=True)):
        p = test.values.clip(1e-12, 1 - 1e-12)
        balanced = study.like_train.truth.against_rest(label, equal_priors=True)
        slope = confidence_slope(np.log(p / (1 - p)), balanced)
        checks.append(check_overtraining(model, name, (name, "the rest"), train, test, slope))
    trained = average([each.figure for each in sides[0]])
    return trained.entries("auc_train") | overtraining_entries(checks)
