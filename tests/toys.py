"""Small data sets with known answers, and short ways to train on them."""

from pathlib import Path

import numpy as np
import uproot
from scipy.special import expit
from threadpoolctl import threadpool_limits

from mvatool.compose.fitting import fit_events
from mvatool.compose.recipe import Recipe
from mvatool.formula import Variable
from mvatool.methods.base import Context

REPOSITORY = Path(__file__).parent.parent
SAMPLE_DATA = REPOSITORY / "sample_data"

SHIFT = {"a": 1.2, "b": 0.6, "c": 0.0}
QUICK_BNN = {"hidden": [4], "chains": 1, "warmup": 20, "samples": 8, "leaps": 5, "thin": 1}


def gaussians(count, signal, seed):
    """Branches a, b and c of unit Gaussians, shifted for signal, with weights and event numbers."""
    rng = np.random.default_rng(seed)
    columns = {name: rng.normal(shift * signal, 1, count) for name, shift in SHIFT.items()}
    event = np.arange(count, dtype=np.uint64) + np.uint64(2**60 + seed * 10**7)
    return columns | {"w": rng.uniform(0.5, 1.5, count), "event": event}


def exact_d(columns):
    """D(x) for `gaussians`."""
    return expit(sum(shift * (columns[name] - shift / 2) for name, shift in SHIFT.items()))


def write_tree(path, columns, tree="events"):
    with uproot.recreate(path) as file:
        file.mktree(tree, columns)
    return str(path)


def read_tree(path, tree="mva"):
    with uproot.open(path) as file:
        return file[tree].arrays(library="np")


def two_class_job(folder, signal, background, methods, **keys):
    """A job on these two sets of branches, whose files and results go to `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    return {
        "output": str(folder / "results"),
        "samples": {
            "signal": {"files": write_tree(folder / "signal.root", signal)},
            "background": {"files": write_tree(folder / "background.root", background)},
        },
        "weight": "w",
        "variables": list(SHIFT),
        "methods": methods,
    } | keys


def fit(kind, events, task="classification", threads=1, seed=1, **options):
    """The `Fit` of one method on `Events`, with all the steps around it but without files."""
    variables = tuple(Variable(f"x{k}", f"x{k}") for k in range(len(events.table)))
    context = Context(task, variables, int(events.label.max()) + 1, seed, threads)
    with threadpool_limits(1):
        return fit_events(Recipe.of(kind, **options), events, context)


def signed_auc(score, label, weight=None):
    """The area under the ROC curve, by a plain sum that also takes negative weights."""
    weight = np.ones(len(score)) if weight is None else weight
    _, rank = np.unique(score, return_inverse=True)
    signal, background = (np.bincount(rank, weight * (label == k)) for k in (0, 1))
    return signal @ (np.cumsum(background) - background / 2) / signal.sum() / background.sum()
