"""Ntuples and a forest for the benchmarks of `apply`."""

from pathlib import Path

import numpy as np
import uproot

import mvatool
from benchmarks.harness import synthetic

NAMES = [f"x{k}" for k in range(28)]
BLOCK = 100_000


def write_root(path, events, compression=None, seed=0):
    """`events` entries. One block of them is repeated, which makes no difference to reading."""
    x, label = synthetic(min(events, BLOCK), seed=seed)
    columns = dict(zip(NAMES, x, strict=True)) | {"label": label}
    with uproot.recreate(path, compression=compression) as file:
        file.mktree("events", columns)
        for _ in range(events // BLOCK - 1):
            file["events"].extend(columns)
    return path


def train_forest(folder, trees=800, depth=3):
    sample = {"files": str(write_root(folder / "training.root", 50_000, seed=1))}
    job = {
        "output": str(folder / "results"),
        "samples": {
            "signal": sample | {"cut": "label == 0"},
            "background": sample | {"cut": "label == 1"},
        },
        "variables": NAMES,
        "methods": {"bdt": {"trees": trees, "depth": depth, "learning_rate": 0.1}},
    }
    mvatool.train(job, plots=False)
    return Path(job["output"], "weights", "bdt.weights.npz")


def column(path, name, tree="mva", entries=None):
    with uproot.open(path) as file:
        return np.asarray(file[tree][name].array(library="np", entry_stop=entries))
