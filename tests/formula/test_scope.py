import math
import operator
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mvatool.errors import UserError
from mvatool.formula import Definitions, Scope, Variable
from tests.toys import REPOSITORY

NAN = math.nan
COLUMNS = {
    "x": np.array([1, -4, np.nan, np.inf], np.float32),
    "s": np.array([2, -999.9, 3, -999.9], np.float32),
    "n": np.array([2, 0, 1, 3], np.uint32),
    "ok": np.array([True, False, False, True]),
    "label": np.array(["g", "h", None, "gg"], object),
    "pt": ak.Array([[50.0, 20.0], [], [-999.9], [10.0, 40.0, 30.0]]),
    "match": ak.Array([[1, -1], [], [0], [2, 7, 0]]),
    "other": ak.Array([[1.0], [2.0], [], [3.0, 4.0]]),
    "hits": ak.Array([[[1, 2], [3]], [], [[]], [[4], [], [5, 6]]]),
    "fixed": np.arange(8).reshape(4, 2),
    "gaps": ak.Array([1, None, 3, 4]),
    "holes": ak.Array([[1.0, None], None, [], [2.0]]),
    "E/p": np.array([1.0, 2, 3, 4]),
    "lep pt (GeV)": np.array([5.0, 6, 7, 8]),
}


def scope_of(columns=COLUMNS, first=0, **definitions):
    rows = len(next(iter(columns.values())))
    return Scope(columns, range(first, first + rows), Definitions(**definitions))


CASES = [
    ("x", [1, -4, NAN, NAN]),
    ("1/x", [1, -0.25, NAN, NAN]),
    ("s*0", [0, NAN, 0, NAN]),
    ("s^0", [1, NAN, 1, NAN]),
    ("min(s, 1)", [1, NAN, 1, NAN]),
    ("!s", [0, NAN, 0, NAN]),
    ("s == -999.9", [0, 1, 0, 1]),
    ("-999.9 != pt[0]", [1, 0, 0, 1]),
    ("TMath::IsNaN(x)", [0, 0, 1, 1]),
    ("TMath::Log(n) < 9", [1, NAN, 1, 1]),
    ("ok || s > 2", [1, NAN, 1, 1]),
    ("s > 0 && ok", [1, 0, 0, NAN]),
    ("n > 1 ? pt[1] : -1", [20, -1, -1, 40]),
    ("s > 2 ? 1 : 0", [0, NAN, 1, NAN]),
    ("Alt$(s, Alt$(x, 7))", [2, -4, 3, 7]),
    ("5%n", [1, NAN, 0, 2]),
    ("n - 3", [-1, -3, -2, 0]),
    ("ok + ok", [2, 0, 0, 2]),
    ("pt[n - 1]", [20, NAN, NAN, 30]),
    ("Sum$(pt)", [70, 0, NAN, 80]),
    ("Sum$(Alt$(pt[match], 0))", [20, 0, 0, 40]),
    ("Sum$(Alt$(pt, 0)*n)", [140, 0, 0, 240]),
    ("Sum$(match + Alt$(other, 100))", [101, 0, 100, 116]),
    ("MaxIf$(pt, pt < 45)", [20, 0, 0, 40]),
    ("Min$(match)", [-1, 0, 0, 0]),
    ("Sum$(Iteration$*(pt == Max$(pt)))", [0, 0, NAN, 1]),
    ("Length$(pt) + @pt.size() + pt.size()", [6, 0, 3, 9]),
    ("pt[pt[1] > pt[0]]", [50, NAN, NAN, 40]),
    ("hits[0][1]", [2, NAN, NAN, NAN]),
    ("Sum$(hits)", [6, 0, 0, 15]),
    ("Sum$(hits[2]) + hits[0].size()", [2, 0, 0, 12]),
    ("Sum$(Alt$(hits[][0], 0))", [4, 0, 0, 9]),
    ("Sum$(hits*match)", [0, 0, 0, 8]),
    ("fixed[1] + Sum$(fixed)", [2, 8, 14, 20]),
    ("gaps + 1", [2, NAN, 4, 5]),
    ("Sum$(holes)", [NAN, 0, 0, 2]),
    ('label == "g"', [1, 0, NAN, 0]),
    ("label != 'g' && strstr(label, \"g\")", [0, 0, NAN, 1]),
    ("E/p", [1, 2, 3, 4]),
    ("lep pt (GeV)", [5, 6, 7, 8]),
    ("`lep pt (GeV)` - `E/p`", [4, 4, 4, 4]),
    ("2^3^2", [64] * 4),
    ("1/0 + 7%0", [NAN] * 4),
]


@pytest.mark.parametrize(("expression", "expected"), CASES)
def test_values(expression, expected):
    assert_array_equal(scope_of(missing=-999.9).numbers(expression), expected)


@pytest.mark.parametrize("rows", [range(0), range(1, 2), range(2, 4)])
def test_values_do_not_depend_on_the_chunk(rows):
    chunk = {name: values[rows.start : rows.stop] for name, values in COLUMNS.items()}
    table = scope_of(chunk, missing=-999.9).table([Variable("v", e) for e, _ in CASES])
    assert table.dtype == np.float32
    assert_array_equal(table, [expected[rows.start : rows.stop] for _, expected in CASES])


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("pt", r"one value per event.*pt\[0\].*Sum\$\(pt\)"),
        ("hits[0]", "one value per event"),
        ("Sum$(pt*other)", "different lengths"),
        ("Sum$(pt[match > 0 && pt > 1])", r"Sum\$\(x\*\(cut\)\)"),
        ("x[0]", "only an array"),
        ("pt[0][0]", "too many indices"),
        ("label", "text, not a number"),
        ("label + 1", "compare"),
        ('n == "1"', "text with a number"),
        ("nn + 1", "no branch 'nn'. Did you mean 'n'"),
    ],
)
def test_refusals(expression, message):
    with pytest.raises(UserError, match=message):
        scope_of().numbers(expression)


def test_records_are_refused_and_an_empty_column_has_no_type():
    with pytest.raises(UserError, match="neither numbers nor text"):
        scope_of({"p4": ak.Array([[{"x": [1]}, {"x": []}]])}).numbers("p4[0]")
    assert scope_of({"label": np.zeros(0)}).passes('label == "g"').shape == (0,)


@pytest.mark.parametrize("offsets", [[0, 9, 2], [0, 1, 9]])
def test_damaged_offsets_are_refused(offsets):
    content = ak.contents.NumpyArray(np.ones(3))
    column = ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), content))
    with pytest.raises(UserError, match="damaged"):
        scope_of({"x": column}).numbers("Sum$(x)")


def test_cuts_fail_where_missing():
    assert scope_of().passes("!(x > 0)").tolist() == [False, True, False, False]


def test_table_sentinels_and_overflow():
    widened = COLUMNS["s"].astype(float)
    columns = COLUMNS | {"big": np.array([1e300, -1e39, 1, 2]), "widened": widened}
    variables = [Variable("a", "s"), Variable("b", "s", 2), Variable("c", "big")]
    variables += [Variable("d", "widened"), Variable("e", "n + 1", 0), Variable("f", "x")]
    expected = [[2, NAN, 3, NAN], [NAN, -999.9, 3, -999.9], [NAN, NAN, 1, 2], [2, NAN, 3, NAN]]
    expected += [[3, NAN, 2, 4], [1, -4, NAN, NAN]]
    assert_array_equal(scope_of(columns, missing=-999.9).table(variables), np.float32(expected))
    assert COLUMNS["x"][3] == np.inf


@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8", "<i2", ">i4", ">i8", "<u8", "?"])
@pytest.mark.parametrize("missing", [None, 1, 2**24, 0.1, -999])
def test_a_plain_branch_equals_the_same_branch_computed(dtype, missing):
    floats = [0.1, 0.1 + 1e-12, -999, 1e300, -np.inf, NAN] if "f" in dtype else []
    with np.errstate(over="ignore"):
        whole = np.array([0, 1, 2**24, 2**24 + 1, 2**60 + 2**36 + 1]).astype(dtype)
        column = np.concatenate([whole, np.array(floats).astype(dtype)], dtype=dtype)
    scope = scope_of({"x": column}, missing=missing)
    plain, computed = scope.table([Variable("a", "x"), Variable("b", "(x)")])
    assert plain.tobytes() == computed.tobytes()


def test_reading_as_root_does():
    scope = scope_of(missing=-999.9, propagate_missing=False)
    table = scope.table([Variable("v", e) for e in ("x", "s", "n > 1 ? pt[1] : -1", "0<n<2")])
    expected = [COLUMNS["x"], COLUMNS["s"], [20, NAN, NAN, 40], [0, 1, 1, 0]]
    assert_array_equal(table, np.float32(expected))
    assert_array_equal(scope.numbers("Sum$(other*match)"), [1, 0, 0, 34])


def test_columns_keep_their_type():
    scope = scope_of(first=2**40, missing=-999.9)
    for name in "x", "s", "n", "ok":
        assert_array_equal(scope.column(name), COLUMNS[name], strict=True)
    assert scope.column("Entry$").tolist() == [2**40 + k for k in range(4)]
    assert scope.column("label").tolist() == ["g", "h", "", "gg"]
    assert_array_equal(scope.column("gaps"), [1, NAN, 3, 4])


def c_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.integers(2**52, 2**64 - 1) | st.integers(0, 99), min_size=2, max_size=2),
    st.lists(st.integers(-(2**63), 2**63 - 1).filter(bool), min_size=2, max_size=2),
)
def test_integers_are_exact(events, runs):
    scope = scope_of({"event": np.array(events, np.uint64), "run": np.array(runs, np.int64)})
    references = {
        "event%5": lambda e, r: e % 5,
        "event/10%10": lambda e, r: e // 10 % 10,
        "int(event/run)%1000": lambda e, r: e // abs(r) % 1000 * (1 if r > 0 else -1),
        "(event + 1 - event)*run%7": lambda e, r: r - 7 * c_quotient(r, 7),
        "(abs(run)*2^32 + event)%1000003": lambda e, r: (abs(r) * 2**32 + e) % 1000003,
        "event >> 3 & 0xff": lambda e, r: e >> 3 & 0xFF,
        "event > run": operator.gt,
        "max(event, run)": max,
        f"event == {events[0]}": lambda e, r: e == events[0],
    }
    for expression, reference in references.items():
        assert scope.column(expression).tolist() == list(
            map(reference, events, runs, strict=True)
        ), expression


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1/n", {"division by zero": 1}),
        ("sqrt(x) + log(n)", {"sqrt of a negative": 1, "log of zero or less": 1}),
        ("n > 0 ? 1/n : 0", {}),
        ("n > 0 && 1/n > 1", {}),
        ("n == 0 || 1/n > 1", {}),
        ("(n > 0)*log(n)", {}),
        ("1/n > 1 && 2/n > 1", {"division by zero": 1}),
        ("pt[0]/n", {}),
        ("Sum$(1/match)", {"division by zero": 2}),
        ("MaxIf$(1/match, match != 0)", {"MaxIf$ of nothing": 2}),
    ],
)
def test_rescues_count_where_they_matter(expression, expected):
    scope = scope_of()
    for _ in range(2):
        scope.numbers(expression)
    assert scope.rescued() == {(expression, kind): count for kind, count in expected.items()}


def test_rescues_of_selected_rows():
    scope = scope_of()
    scope.numbers("log(n)")
    selected = scope.passes("1/n > 0")
    assert scope.rescued(selected) == {("1/n > 0", "division by zero"): 1}


def test_kinematics_against_four_vectors():
    rng = np.random.default_rng(0)
    pt, eta, phi, m = rng.uniform([1, -3, -math.pi, 0], [99, 3, math.pi, 9], (2, 50, 4)).T
    scope = scope_of({"J_pt": pt, "J_eta": eta, "J_phi": phi, "J_mass": m})
    p = np.array([pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)])
    energy = np.sqrt((p**2).sum(0) + m**2)
    mass = np.sqrt(energy.sum(1) ** 2 - (p.sum(2) ** 2).sum(0))
    turn = np.angle(np.exp(1j * (phi[:, 0] - phi[:, 1])))
    assert_allclose(scope.numbers("mass(J[0], J[1])"), mass)
    assert_allclose(scope.numbers("deltaPhi(J_phi[0], J_phi[1])"), turn)
    distance = scope.numbers("deltaR(J_eta[0], J_phi[0], J_eta[1], J_phi[1])")
    assert_allclose(distance, np.hypot(turn, eta[:, 0] - eta[:, 1]))


def test_plain_branches_need_no_heavy_imports():
    script = """
import sys, numpy
from mvatool.formula import *
scope = Scope({"x": numpy.ones(2), "a b": numpy.ones(2)}, range(2), Definitions())
scope.table([Variable("x", "x"), Variable("y", "a b")]), names_in(["x"]), check_syntax("x")
assert "lark" not in sys.modules
scope.numbers("sqrt(x)")
assert not {"awkward", "scipy", "pydantic"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=REPOSITORY)
