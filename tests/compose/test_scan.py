import numpy as np
import pydantic
import pytest

import mvatool
from mvatool.compose.recipe import Recipe
from mvatool.settings import BadKeyError
from tests.toys import REPOSITORY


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
