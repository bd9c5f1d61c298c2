"""Expressions

Cuts and variables on a million NanoAOD-like events, on one thread. Against ROOT, both sides read
the same uncompressed file, and ROOT uses `TTree::Draw`, which is TTreeFormula in a compiled loop.
The other rows start from arrays in memory, in chunks of the size that `apply` uses.
"""

import json
import subprocess
from dataclasses import replace

import awkward as ak
import numpy as np
import uproot

from benchmarks.harness import Row, root_python, seconds
from mvatool.formula import Collection, Definitions, Scope, Variable, branches_needed

EVENTS, CHUNK = 1_000_000, 100_000
DRAWN = {
    "arithmetic": "sqrt(x0^2 + x1^2)*(x2 > 0 && abs(x3) < 2) + log(met)",
    "a sum over jets": "Sum$(Jet_pt*(Jet_pt > 30 && abs(Jet_eta) < 2.4))",
    "the leading jets": "Alt$(Jet_pt[0]*cosh(Jet_eta[0]) + Jet_pt[1], 0)",
}
DRAW = """
import json, sys, time, numpy, ROOT
file = ROOT.TFile(sys.argv[1])
tree = file.Get("t")
tree.SetEstimate(-1)
results = []
for expression in sys.argv[2:]:
    times = []
    for _ in range(2):
        started = time.perf_counter()
        rows = tree.Draw(expression, "", "goff")
        times.append(time.perf_counter() - started)
    results.append([min(times), numpy.frombuffer(tree.GetV1(), count=rows).sum()])
print(json.dumps(results))
"""
OBJECTS = Definitions(
    define={"ht": "Sum$(Good_pt)"},
    objects={"Good": Collection("Jet", "Jet_pt > 30 && abs(Jet_eta) < 2.4", "-Jet_pt")},
)
OF_JETS = ["ht", "nGood", "Good_pt[1]", "Good_eta[0]"]
OTHERS = ["log(met)", "met/ht", "deltaPhi(x0, x1)", "deltaR(x0, x1, x2, x3)", "atan2(x4, x5)"]


def events():
    rng = np.random.default_rng(0)
    counts = rng.poisson(5, EVENTS)
    columns = {f"x{k}": rng.standard_normal(EVENTS, np.float32) for k in range(28)}
    columns["met"] = rng.exponential(50, EVENTS).astype(np.float32) + 1
    for name, values in (
        ("pt", rng.exponential(40, counts.sum())),
        ("eta", rng.normal(0, 2, counts.sum())),
    ):
        columns[f"Jet_{name}"] = ak.unflatten(values.astype(np.float32), counts)
    starts = range(0, EVENTS, CHUNK)
    return [
        {
            name: ak.to_packed(v[k : k + CHUNK]) if v.ndim > 1 else v[k : k + CHUNK]
            for name, v in columns.items()
        }
        for k in starts
    ]


def variables(expressions):
    return [Variable(expression, expression) for expression in expressions]


def against_root(chunks, path):
    names = branches_needed(DRAWN.values(), Definitions(), chunks[0])
    with uproot.recreate(path, compression=None) as file:
        file.mktree("t", {name: chunks[0][name] for name in names})
        for chunk in chunks[1:]:
            file["t"].extend({name: chunk[name] for name in names})
    command = [root_python(), "-c", DRAW, path, *DRAWN.values()]
    drawn = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    def total(expression):
        with uproot.open(path, array_cache=None) as file:
            needed = branches_needed([expression], Definitions(), names)
            read = file["t"].iterate(needed, step_size=CHUNK, how=dict)
            return sum(
                Scope(c, range(CHUNK), Definitions()).numbers(expression).sum() for c in read
            )

    for (work, expression), (theirs, expected) in zip(DRAWN.items(), drawn, strict=True):
        ours, found = seconds(lambda expression=expression: total(expression))
        check = f"sums {found:.10g} and {expected:.10g}"
        yield Row(f"Read and compute {work}", ours, "TTree::Draw", theirs, 2, check)


def plain_branches(chunks):
    names = [f"x{k}" for k in range(28)]
    ours, found = seconds(
        lambda: [
            Scope(c, range(CHUNK), Definitions()).table(variables(names))[-1, -1] for c in chunks
        ],
        7,
    )
    theirs, expected = seconds(lambda: [np.stack([c[n] for n in names])[-1, -1] for c in chunks], 7)
    check = "equal" if found == expected else "DIFFERENT"
    yield Row("28 plain branches, checked for gaps", ours, "an unchecked copy", theirs, None, check)


def by_hand(chunk):
    pt, eta = chunk["Jet_pt"], chunk["Jet_eta"]
    good = (pt > 30) & (abs(eta) < 2.4)
    pt, eta = pt[good], eta[good]
    order = ak.argsort(pt, ascending=False)
    second, first = ak.pad_none(pt[order], 2)[:, 1], ak.firsts(eta[order])
    columns = ak.sum(pt, axis=1), ak.num(pt), second, first
    return np.array([ak.fill_none(column, np.nan).to_numpy() for column in columns], np.float32)


def objects(chunks):
    ours, found = seconds(
        lambda: [Scope(c, range(CHUNK), OBJECTS).table(variables(OF_JETS)) for c in chunks]
    )
    theirs, expected = seconds(lambda: [by_hand(chunk) for chunk in chunks])
    check = "equal" if np.allclose(found, expected, equal_nan=True) else "DIFFERENT"
    yield Row("Select, sort and index jets", ours, "awkward, by hand", theirs, 2, check)


def variations(chunks):
    """Four that move the jets, and so redo the objects, and six that move something else."""
    moved = ["Jet_pt"] * 4 + ["met"] * 4 + ["x0"] * 2
    varied = [
        replace(OBJECTS, replace={name: f"{name}*{1 + k / 100}"}) for k, name in enumerate(moved, 1)
    ]
    inputs = variables(OF_JETS + OTHERS)

    def together(chunk):
        nominal = Scope(chunk, range(CHUNK), OBJECTS)
        return [np.nansum(nominal.varied(each).table(inputs)[:, :999]) for each in varied]

    def apart(chunk):
        tables = (Scope(chunk, range(CHUNK), each).table(inputs) for each in varied)
        return [np.nansum(table[:, :999]) for table in tables]

    ours, found = seconds(lambda: list(map(together, chunks)), 2)
    theirs, expected = seconds(lambda: list(map(apart, chunks)), 2)
    check = "equal" if found == expected else "DIFFERENT"
    yield Row("Variables of ten variations", ours, "one at a time", theirs, 1.5, check)


def run(folder):
    chunks = events()
    yield from against_root(chunks, folder / "events.root")
    yield from plain_branches(chunks)
    yield from objects(chunks)
    yield from variations(chunks)
