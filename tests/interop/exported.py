"""Small trained models of every exportable kind, and the events on which exports are hardest."""

import dataclasses

import numpy as np

import mvatool
from mvatool.model.forest import Forest
from tests.toys import QUICK_BNN, write_tree

SENTINEL = -999
BRANCHES = ["a", "b", "c", "d"]
TREES = {"type": "bdt", "trees": 20, "depth": 4}
NETWORK = {"type": "mlp", "hidden": [8, 6], "epochs": 3}
PLAIN = NETWORK | {"prepare": "none", "transform": ["normalise"]}
REGIONS = [
    {"cut": "c > 0.5", "method": TREES},
    {"cut": "c < 0", "method": "fisher", "variables": ["a", "b"]},
]

# By job: its keys, the methods that TMVA can hold, and those that only C++ and ONNX can.
JOBS = {
    "plain": (
        {"missing": SENTINEL},
        {
            "bdt": TREES,
            "ada": TREES | {"boost": "adaboost"},
            "tree": {},
            "forest": {"trees": 5, "depth": 7},
            "rules": {"type": "rulefit", "trees": 10, "terms": "rules"},
            "fisher": {},
            "logistic": {},
            "tanh": PLAIN | {"activation": "tanh"},
            "relu": PLAIN | {"activation": "relu", "transform": ["decorrelate"]},
            "sigmoids": PLAIN | {"activation": "sigmoid", "ensemble": 2},
        },
        {
            "mlp": NETWORK | {"ensemble": 2},
            "quadratic": NETWORK | {"loss": "quadratic"},
            "gauss": TREES | {"transform": ["gauss"]},
            "rulefit": {"trees": 10},
            "bnn": QUICK_BNN,
            "qda": {"tails": "gaussian"},
            "student": {"type": "qda", "tails": 4},
            "polynomial": {"degree": 3},
            "cuts": {"generations": 3, "population": 50},
            "category": {"regions": REGIONS},
            "auto": {},
        },
    ),
    "complete": ({"variables": ["c", "d"]}, {"mixed": TREES | {"transform": ["pca"]}}, {}),
    "folds": (
        {"split": {"folds": 3, "by": "event"}},
        {"folded": TREES, "folded_fisher": {"type": "fisher"}},
        {},
    ),
    "hashed": ({"split": {"folds": 2, "by": ["run", "event"]}}, {"hashed": TREES}, {}),
    "multiclass": (
        {"task": "multiclass", "missing": SENTINEL},
        {
            "many_trees": TREES,
            "many_fisher": {"type": "fisher"},
            "many_tanh": PLAIN | {"activation": "tanh"},
        },
        {},
    ),
    "regression": (
        {"task": "regression", "target": "y", "missing": SENTINEL},
        {
            "mean_trees": TREES,
            "line": {"type": "polynomial", "degree": 1},
            "mean_relu": PLAIN | {"activation": "relu"},
        },
        {},
    ),
}
FOR_TMVA = [name for _, methods, _ in JOBS.values() for name in methods]
NOT_FOR_TMVA = [name for _, _, methods in JOBS.values() for name in methods]


def events(count, shift, seed, sentinel=SENTINEL):
    """`a` and `b` are sometimes missing, and `d` is far from zero for its width."""
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.normal(np.array([[1], [0.5], [-0.5], [0.4]]) * shift, 1, (4, count))
    y = a + b * c + rng.normal(size=count) / 3
    a[rng.random(count) < 0.25 + shift / 10] = sentinel
    b[rng.random(count) < 0.1] = np.nan
    columns = {"a": a, "b": b.round(1), "c": c, "d": d + 5000, "y": y}
    numbers = {"run": rng.integers(1, 9, count), "event": rng.integers(0, 2**62, count)}
    return {name: values.astype(np.float32) for name, values in columns.items()} | numbers


def train(folder):
    """Each model's weight file, by name."""
    files = {}
    for name, (keys, for_tmva, others) in JOBS.items():
        shifts = {"signal": 1, "background": -0.3}
        if name == "multiclass":
            shifts["other"] = -1.5
        sentinel = keys.get("missing", np.nan)
        samples = {
            label: {
                "files": write_tree(
                    folder / f"{name}_{label}.root", events(700, shift, seed, sentinel)
                )
            }
            for seed, (label, shift) in enumerate(shifts.items())
        }
        job = {"output": str(folder / name), "samples": samples, "variables": BRANCHES}
        mvatool.train(job | {"methods": for_tmva | others} | keys, plots=False, threads=1)
        files |= {m: folder / name / "weights" / f"{m}.weights.npz" for m in for_tmva | others}
    return files


def forests(part):
    if isinstance(part, Forest):
        yield part
    elif isinstance(part, tuple):
        yield from (forest for each in part for forest in forests(each))
    elif dataclasses.is_dataclass(part):
        yield from forests(tuple(getattr(part, field.name) for field in dataclasses.fields(part)))


def probes(model):
    """Each threshold and the sentinel, one float32 step to either side, and missing values."""
    names = [variable.expr for variable in model.variables if variable.expr in BRANCHES]
    spots = {(name, np.float32(SENTINEL)) for name in names if model.definitions.missing}
    for forest in forests(model.members):
        cutting = (forest.variable >= 0) & (np.abs(forest.threshold) < 1e30)
        spots |= {
            (names[k], t)
            for k, t in zip(forest.variable[cutting], forest.threshold[cutting], strict=True)
        }
    changes = [
        (name, value)
        for name, spot in sorted(spots)
        for value in (np.nextafter(spot, -np.inf), spot, np.nextafter(spot, np.inf))
    ]
    changes += [(name, value) for name in names for value in (np.nan, np.inf, -np.inf)] * 5
    columns = events(300 + len(changes), 0.3, 9, model.definitions.missing or np.nan)
    for row, (name, value) in enumerate(changes):
        columns[name][row] = value
    return columns


def table(model, columns):
    """The values that a caller passes: branches as they are, and the truth of any cuts."""
    with np.errstate(invalid="ignore"):
        c = np.where(np.isfinite(columns["c"]) & (columns["c"] != SENTINEL), columns["c"], np.nan)
        known = columns | {"c > 0.5": c > 0.5, "c < 0": c < 0}
    return np.array([known[variable.expr] for variable in model.variables], np.float32)


def scores(model, columns):
    return np.array(list(model.predict(columns).values()))
