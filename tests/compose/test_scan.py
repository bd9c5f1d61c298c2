import numpy as np
import pydantic
import pytest

import mvatool
from mvatool.compose.recipe import Recipe
from mvatool.compose.scan import try_point
from mvatool.events import Events
from mvatool.formula import Variable
from mvatool.methods.base import Context
from mvatool.settings import BadKeyError
from tests.toys import QUICK_BNN, REPOSITORY


def test_lists_make_a_grid_of_typed_points():
    recipe = Recipe.of("bdt", trees="7", scan={"depth": ["2", "3"], "l2": ["1e-1", "1"]})
    tried = [
        (each.options.trees, each.options.depth, each.options.l2) for each in recipe.candidates
    ]
    assert tried == [(7, 2, 0.1), (7, 2, 1), (7, 3, 0.1), (7, 3, 1)]


def test_a_search_covers_its_ranges_evenly():
    scan = {"learning_rate": {"log": [0.001, 1]}, "trees": {"linear": [10, 500]}, "budget": 12}
    points = Recipe.of("bdt", scan=scan).scan.points
    decades = np.histogram([point["learning_rate"] for point in points], [0.001, 0.01, 0.1, 1])[0]
    assert decades.tolist() == [4, 4, 4]
    assert all(isinstance(point["trees"], int) for point in points)


@pytest.mark.parametrize(
    ("scan", "message"),
    [
        ({"dpeth": [2]}, "'depth'"),
        ({"depth": [2, 99]}, "99"),
        ({"depth": 3}, "list of values"),
        ({"loss": ["quadratic", "quantile"]}, "cannot be compared"),
        ({"l2": {"log": [0, 1]}}, "LOW, HIGH"),
        ({"trees": list(range(1, 200)), "depth": list(range(1, 11))}, "1,990 points"),
    ],
)
def test_a_bad_scan_is_refused(scan, message):
    with pytest.raises((BadKeyError, pydantic.ValidationError), match=message):
        Recipe.of("bdt", scan=scan)


def test_the_capacity_curve_turns_up(tmp_path):
    mvatool.train(REPOSITORY / "configs/capacity.yaml", output=tmp_path, plots=False)
    findings = mvatool.load(tmp_path / "weights/polynomial.weights.npz").members[0].findings
    scan = findings.scan
    assert findings.numbers["degree"] == scan.points[scan.chosen]["degree"]
    assert 3 <= findings.numbers["degree"] <= 9
    assert scan.training[-1] < scan.training[scan.chosen] < scan.training[0]
    assert min(scan.validation[0], scan.validation[-1]) > 1.5 * scan.validation[scan.chosen]


def test_a_range_of_an_option_that_may_also_be_a_word_is_rounded():
    points = Recipe.of("mlp", scan={"batch": {"log": [16, 512]}}).scan.points
    assert all(isinstance(point["batch"], int) for point in points)


TWO_VARIABLES = Variable("a", "a"), Variable("b", "b")


def test_spreads_are_not_taken_for_classes():
    noise = Events.of(np.random.default_rng(0).normal(size=(2, 900)), np.arange(900) % 3)
    trial = try_point(Recipe.of("bnn", **QUICK_BNN), noise, Context("multiclass", TWO_VARIABLES, 3))
    assert trial.validation_error == pytest.approx(np.log(3), abs=0.03)


def test_a_density_is_judged_on_complete_events():
    x = np.random.default_rng(0).normal(size=(2, 5000))
    x[0, ::3] = np.nan
    recipe, context = Recipe.of("mixture", components=1), Context("density", TWO_VARIABLES, 1)
    trial = try_point(recipe, Events.of(x), context)
    entropy = np.log(2 * np.pi * np.e)
    assert [trial.training_error, trial.validation_error] == pytest.approx([entropy] * 2, abs=0.08)
