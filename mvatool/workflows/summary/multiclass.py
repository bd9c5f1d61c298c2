"""What there is to say about a classifier of several classes."""

from itertools import permutations

import numpy as np
from scipy.special import logit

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
    classes, areas, constant = dict[str, Json](), [], True
    for label, name in enumerate(names):
        roc = multiclass.one_against_rest(unseen, truth, label)
        areas.append(roc.area())
        classes[name] = areas[-1].entries("auc_test") | {"roc": curve_of(roc), "against": {}}
        constant &= len(roc.scores) == 1
    for one, other in permutations(range(len(names)), 2):
        roc = multiclass.one_against_one(unseen, truth, one, other)
        pair = roc.area().entries("auc_test") | {"roc": curve_of(roc)}
        classes[names[one]]["against"][names[other]] = pair
    right = unseen[: len(names)].argmax(axis=0) == truth.label
    area = average(areas)
    entries = area.entries("auc_test") | _overtraining(study, scores, unseen, areas)
    entries |= truth.mean(right).entries("accuracy")
    entries |= multiclass.log_loss(unseen, truth).entries("log_loss")
    entries |= {
        "classes": classes,
        "confusion": multiclass.confusion(unseen, truth),
        "constant": constant,
    }
    # No class is known to be the signal, so no data is known to be free of it.
    return Assessment(entries, area, signal_rich=np.ones(len(study.dataset.sample), bool))


def _overtraining(study: Study, scores: Scores, unseen: Array, areas: list[Estimate]) -> Json:
    model, train, test = scores.model, study.train, study.like_train
    seen, checks, train_areas = model.linked(scores.seen[:, train.rows]), [], []
    if test is not study.test:
        unseen = model.linked(scores.unseen[:, test.rows])
    for label, name in enumerate(study.dataset.classes):
        trained = Scored.by_area(seen[label], train.truth.against_rest(label))
        known = areas[label] if test is study.test else None
        tested = Scored.by_area(unseen[label], test.truth.against_rest(label), known)
        balanced = test.truth.against_rest(label, equal_priors=True)
        slope = confidence_slope(logit(unseen[label].clip(1e-12, 1 - 1e-12)), balanced)
        checks.append(check_overtraining(model, name, (name, "the rest"), trained, tested, slope))
        train_areas.append(trained.figure)
    return average(train_areas).entries("auc_train") | overtraining_entries(checks)
