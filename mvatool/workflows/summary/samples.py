"""The samples and variables themselves, and data against simulation."""

import numpy as np

from mvatool.evaluation.histograms import edges_for, fill
from mvatool.evaluation.variables import correlations, separation
from mvatool.events import SIGNAL, Array, effective_count
from mvatool.formula import Variable
from mvatool.model.model import Model
from mvatool.report.numbers import Json
from mvatool.threads import map_threads
from mvatool.workflows.summary.scores import Scores
from mvatool.workflows.summary.study import Study

INPUT_BINS, DATA_BINS = 30, 20
# Variables are described from this many events at most, and from fewer if there are many.
MOST_EVENTS, MOST_VALUES = 200_000, 5_000_000
SCATTERED_EVENTS = 800


def describe_samples(study: Study, models: list[Model], hidden: Array | None) -> Json:
    """Blinded data is described by its visible rows alone: a total would give the rest away."""
    dataset, described = study.dataset, {}
    trained = (model for model in models if not study.is_imported(model))
    closure: Json = next((model.provenance["closure"] for model in trained), {})
    for sample, span in zip(dataset.samples, dataset.spans, strict=True):
        weight, incomplete = dataset.events.weight[span], np.zeros(span.stop - span.start, bool)
        for values in dataset.events.table[:, span]:
            incomplete |= np.isnan(values)
        blinded = sample.role == "data" and hidden is not None
        if hidden is not None and blinded:
            weight, incomplete = weight[~hidden[span]], incomplete[~hidden[span]]
        described[sample.name] = {
            "class": None if sample.role == "data" else dataset.classes[sample.label],
            "role": sample.role,
            "blinded": blinded,
            "events": len(weight),
            "train_events": np.count_nonzero(dataset.is_train[span]),
            "test_events": np.count_nonzero(dataset.is_test[span]),
            "yield": weight.sum(),
            "yield_error": np.sqrt(weight @ weight),
            "effective_events": effective_count(weight),
            "negative_fraction": np.count_nonzero(weight < 0) / max(1, len(weight)),
            "missing_fraction": np.count_nonzero(incomplete) / max(1, len(weight)),
            "closure": closure.get(sample.name),
            "cut_flow": [] if blinded else sample.cut_flow,
        }
    return described


def axis_of(variable: Variable) -> Json:
    return {"expr": variable.expr, "label": variable.label, "unit": variable.unit}


def describe_variables(study: Study, threads: int) -> Json:
    dataset = study.dataset
    side = study.subset(study.simulated, min(MOST_EVENTS, MOST_VALUES // len(dataset.variables)))
    x, truth = dataset.events.table.take(side.rows, axis=1), side.truth
    share = truth.share

    @np.errstate(all="ignore")
    def describe(values: Array) -> Json:
        edges = edges_for(values, INPUT_BINS, truth.label)
        return {
            "missing_fraction": np.bincount(truth.label, share * np.isnan(values)),
            "separation": separation(values, truth) if truth.classes > 1 else None,
            "shapes": fill(values, share, edges, truth.label, truth.classes).normalised(),
        }

    def correlate(label: int) -> Array:
        own = np.flatnonzero(truth.label == label)
        targets = dataset.events.target[:, side.rows[own]]
        return correlations(np.vstack([x.take(own, axis=1), targets]), share[own])

    described = zip(dataset.variables, map_threads(describe, x, threads), strict=True)
    return {
        "variables": {variable.name: axis_of(variable) | found for variable, found in described},
        "correlations": {
            "names": [each.name for each in dataset.variables + dataset.targets],
            "matrices": map_threads(correlate, range(truth.classes), threads),
        },
    } | _scatter(study)


def _scatter(study: Study) -> Json:
    """Some test events, to be drawn under the decision boundary."""
    if study.dataset.task != "classification" or study.dataset.own_variables != 2:
        return {}
    test, rng, points = study.test, study.rng(), []
    for label in range(2):
        rows = test.rows[test.truth.label == label]
        chance = np.abs(test.truth.weight[test.truth.label == label])
        if chance.any():
            rows = np.unique(rng.choice(rows, SCATTERED_EVENTS // 2, p=chance / chance.sum()))
        points.append(study.dataset.events.table[:2, rows[:SCATTERED_EVENTS]])
    return {"scatter": points}


def compare_with_data(study: Study, scores: list[Scores], hidden: Array | None) -> Json | None:
    """The rows that are `hidden` in data are set apart in the simulation too, to compare alike."""
    dataset, is_data = study.dataset, study.dataset.has_role("data")
    if not is_data.any():
        return None
    hidden = np.zeros_like(is_data) if hidden is None else hidden
    is_signal = (dataset.events.label == SIGNAL) & (dataset.task == "classification")
    stacked = [
        number
        for number, each in enumerate(dataset.samples)
        if each.role != "data" and (dataset.task != "classification" or each.label != SIGNAL)
    ]
    # One histogram for each stacked sample, and then these three.
    data, blinded, signal = range(len(stacked), len(stacked) + 3)
    group = np.select(
        [is_data, is_signal, hidden],
        [data, signal, blinded],
        np.searchsorted(stacked, dataset.sample),
    )
    rows = np.flatnonzero(dataset.is_test | (is_data & ~hidden))
    weight = dataset.scaled_weight(rows, dataset.test_scales)
    group = group[rows]

    def histograms(values: Array) -> Json:
        edges = edges_for(values[study.test.rows], DATA_BINS, study.test.truth.label)
        filled = fill(values[rows], weight, edges, group, signal + 1)
        return {
            "edges": edges,
            "stack": filled.values[:data],
            "stack_error": np.linalg.norm(filled.errors[:data], axis=0),
            "data": filled.values[data],
            "data_error": filled.errors[data],
            "blinded": filled.values[blinded],
            "signal": filled.values[signal],
        }

    sums, squares = (np.bincount(group, w, signal + 1) for w in (weight, weight**2))
    measured = zip(dataset.variables, dataset.events.table, strict=True)
    return {
        "stacked": [dataset.samples[number].name for number in stacked],
        "observed": sums[data],
        "observed_error": np.sqrt(squares[data]),
        "expected": sums[:data].sum(),
        "expected_error": np.sqrt(squares[:data].sum()),
        "scores": {
            each.model.name: histograms(each.model.linked(each.unseen)[0]) for each in scores
        },
        "variables": {
            v.name: histograms(x) for v, x in measured if v.name not in dataset.parameters
        },
    }
