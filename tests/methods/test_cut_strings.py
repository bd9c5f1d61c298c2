"""Cut strings select the events that the predictor passes: here, and in real ROOT."""

import json

import awkward as ak
import numpy as np
import pytest

import mvatool
from mvatool.formula import Collection, Definitions, Scope, Variable
from mvatool.methods.boxes.strings import beyond_root, for_root, readable
from mvatool.model.boxes import Boxes
from tests.toys import gaussians, two_class_job, write_tree

EVENTS = 3000
DEFINITIONS = Definitions(missing=-999, define={"both": "a + b", "twice": "2 * both"})
EXPRESSIONS = [
    "a",
    "b",
    "n",
    "twice",
    "a - b",
    "-a",
    "1 / a",
    "log(a) + sqrt(b)",
    "max(a, b)",
    "a > b",
    "a > 0 || b > 0",
    "a > 0 && !(b > 0)",
    "n > 1 ? jet[1] : a",
    "a == -999",
    "jet[0] != -999",
    "jet[1]",
    "jet[0] * jet[1]",
    "jet[1] - jet[2]",
    "Alt$(jet[1], 0.2)",
    "Alt$(a, b)",
    "Sum$(jet)",
    "Max$(jet)",
    "MaxIf$(jet, jet < 0.5)",
    "Length$(jet)",
]
VARIABLES = [*(Variable(e, e) for e in EXPRESSIONS), Variable("odd", "odd", missing=-999.9)]
BOUNDS = np.float32([-2000, -0.7, 0, 0.3, 1.1])

SELECT = """
import json, sys, ROOT
file = ROOT.TFile(sys.argv[1])
tree, found = file.Get("events"), []
for cut in json.load(open(sys.argv[2])):
    count = tree.Draw("Entry$", cut, "goff")
    assert count >= 0, cut
    found.append([int(tree.GetV1()[k]) for k in range(count)])
print(json.dumps(found))
"""


def selected_by_root(root, folder, columns, cuts):
    (folder / "cuts.json").write_text(json.dumps(list(cuts)))
    path = write_tree(folder / "events.root", columns)
    return json.loads(root.python(SELECT, path, folder / "cuts.json"))


def awkward_values(rng, count, dtype=float, sentinel=-999):
    """Many are missing, or within a rounding of a bound."""
    exact = BOUNDS.astype(float)
    near = [exact + np.spacing(np.abs(BOUNDS)) * k / 4 for k in range(-4, 5)]
    special = np.concatenate([*near, [-0.7, 0.3, 1.1], [np.nan, np.inf, -np.inf, sentinel] * 6])
    values = np.where(rng.random(count) < 0.5, rng.choice(special, count), rng.normal(size=count))
    return values.astype(dtype)


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(1)
    n = rng.integers(4, size=EVENTS, dtype=np.int32)
    return {
        "a": awkward_values(rng, EVENTS),
        "b": awkward_values(rng, EVENTS, np.float32),
        "odd": awkward_values(rng, EVENTS, np.float32, -999.9),
        "n": n,
        "jet": ak.unflatten(awkward_values(rng, n.sum(), np.float32), n),
    }


@pytest.fixture(scope="module")
def cases(columns):
    """Cut strings, each with the entries that `Boxes` passes."""
    rng, count = np.random.default_rng(2), len(VARIABLES)
    x = Scope(columns, range(EVENTS), DEFINITIONS).table(VARIABLES)
    ranges = [(-np.inf, 0.3), (0.3, np.inf), (-2000, 1.1), (-0.7, 0), (0, np.inf)]
    selections = [[(k, *ends)] for k in range(count) for ends in ranges]
    selections += [[(k, *ranges[1]), (rng.integers(count), *ranges[0])] for k in range(count)]
    found = {}
    for steps in selections:
        high = np.full((len(steps), count), np.inf, np.float32)
        low = -high
        for step, (k, *ends) in enumerate(steps):
            low[step, k], high[step, k] = ends
        passed = Boxes(low, high, np.ones(len(steps)), 0.0).predict(x)[0]
        (cut,) = for_root(low[None], high[None], VARIABLES, DEFINITIONS)
        found[cut] = np.flatnonzero(passed).tolist()
    return found


def test_root_selects_the_same_entries(root, columns, cases, tmp_path):
    found = selected_by_root(root, tmp_path, columns, cases)
    wrong = [cut for cut, entries in zip(cases, found, strict=True) if entries != cases[cut]]
    assert not wrong


def test_a_job_can_use_the_string_as_its_cut(columns, cases):
    scope = Scope(columns, range(EVENTS), DEFINITIONS)
    wrong = [cut for cut in cases if np.flatnonzero(scope.passes(cut)).tolist() != cases[cut]]
    assert not wrong


@pytest.mark.parametrize("shape", ["two-sided", "staircase"])
def test_root_agrees_with_a_trained_model(root, tmp_path, shape):
    samples = [gaussians(3000, signal, seed=signal) for signal in (1, 0)]
    for sample in samples:
        sample["a"] = sample["a"].round(1)
        sample["a"][::11], sample["b"][::7], sample["b"][::13] = -999, -999, np.nan
    keys = {"missing": -999, "variables": ["a", "minus := -b", "total"], "define": {"total": "a+c"}}
    job = two_class_job(tmp_path, *samples, {"cuts": {"shape": shape}}, **keys)
    mvatool.train(job, plots=False)
    model = mvatool.load(tmp_path / "results" / "weights" / "cuts.weights.npz")
    points = model.members[0].findings.working_points
    raw = model.raw(Scope(samples[0], range(3000), model.definitions))[0]
    expected = [np.flatnonzero(raw >= level).tolist() for level in points.log_odds]
    assert len(expected) > 10
    assert selected_by_root(root, tmp_path, samples[0], points.cuts) == expected


def test_plain_cuts_stay_short():
    low, high = np.float32([[2.5, -np.inf]]), np.float32([[np.inf, 0.3]])
    variables = [Variable("pt", "Jet_pt[0]"), Variable("eta", "eta")]
    assert readable(low, high, variables) == "eta <= 0.3 && pt > 2.5"
    assert for_root(low[None], high[None], variables, Definitions(missing=-999))[0] == (
        "Jet_pt[0] > 2.5000001192092896 && Jet_pt[0] <= 3.4028235e38 && "
        "eta >= -3.4028235e38 && eta <= 0.30000002682209015 && eta != -999"
    )


def test_steps_inside_others_are_left_out():
    low = np.float32([[1, 5], [2, 6], [4, 2], [1, 5]])
    text = readable(low, np.full_like(low, np.inf), [Variable("x", "x"), Variable("y", "y")])
    assert text == "(x > 1.0 && y > 5.0) || (x > 4.0 && y > 2.0)"


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("Good_pt[0]", "objects"),
        ("lead", "objects"),
        ("nGood", "objects"),
        ("`b tag` + 1", "quote"),
        ("mass (GeV)", "quote"),
        ("jet1_b-tag", "minus sign"),
        ("Jet_pt[0] - met", None),
        ("met", None),
    ],
)
def test_what_root_cannot_read_gets_a_warning(expression, reason):
    definitions = Definitions(define={"lead": "Good_pt[0]"}, objects={"Good": Collection("Jet")})
    warnings = beyond_root([Variable("x", expression)], definitions)
    assert [reason in warning for warning in warnings] == ([True] if reason else [])
