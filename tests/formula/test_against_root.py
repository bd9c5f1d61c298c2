"""Real ROOT is the reference: its recorded values, and random expressions."""

import json
import random
import re

import awkward as ak
import numpy as np
import pytest
import uproot

from mvatool.errors import UserError
from mvatool.formula import (
    Collection,
    Definitions,
    Scope,
    branches_needed,
    expand,
    guarded,
    presence,
)
from mvatool.formula.functions import FUNCTIONS

AS_ROOT = Definitions(propagate_missing=False)
ENTRIES = 40

EVALUATE = """
import json, sys, ROOT
ROOT.gErrorIgnoreLevel = ROOT.kFatal
file = ROOT.TFile(sys.argv[1])
tree = file.Get("t")
ROOT.gInterpreter.Declare('''
std::vector<double> evaluate(TTree *tree, const char *text) {
    TTreeFormula formula("f", text, tree);
    std::vector<double> values;
    for (Long64_t entry = 0; formula.GetNdim() && entry < tree->GetEntries(); ++entry) {
        tree->GetEntry(entry);
        values.push_back(formula.GetNdata() ? formula.EvalInstance(0) : NAN);
    }
    return values;
}''')
results = [list(ROOT.evaluate(tree, text)) for text in json.load(open(sys.argv[2]))]
json.dump(results, open(sys.argv[2], "w"))
"""


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(1)
    counts = rng.integers(0, 5, ENTRIES)

    def jagged(values):
        return ak.unflatten(values, counts)

    def with_gaps(values):
        return np.where(rng.random(len(values)) < 0.25, -999.9, values).astype(np.float32)

    return {
        "x": rng.normal(0, 2, ENTRIES).astype(np.float32),
        "y": rng.normal(1, 1, ENTRIES),
        "n": rng.integers(0, 4, ENTRIES).astype(np.uint32),
        "k": rng.integers(-9, 9, ENTRIES).astype(np.int32),
        "ok": rng.random(ENTRIES) < 0.5,
        "u": with_gaps(rng.normal(size=ENTRIES)),
        "v": with_gaps(rng.normal(size=ENTRIES)),
        "J_pt": jagged(rng.exponential(3, counts.sum()).astype(np.float32)),
        "J_eta": jagged(rng.normal(size=counts.sum()).astype(np.float32)),
        "J_phi": jagged(rng.uniform(-3, 3, counts.sum()).astype(np.float32)),
        "J_mass": jagged(rng.random(counts.sum()).astype(np.float32)),
        "J_id": jagged(rng.integers(0, 8, counts.sum()).astype(np.int32)),
        "J_tag": jagged(with_gaps(rng.random(counts.sum()))),
        "grid": rng.normal(size=(ENTRIES, 2, 3)),
    }


@pytest.fixture
def in_root(root, columns, tmp_path):
    """ROOT's values for each expression, and none if it refuses."""
    with uproot.recreate(tmp_path / "t.root") as file:
        file.mktree("t", columns, counter_name=lambda name: f"n_{name}")

    def evaluate(expressions):
        (tmp_path / "io.json").write_text(json.dumps(expressions))
        root.python(EVALUATE, tmp_path / "t.root", tmp_path / "io.json")
        return [np.array(values) for values in json.loads((tmp_path / "io.json").read_text())]

    return evaluate


def agree(ours, theirs):
    return np.isclose(ours, theirs, rtol=1e-9, atol=1e-9, equal_nan=True)


def test_recorded_values(shared):
    refused, changed = set(), set()
    cases = json.loads((shared / "formulas.json").read_text())
    trees = {}
    for name, tree in {(case["file"], case["tree"]) for case in cases}:
        trees[name] = uproot.open(shared / "data" / "uproot-samples" / name)[tree]
    for case in cases:
        expression = case["expression"]
        theirs = np.array([np.nan if value is None else float(value) for value in case["values"]])
        tree = trees[case["file"]]
        names = branches_needed([expression], AS_ROOT, tree.keys())
        columns = {name: tree[name].array(entry_stop=len(theirs)) for name in names}
        entries = range(len(theirs))
        assert agree(Scope(columns, entries, AS_ROOT).numbers(expression), theirs).all(), expression
        try:
            same = agree(Scope(columns, entries, Definitions()).numbers(expression), theirs)
        except UserError:
            refused.add(expression)
            continue
        assert same[np.isfinite(theirs)].all(), expression
        changed |= set() if same.all() else {expression}
    assert refused == {"0<NJet<2", "NPrimaryVertices%4*2", "Jet_jetId[0]&2==2"}
    assert changed == {
        "NJet>0?Jet_E[0]:-1",
        "nJet==0||Jet_pt[0]>30",
        "TMath::Log(NJet)",
        "Alt$(GenJet_pt[Jet_genJetIdx[0]],-1)",
    }


def random_expression(rng, depth, atoms=("x", "y", "n", "k", "ok", "J_pt[0]", "grid[1][2]")):
    """Mostly without brackets, so that it tests precedence too."""
    if depth == 0:
        return rng.choice([*atoms, *atoms, "2", "0.5", "3", "1e-1", "Entry$"])

    def part(atoms=atoms):
        return random_expression(rng, rng.randrange(depth), atoms)

    def elements():
        return f"J_eta{rng.choice('+*>')}({part(('J_pt', 'J_id', 'x', 'Iteration$'))})"

    forms = [
        *[lambda: part() + rng.choice([*"+-*/+-*/", "&&", "||"]) + part()] * 6,
        *[lambda: f"({part()}{rng.choice(['<', '<=', '>', '>=', '==', '!='])}{part()})"] * 2,
        lambda: f"({rng.choice(atoms)}{rng.choice('<>')}{rng.choice(atoms)}&&{part()})",
        lambda: f"(-{part()})",
        lambda: f"(!{part()})",
        lambda: f"{part()}{rng.choice(['^', '**'])}{rng.choice(['2', '3', '-1', '0.5'])}",
        lambda: f"(k*{rng.choice(atoms)}%{rng.choice('2357')}+{part()})",
        lambda: f"(({rng.choice(['k&', 'n|', '-n<<', 'n+9>>', 'n*3<<'])}n)&255)",
        lambda: f"(({part()})?({part()}):({part()}))",
        lambda: f"{rng.choice(['min', 'max', 'TMath::Min', 'TMath::Max'])}({part()},{part()})",
        lambda: f"{rng.choice(['sqrt', 'log', 'abs', 'acos', 'sq', 'tanh', 'atan'])}({part()})",
    ]
    if "J_pt" not in atoms:
        forms += [
            lambda: f"{rng.choice(['Sum$', 'Max$', 'Min$', 'Length$'])}({elements()})",
            lambda: f"{rng.choice(['MaxIf$', 'MinIf$'])}(J_pt,J_eta>{rng.choice(atoms[:4])})",
            lambda: f"Alt$(J_eta[{rng.randrange(3)}],{rng.choice(atoms[:4])})",
        ]
    return rng.choice(forms)()


def test_random_expressions(columns, in_root):
    rng = random.Random(1)
    expressions = list(dict.fromkeys(random_expression(rng, 4) for _ in range(3000)))
    as_root, strict = (Scope(columns, range(ENTRIES), d) for d in (AS_ROOT, Definitions()))
    compared, different = 0, []
    for expression, theirs in zip(expressions, in_root(expressions), strict=True):
        if len(theirs):
            compared += 1
            ours = strict.numbers(expression)
            if not agree(as_root.numbers(expression), theirs).all():
                different.append(expression)
            elif not agree(ours, theirs)[np.isfinite(theirs) & np.isfinite(ours)].all():
                different.append(f"under rule 6: {expression}")
    assert not different, sorted(different, key=len)[:20]
    assert compared > 0.9 * len(expressions) > 1500


def test_precedence_of_every_pair_of_operators(columns, in_root):
    operators = ["||", "&&", "|", "&", "<", ">", "<=", ">=", "==", "!=", "+", "-", "%", "<<", ">>"]
    operators += ["*", "/", "^"]
    expressions = [
        f"{sign}n{first}{middle}{second}2"
        for first in operators
        for second in operators
        for middle in ([5] if first == "%" else [1, 3])  # % 0 crashes ROOT
        for sign in ("", "-", "!")
    ]
    scope = Scope(columns, range(ENTRIES), AS_ROOT)
    for expression, theirs in zip(expressions, in_root(expressions), strict=True):
        if re.search(r"(<<|>>)\d(<<|>>)|<<\d<2|>>\d>2", expression):
            with pytest.raises(UserError, match="erratically"):
                scope.numbers(expression)
        elif len(theirs):
            assert agree(scope.numbers(expression), theirs).all(), expression


def test_every_function_as_it_is_written_for_root(columns, in_root):
    arguments = ["x/3", "n+1", "2", "1"]
    whole = {"TMath::Prob": "abs(x),n", "TMath::Binomial": "n,2", "TMath::Range": "-1,n,x"}
    whole |= {"TMath::Factorial": "n", "TMath::Poisson": "n,abs(x)"}
    whole |= dict.fromkeys(
        ["TMath::Gamma", "TMath::LnGamma", "std::tgamma", "std::lgamma"], "n+0.5"
    )
    whole |= dict.fromkeys(["TMath::ErfInverse", "TMath::NormQuantile"], "0.1+n/5")
    expressions = [
        f"{name}({whole.get(name, ','.join(arguments[:count]))})"
        for name, function in FUNCTIONS.items()
        for count in function.arguments
    ]
    expressions += ["deltaR(J[0], J[1])", "mass(J[0], J[1])", "deltaPhi(3*x, y)", "TMath::Odd(k)"]
    expressions += ["std::max(x, y)", "- -x", "ok ? n ? x : y : true", "J_pt.size()", "J_pt.at(1)"]
    expressions += ["Sum$(J_pt/Length$)", "Sum$(grid)", "Sum$(grid[][1])", "Max$(grid[1])"]
    expressions += ["int(x*2)", "sign(k)", "k|0", "k>>1", "0x10&k", "pi*`x`", "Alt$(J_pt, 7)"]
    scope = Scope(columns, range(ENTRIES), AS_ROOT)
    results = zip(expressions, in_root([expand(e, AS_ROOT) for e in expressions]), strict=True)
    assert [e for e, v in results if not (len(v) and agree(scope.numbers(e), v).all())] == []


def test_cut_strings_select_the_same_events(columns, in_root):
    definitions = Definitions(
        missing=-999.9,
        define={"s": "u + v", "twice": "2*s", "tagged": "Sum$(J_tag > 0.5)"},
        objects={"Good": Collection("J", "J_pt > 2"), "Light": Collection("J", "J_tag < 0.5")},
    )
    expressions = [
        "nLight",
        "twice",
        "-s",
        "tagged",
        "J_tag[0]*x",
        "u > 0 || v > 0",
        "u > 0 && v > 0",
    ]
    expressions += [
        "ok ? u : v",
        "MaxIf$(J_tag, J_pt > 2)",
        "nGood",
        "(u > 0 || v > 0) && u < v && ok",
    ]
    cuts = [
        " && ".join([f"{guarded(e, definitions).value} < 0.7", *presence(e, definitions)])
        for e in expressions
    ]
    scope = Scope(columns, range(ENTRIES), definitions)
    for expression, theirs in zip(expressions, in_root(cuts), strict=True):
        ours = scope.numbers(expression) < 0.7
        assert 0 < ours.sum() < ENTRIES
        assert np.array_equal(ours, theirs == 1), expression
