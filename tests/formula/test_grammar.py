import numpy as np
import pytest

from mvatool.errors import UserError
from mvatool.formula import (
    Definitions,
    Scope,
    branches_needed,
    check_syntax,
    names_in,
)


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("0<x<2", "Write 0 < x && x < 2"),
        ("0 < x <= 2", "Write 0 < x && x <= 2"),
        ("a==2 & b>0", "write a == 2 && b > 0"),
        ("id&2==2", "write (id & 2) == 2"),
        ("a%b*c", "a%(b*c). Write that, or (a%b)*c"),
        ("bits>>3>0", "Write (bits >> 3) > 0"),
        ("Sum$(pt[pt>30])", "Sum$(x*(cut))"),
        ("pt[-1]", "pt[Length$(pt)-1]"),
        ("(int)x", "int(x)"),
        ("x > 1 and y > 2", "column 7: write &&"),
        ("x > 1 && not y", "write ! for 'not'"),
        ("n = 2", "write =="),
        ("x > 1.5f", "without its suffix"),
        ("a +* b", "column 4\n    a +* b\n       ^"),
        ("log(x", "not closed"),
        ("x > 1 &&", "ends too soon"),
        ("TMath::Abss(x)", "Did you mean 'TMath::Abs'"),
        ("max(pt) > 1", "Max$(x)"),
        ("p4.Pt() > 1", "needs ROOT"),
        ("deltaR(a, b, c) > 1", "deltaR(eta1, phi1, eta2, phi2)"),
        ("__import__('os') > 1", "unknown function"),
        (" ", "empty"),
        pytest.param("x+" * 10_000 + "x", "limit is 20,000", id="long"),
        pytest.param("(" * 101 + "x" + ")" * 101, "more than 100 deep", id="deep"),
    ],
)
def test_refusals_say_what_to_write(expression, advice):
    with pytest.raises(UserError) as refusal:
        check_syntax(expression)
    assert advice in str(refusal.value)


@pytest.mark.parametrize(
    "title", ["jet1_b-tag", "lep pt (GeV)", "E/p", "m(jj)", "|eta|", "2jets", "K-", "p_{T}", "Δφ"]
)
def test_a_title_waits_for_the_file(title):
    check_syntax(title)
    assert title in names_in([title])
    assert branches_needed([title], Definitions(), [title]) == [title]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        pytest.param("+".join(["x"] * 5000), 5000, id="sum"),
        pytest.param("-" * 3001 + "x", -1, id="signs"),
        pytest.param("x<0?0:" * 1000 + "7", 7, id="choices"),
        pytest.param("abs(" * 100 + "x" + ")" * 100, 1, id="calls"),
        pytest.param("*".join(["9e18"] * 1000), np.nan, id="overflow"),
    ],
)
def test_long_expressions_within_the_limits(expression, expected):
    values = Scope({"x": np.ones(1)}, range(1), Definitions()).numbers(expression)
    np.testing.assert_array_equal(values, [expected])
