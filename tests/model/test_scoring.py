"""`Model.predict` and its options, on linear models whose answers are known."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import norm

from mvatool import UserError
from mvatool.formula import Collection, Definitions, Variable
from mvatool.model.forest import Forest
from mvatool.model.linear import Affine
from mvatool.model.model import Member, Model
from mvatool.model.scale import working_point
from mvatool.model.scorer import Plan, Scorer

X = np.linspace(-4, 4, 33)
FRACTIONS = np.linspace(0, 1, 1001)


def line(*slopes, offset=0.0, quantiles=None):
    matrix = np.atleast_2d(np.array(slopes, float))
    return Member(Affine(matrix, np.full(len(matrix), offset)), signal_quantiles=quantiles)


def model_of(*members, inputs=("x",), definitions=None, name="m", **fields):
    variables = tuple(Variable(text, text) for text in inputs)
    model = Model(
        name, "classification", variables, definitions or Definitions(), members, "logistic"
    )
    return replace(model, **fields)


def test_a_prior_and_the_log_ratio_follow_bayes():
    model, d = model_of(line(2)), expit(2 * X)
    np.testing.assert_allclose(model.predict({"x": X}, prior=0.01)["m"], d / (d + 100 * (1 - d)))
    np.testing.assert_allclose(model.predict({"x": X}, score="logr")["m"], 2 * X)
    both = model.predict({"x": X}, score="logr", prior=0.01)["m"]
    np.testing.assert_allclose(both, 2 * X + np.log(0.01))
    assert model.predict({"x": 100}, score="logr")["m"] == 200


def test_a_spread_is_carried_to_the_new_scale():
    model = model_of(line([1, 0], [0, 1]), inputs=("x", "s"), extras=("std",))
    events = {"x": X, "s": np.full(len(X), 2.0**-20)}
    low, high = (expit(X) + sign * events["s"] for sign in (-1, 1))
    logr, rare = model.predict(events, score="logr"), model.predict(events, prior=0.1)
    np.testing.assert_allclose(logr["m_std"], (logit(high) - logit(low)) / 2, rtol=1e-6)
    posterior = [d / (d + 10 * (1 - d)) for d in (low, high)]
    np.testing.assert_allclose(rare["m_std"], (posterior[1] - posterior[0]) / 2, rtol=1e-6)


@pytest.mark.parametrize("efficiency", [0.05, 0.5, 0.9, 1])
def test_the_cut_keeps_the_wanted_fraction_of_signal(efficiency):
    signal = norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    model = model_of(line(1, quantiles=np.quantile(signal, FRACTIONS)))
    passes = model.predict({"x": signal}, signal_efficiency=efficiency)["m"]
    assert set(passes) <= {0, 1}
    assert np.all(np.diff(passes) >= 0)
    assert passes.mean() == pytest.approx(efficiency, abs=0.001)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(1, 50), min_size=1, max_size=6), st.floats(0.001, 1))
def test_with_ties_the_nearest_possible_efficiency_is_taken_and_stated(counts, wanted):
    signal = np.repeat(np.arange(len(counts)) * 0.1, counts)
    cut, stated = working_point(np.quantile(signal, FRACTIONS, method="inverted_cdf"), wanted)
    reached = np.mean(signal.astype(np.float32) >= cut)
    assert stated == pytest.approx(reached, abs=0.001)
    assert abs(reached - wanted) <= min(abs(np.mean(signal >= v) - wanted) for v in signal) + 0.002


def test_each_fold_has_its_own_model_and_cut_unless_the_mean_is_asked_for():
    members = [line(1, offset=k, quantiles=FRACTIONS + k) for k in range(3)]
    model = model_of(*members, fold_by=("event",))
    events = {"x": X, "event": np.arange(33, dtype=np.uint64) + np.uint64(3 * 2**60)}
    np.testing.assert_allclose(model.predict(events)["m"], expit(X + np.arange(33) % 3))
    np.testing.assert_array_equal(model.predict(events, signal_efficiency=0.6)["m"], X > 0.4)
    mean = np.mean([expit(X + k) for k in range(3)], axis=0)
    np.testing.assert_allclose(model.predict({"x": X}, folds="mean")["m"], mean)
    np.testing.assert_allclose(
        model.predict({"x": X}, folds="mean", score="logr")["m"], logit(mean), atol=1e-12
    )
    with pytest.raises(UserError, match=r"(?s)'event'.*--folds mean"):
        model.predict({"x": X})
    renamed = model.mapped({"event": "evt"}).predict({"x": X, "evt": events["event"]})
    np.testing.assert_array_equal(renamed["m"], model.predict(events)["m"])


def test_a_mapped_branch_is_replaced_wherever_it_is_read():
    definitions = Definitions(define={"sum": "x + y"})
    model = model_of(line(1, 10, 100), inputs=("x", "2 * x", "sum"), definitions=definitions)

    def logr(mapping):
        return model.mapped(mapping).predict({"x": X, "y": X, "z": 3 * X}, score="logr")["m"]

    np.testing.assert_allclose(logr({"x": "x - 1"}), 21 * (X - 1) + 100 * (2 * X - 1))
    np.testing.assert_allclose(logr({"x": "y", "y": "z", "2 * x": "0"}), X + 400 * X)
    np.testing.assert_allclose(logr({"sum": "sum / 2"}), 121 * X)


def test_a_column_for_each_parameter_point():
    model = model_of(line(1, 2, 1), inputs=("x", "mass", "x * mass"), parameters=("mass",))
    scores = model.predict({"x": X, "mass": X}, at={"mass": [-1, 0.5, 2]}, score="logr")
    assert list(scores) == ["m_massm1", "m_mass0p5", "m_mass2"]
    for values, mass in zip(scores.values(), [-1, 0.5, 2], strict=True):
        np.testing.assert_allclose(values, X + 2 * mass + X * mass)
    with pytest.raises(UserError, match="--at mass="):
        model.predict({"x": X})


def test_scores_of_selected_and_sorted_objects_line_up_with_the_input():
    good = Collection("Jet", "Jet_pt > 1", "-Jet_pt")
    definitions = Definitions(objects={"Good": good}, per="Good")
    members = line(1, 10), line(-1, 10)
    model = model_of(
        *members, inputs=("Good_pt", "met"), definitions=definitions, fold_by=("event",)
    )
    events = {
        "Jet_pt": [[2, 0.5, 3], [], [0.5], [4, 5]],
        "met": [1, 2, 3, 4],
        "event": [0, 1, 2, 3],
    }
    scores = ak.nan_to_none(model.predict(events, score="logr")["m"])
    assert scores.tolist() == [[12, None, 13], [], [None], [36, 35]]


def test_many_events_keep_their_entry_numbers_and_objects():
    counts = np.arange(40_000) % 3
    pt = ak.unflatten(np.arange(counts.sum(), dtype=float), counts)
    model = model_of(line(1, 1), inputs=("Jet_pt", "Entry$"), definitions=Definitions(per="Jet"))
    scores = model.predict({"Jet_pt": pt}, score="logr", threads=2)["m"]
    assert ak.array_equal(scores, pt + np.arange(40_000))


def test_models_and_variations_compute_each_variable_once():
    first, second = (
        model_of(line(1, 1), inputs=("x", "y")),
        model_of(line(1, 2), inputs=("y", "2*z"), name="n"),
    )
    plan = Plan(Scorer((first, second), variations={"up": {"z": "z + 1"}, "weight": {}}), "xyz")
    assert [[v.expr for v in each] for each in plan.tables.variables] == [
        ["x", "y", "2*z"],
        ["2*z"],
    ]
    scores = plan.evaluate(dict.fromkeys("xyz", X), range(len(X))).scores()
    np.testing.assert_allclose(scores["n__up"], expit(X + 4 * (X + 1)))
    assert scores["m__up"] is scores["m"]
    assert scores["n__weight"] is scores["n"]


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({}, {"prior": 0}, "above 0"),
        ({}, {"prior": np.nan}, "above 0"),
        ({}, {"score": "log"}, "Did you mean 'logr'"),
        ({}, {"folds": "means"}, "Did you mean 'mean'"),
        ({}, {"signal_efficiency": 90}, "at most 1"),
        ({}, {"signal_efficiency": 0.5, "prior": 2}, "leave out"),
        ({}, {"signal_efficiency": 0.5}, "does not record"),
        ({}, {"at": {"mass": 1}}, "no model has a parameter"),
        ({"parameters": ("x",)}, {"at": {"x": np.inf}}, "finite"),
        ({"task": "regression"}, {"prior": 2}, "needs two classes"),
        ({"task": "multiclass"}, {"score": "logr"}, "needs two classes"),
        ({"provenance": {"tool": "XGBoost"}}, {"prior": 2}, "keeps the scale"),
    ],
)
def test_options_that_cannot_hold_are_refused(fields, options, message):
    with pytest.raises(UserError, match=message):
        model_of(line(1), **fields).predict({"x": X}, **options)


@pytest.mark.parametrize(
    "events",
    [
        {"x": [0.5, None]},
        {"x": np.ma.array([0.5, 7], mask=[False, True])},
        {"x": np.array([0.5, np.nan], ">f4")},
        np.array([(0.5, 1), (np.nan, 2)], [("x", "f8"), ("other", "i4")]),
        ak.Array([{"x": 0.5}, {"x": None}]),
    ],
)
def test_events_come_in_many_containers(events):
    np.testing.assert_array_equal(stump().predict(events, score="logr")["m"], [1, -1])


def test_events_without_names_or_of_unequal_length_are_refused():
    model = model_of(line(1, 1), inputs=("x", "y"))
    with pytest.raises(UserError, match="bind by name"):
        model.predict(np.zeros((5, 2)))
    with pytest.raises(UserError, match="equally long"):
        model.predict({"x": X, "y": X[1:]})


def stump():
    """-1 for x <= 0 or missing, and 1 above."""
    integers = [np.array(each, np.int32) for each in ([0, -1, -1], [1, 0, 0], [2, 0, 0], [0], [0])]
    variable, left, right, root, output = integers
    leaves, cuts = np.array([0, -1, 1], np.float32), np.zeros(3, np.float32)
    forest = Forest(
        variable, cuts, np.zeros(3, bool), left, right, leaves, root, output, np.zeros(1)
    )
    return model_of(Member(forest))


def check_stump(model, seed):
    x = np.random.default_rng(seed).normal(size=50_000)
    scores = model.predict({"x": x}, score="logr", prior=seed + 1, threads=2)["m"]
    np.testing.assert_allclose(scores, np.sign(x) + np.log(seed + 1))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_predict_works_on_several_threads_after_pickling_and_in_a_forked_child():
    model = stump()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(check_stump, [model] * 40, range(40)))
    check_stump(pickle.loads(pickle.dumps(model)), 1)
    child = multiprocessing.get_context("fork").Process(
        target=check_stump, args=(model, 2), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0
