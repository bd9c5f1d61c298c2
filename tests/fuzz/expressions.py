"""The target for expressions, whose values must also not depend on the chunk."""

from contextlib import suppress

import numpy as np

from mvatool.errors import UserError
from mvatool.formula import (
    Collection,
    Definitions,
    Scope,
    Variable,
    branches_needed,
    names_in,
    presence,
)
from mvatool.formula.functions import FUNCTIONS, OPERATIONS
from tests.formula import test_scope

COLUMNS = test_scope.COLUMNS | {f"J_{name}": test_scope.COLUMNS[name] for name in ("pt", "hits")}
SLIPS = ["", *"()[],.$@`'\":?e0 \0é", "->", "0x"]
RARELY = [False] * 4 + [True]
ATOMS = ["x", "s", "n", "ok", "label", "pt", "match", "other", "hits", "fixed", "gaps", "holes"]
ATOMS += ["0", "1", "2", "0.5", "1e308", "18446744073709551615", "-999.9", '"g"', "Entry$"]
ATOMS += ["Iteration$", "Length$", "G_pt", "nG", "G_hits", "d", "true", "`E/p`"]
OPERATORS = [*"+-*/%^&|<>", "&&", "||", "==", "!=", "<<", ">>"]


def any_expression(pick, depth):
    """Well formed, but with no regard for types, shapes or sizes."""
    if depth == 0:
        return pick(ATOMS)
    a, b, c = (any_expression(pick, pick(range(depth))) for _ in range(3))
    name = pick([*OPERATIONS, pick(list(FUNCTIONS))])
    count = OPERATIONS[name][1] if name in OPERATIONS else FUNCTIONS[name].arguments[-1]
    array = pick(["pt", "hits", "fixed", "G_pt", "G_hits", "d", "label"])
    forms = [f"({a}{pick(OPERATORS)}{b})", f"{name}({','.join([a, b, c, a][:count])})"] * 3
    forms += [f"({a}?{b}:{c})", f"-{a}", f"!{a}", f"Sum$({a})", f"Max$({a})", f"Alt$({a},{b})"]
    return pick([*forms, f"{array}[{a}]", f"{array}[{a}][{b}]", f"{array}[][{a}]"])


def expression(pick, folder):
    text = any_expression(pick, 3)
    if pick(RARELY):
        at = pick(range(len(text)))
        text = text[:at] + pick(SLIPS) + text[at + 1 :]
    cut, sort = (any_expression(pick, 1) if pick(RARELY) else "J_pt" for _ in range(2))
    definitions = Definitions(
        missing=-999.9,
        define={"d": any_expression(pick, 1)},
        objects={"G": Collection("J", cut, sort)},
        per=pick([None, None, "J", "G"]),
        propagate_missing=pick([True, True, False]),
    )
    names_in([text], definitions)
    with suppress(UserError):
        presence(text, definitions)
    branches_needed([text], definitions, COLUMNS)

    def scope_of(start, stop):
        columns = {name: values[start:stop] for name, values in COLUMNS.items()}
        return Scope(columns, range(start, stop), definitions)

    rows, variables = pick([0, 1, 4, 4]), [Variable("v", text)]
    scope = scope_of(0, rows)
    with np.errstate(all="warn", under="ignore"):  # NumPy's own setting: no warning may escape
        table = scope.table(variables)
        assert scope.column(text).shape == scope.passes(text).shape == table.shape[1:]
        scope.rescued(scope.passes(text))
    assert not (definitions.propagate_missing and np.isinf(table).any())
    halves = [scope_of(*ends).table(variables) for ends in ((0, rows // 2), (rows // 2, rows))]
    np.testing.assert_array_equal(np.hstack(halves), table, text)
