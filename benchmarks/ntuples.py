"""Ntuples, a forest and a bare read, for the benchmarks of `apply`."""

import sys
from functools import cache
from pathlib import Path

import uproot

import mvatool
from benchmarks.harness import synthetic

BLOCK = 100_000

# uproot at its best: libdeflate, no cache, and steps that end where the baskets do.
READING = f"""
import sys, uproot
uproot.compression._DecompressZLIB.library = "deflate"
def blocks(path):
    with uproot.open(path, array_cache=None, handler=uproot.MemmapSource) as file:
        tree = file["events"]
        branches = tree.values(filter_name="x*")
        for start in range(0, tree.num_entries, {BLOCK}):
            span = dict(entry_start=start, entry_stop=start + {BLOCK})
            yield [branch.array(library="np", **span) for branch in branches]
"""
BARE_READ = [
    sys.executable,
    "-c",
    f"{READING}\nfor path in sys.argv[1:]:\n for _ in blocks(path): pass",
]


def columns(events, variables=28, seed=0):
    x, label = synthetic(events, variables, seed)
    return {f"x{k}": values for k, values in enumerate(x)} | {"label": label}


def write_root(path, events, variables=28, seed=0):
    """One block of entries is repeated, which makes no difference to reading or scoring."""
    block = columns(min(events, BLOCK), variables, seed)
    uproot.ZLIB.library = "deflate"
    compression = uproot.ZLIB(1)
    compression.compress = cache(compression.compress)  # since the baskets repeat
    with uproot.recreate(path, compression=compression) as file:
        file.mktree("events", block)
        for _ in range(events // BLOCK - 1):
            file["events"].extend(block)
    return path


def train_forest(folder, variables=28, trees=800):
    """The weight file of a forest of depth 3, trained on `columns(50_000, variables, seed=1)`."""
    folder = folder / f"forest{variables}"
    folder.mkdir()
    sample = {"files": str(write_root(folder / "training.root", 50_000, variables, seed=1))}
    job = {
        "output": str(folder),
        "samples": {
            "signal": sample | {"cut": "label == 0"},
            "background": sample | {"cut": "label == 1"},
        },
        "split": {"test": 0.05},
        "variables": [f"x{k}" for k in range(variables)],
        "methods": {"bdt": {"trees": trees, "depth": 3, "learning_rate": 0.1}},
    }
    mvatool.train(job, plots=False)
    return Path(folder, "weights", "bdt.weights.npz")


def scores_in(path, entries=None):
    with uproot.open(path) as file:
        return file["mva"]["bdt"].array(library="np", entry_stop=entries)
