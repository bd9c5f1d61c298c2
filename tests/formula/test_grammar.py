import os
import random
from contextlib import suppress

import numpy as np
import pytest

from mvatool.errors import UserError
from mvatool.formula import (
    Collection,
    Definitions,
    Scope,
    Variable,
    branches_needed,
    check_syntax,
    names_in,
    presence,
)
from mvatool.formula.functions import FUNCTIONS, OPERATIONS
from tests.formula.test_scope import COLUMNS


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


ATOMS = ["x", "s", "n", "ok", "label", "pt", "match", "other", "hits", "fixed", "gaps", "holes"]
ATOMS += ["0", "1", "2", "0.5", "1e308", "18446744073709551615", "-999.9", '"g"', "Entry$"]
ATOMS += ["Iteration$", "Length$", "G_pt", "nG", "G_hits", "d", "true", "`E/p`"]
OPERATORS = [*"+-*/%^&|<>", "&&", "||", "==", "!=", "<<", ">>"]


def any_expression(rng, depth):
    """Well formed, but with no regard for types, shapes or sizes."""
    if depth == 0:
        return rng.choice(ATOMS)
    a, b, c = (any_expression(rng, rng.randrange(depth)) for _ in range(3))
    name = rng.choice([*OPERATIONS, rng.choice(list(FUNCTIONS))])
    count = OPERATIONS[name][1] if name in OPERATIONS else FUNCTIONS[name].arguments[-1]
    array = rng.choice(["pt", "hits", "fixed", "G_pt", "G_hits", "d", "label"])
    forms = [f"({a}{rng.choice(OPERATORS)}{b})", f"{name}({','.join([a, b, c, a][:count])})"] * 3
    forms += [f"({a}?{b}:{c})", f"-{a}", f"!{a}", f"Sum$({a})", f"Max$({a})", f"Alt$({a},{b})"]
    return rng.choice([*forms, f"{array}[{a}]", f"{array}[{a}][{b}]", f"{array}[][{a}]"])


def damaged(rng, text):
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(["", *"()[],.$@`'\":?e0 \0é", "->", "0x"]) + text[at + 1 :]


def test_fuzzed_expressions_give_a_result_or_a_refusal():
    """MVATOOL_FUZZ multiplies the effort."""
    rng = random.Random(0)
    columns = COLUMNS | {"J_pt": COLUMNS["pt"], "J_hits": COLUMNS["hits"]}
    evaluated = 0
    for _ in range(600 * int(os.environ.get("MVATOOL_FUZZ", "1"))):
        text = any_expression(rng, 3)
        text = damaged(rng, text) if rng.random() < 0.2 else text
        cut, sort = (any_expression(rng, 1) if rng.random() < 0.2 else "J_pt" for _ in range(2))
        definitions = Definitions(
            missing=-999.9,
            define={"d": any_expression(rng, 1)},
            objects={"G": Collection("J", cut, sort)},
            per=rng.choice([None, None, "J", "G"]),
            propagate_missing=rng.random() < 0.7,
        )
        names_in([text], definitions)
        with suppress(UserError):
            presence(text, definitions)
        rows = rng.choice([0, 1, 4, 4])
        scope = Scope({k: v[:rows] for k, v in columns.items()}, range(rows), definitions)
        try:
            branches_needed([text], definitions, columns)
            table = scope.table([Variable("v", text)])
            assert scope.column(text).shape == scope.passes(text).shape == table.shape[1:]
            scope.rescued(scope.passes(text))
        except UserError:
            continue
        except Exception as error:
            raise AssertionError(f"{text} on {rows} rows with {definitions}") from error
        assert not (definitions.propagate_missing and np.isinf(table).any())
        if rows == 4 and not definitions.per and "Entry$" not in f"{text}{definitions}":
            alone = Scope({k: v[3:] for k, v in columns.items()}, range(1), definitions)
            np.testing.assert_array_equal(alone.table([Variable("v", text)]), table[:, 3:], text)
        evaluated += 1
    assert evaluated > 150
