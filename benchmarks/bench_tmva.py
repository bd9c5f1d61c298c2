"""Models from TMVA

A BDT that TMVA trained (1,000 trees of depth 3 on 28 variables), applied on one thread. `apply` and
the compiled Reader loop are whole processes, which read the same zlib-compressed file and write a
friend tree. The exported header and the Reader are then called event by event on events in memory,
both compiled with -O2.
"""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import uproot

from benchmarks import tmva
from benchmarks.harness import MVATOOL, Row, process_seconds, seconds, synthetic
from mvatool.workflows.export import export
from mvatool.workflows.load import load

EVENTS, TRAINING_EVENTS, BASKET = 1_000_000, 4000, 50_000


def write(path, x):
    with uproot.recreate(path) as file:
        tree = file.mktree("events", {f"x{k}": "f4" for k in range(len(x))})
        for start in range(0, x.shape[1], BASKET):
            tree.extend({f"x{k}": row[start : start + BASKET] for k, row in enumerate(x)})
    return path


def prepare(folder):
    """The events, TMVA's weight file and the compiled loop."""
    x, label = synthetic(EVENTS)
    some, names = x[:, :TRAINING_EVENTS], [f"x{k}" for k in range(len(x))]
    classes = {
        name: (write(folder / f"{name}.root", some[:, label[:TRAINING_EVENTS] == k]), "events")
        for k, name in enumerate(("Signal", "Background"))
    }
    methods = {"BDT": ("BDT", "NTrees=1000:MaxDepth=3:MinNodeSize=2.5%")}
    weights = tmva.train(tmva.training(folder, classes, names, methods))["BDT"].weights
    export(weights, "cpp", folder / "model.h", force=True)
    source = shutil.copy(Path(__file__).with_name("reader_loop.cpp"), folder)
    return (
        write(folder / "events.root", x),
        weights,
        tmva.compile_against_root(source, folder / "loop"),
    )


def compare(folder, events, weights, loop):
    ours, theirs, root = folder / "ours.root", folder / "theirs.root", tmva.environment()
    fast = process_seconds(
        [*MVATOOL, "apply", weights, events, "-o", ours, "--force", "--threads", 1]
    )
    slow = process_seconds([loop, "apply", weights, events, theirs], repeats=1, **root)
    scores = [uproot.open(path)["mva"]["BDT"].array(library="np") for path in (ours, theirs)]
    check = f"scores differ by at most {np.abs(scores[0] - scores[1]).max():.0e}"
    yield Row(f"`apply` on {EVENTS:,} events", fast, "compiled Reader loop", slow, 25, check)

    printed = subprocess.check_output([loop, "calls", weights, events], env=root).split()
    slow, fast, worst = map(float, printed[-3:])
    check = f"scores differ by at most {worst:.0e}"
    yield Row("C++ header, one event", fast * 1e6, "TMVA::Reader", slow * 1e6, 3, check, "µs")

    loading, _ = seconds(lambda: load(weights))
    size = f"{weights.stat().st_size / 1e6:.1f} MB of XML"
    yield Row("Loading the 1,000 trees", loading, "the aim", 1.0, 1, size)


def run(folder):
    yield from compare(folder, *prepare(folder))
