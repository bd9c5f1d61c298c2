"""A Bayesian network's single networks around their mean."""

import numpy as np

from mvatool.evaluation.histograms import bin_numbers, edges_for, fill
from mvatool.events import Array
from mvatool.model.combinations import Chain
from mvatool.model.model import Model
from mvatool.model.network import Posterior
from mvatool.report.numbers import Json
from mvatool.workflows.summary.study import Study

EVENTS, NETWORKS, VARIABLES, BINS = 4000, 25, 4, 15
LEAST_EVENTS_IN_BIN = 5


def single_networks(study: Study, model: Model) -> Json:
    """Their mean outputs in bins of the most relevant variables, beside the events' own truth."""
    member, dataset = model.members[0], study.dataset
    *before, last = (
        member.predictor.steps if isinstance(member.predictor, Chain) else [member.predictor]
    )
    if not isinstance(last, Posterior) or dataset.task not in ("classification", "regression"):
        return {}
    side = study.like_train
    if dataset.fold is not None:
        side = side.take(dataset.fold[side.rows] == 0)
    side = study.subset(side, EVENTS)
    x = study.inputs(model, side.rows)
    outputs = last.members(Chain(tuple(before)).predict(x))
    is_regression = dataset.task == "regression"
    truth = dataset.events.target[0, side.rows] if is_regression else side.truth.is_signal
    relevance = member.findings.importance
    leading = range(len(x)) if relevance is None else np.argsort(-relevance)
    return {
        "single_networks": {
            model.variables[k].name: _profiles(x[k], side.truth.share, truth, outputs)
            for k in leading[:VARIABLES]
        }
    }


def _profiles(values: Array, weight: Array, truth: Array, outputs: Array) -> Json:
    edges = edges_for(values, BINS)
    counted = fill(values, weight, edges)
    enough = counted.values[0] > np.sqrt(LEAST_EVENTS_IN_BIN) * counted.errors[0]
    total = np.where(enough, counted.values[0], np.nan)

    def mean(of: Array) -> Array:
        means: Array = fill(values, weight * of, edges).values[0] / total
        return means

    observed = mean(truth)
    deviation = truth - np.append(observed, 0)[bin_numbers(values, edges)]
    return {
        "x": (edges[1:] + edges[:-1]) / 2,
        "networks": np.array([mean(each) for each in outputs[:: len(outputs) // NETWORKS + 1]]),
        "mean": mean(outputs.mean(axis=0)),
        "observed": observed,
        "error": fill(values, weight * deviation, edges).errors[0] / total,
    }
