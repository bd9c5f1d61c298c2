"""Any valid small job trains and applies, and the file's format and column order do not matter."""

import numpy as np
import pyarrow
import pyarrow.csv
import pyarrow.parquet
import pytest

import mvatool
from tests.toys import gaussians, read_tree, write_tree

VARIABLES = ["b", "c", "r := sqrt(a^2 + c^2)", "a * b", "b > 0", "log(abs(c))", "c > 1 ? a : b"]
METHODS = [
    {"type": "fisher", "transform": ["gauss"]},
    {"type": "qda"},
    {"type": "bdt", "trees": 15, "depth": 2, "row_sample": 0.7},
    {"type": "likelihood", "transform": ["pca"]},
    {"type": "knn"},
    {"type": "mlp", "hidden": [5], "epochs": 5},
    {"type": "tree", "scan": {"depth": [2, 4]}},
]
SPLITS = [{"test": 0.4}, {"test": "Entry$ % 3 == 0"}, {"folds": 2, "by": "event"}]
WRITERS = {
    "root": write_tree,
    "csv": lambda path, columns: pyarrow.csv.write_csv(pyarrow.table(columns), path),
    "parquet": lambda path, columns: pyarrow.parquet.write_table(pyarrow.table(columns), path, 97),
}


@pytest.mark.parametrize("seed", range(8))
def test_a_random_job(seed, tmp_path):
    rng = np.random.default_rng(seed)
    parts = [gaussians(rng.integers(300, 900), signal, signal) for signal in (1, 0)]
    columns = {name: np.append(parts[0][name], parts[1][name]) for name in parts[0]}
    columns["label"] = np.repeat([1, 0], [len(part["a"]) for part in parts])
    columns["c"][rng.random(len(columns["c"])) < rng.choice([0, 0.3])] = -999
    columns["w"][rng.random(len(columns["w"])) < rng.choice([0, 0.1])] *= -1
    job = {
        "missing": -999,
        "variables": ["a", *rng.choice(VARIABLES, rng.integers(1, 5), replace=False).tolist()],
        "spectators": ["row := Entry$"],
        "split": rng.choice(SPLITS),
        "methods": {f"m{k}": each for k, each in enumerate(rng.choice(METHODS, 2, replace=False))},
        "seed": seed,
    }
    outcomes = []
    for threads, (extension, write) in enumerate(WRITERS.items(), 1):
        path, results = tmp_path / f"events.{extension}", tmp_path / extension
        write(path, {name: columns[name] for name in rng.permutation(list(columns)).tolist()})
        samples = {
            name: {"files": str(path), "cut": cut, "weight": f"w * {10.0**threads}"}
            for name, cut in (("signal", "label == 1"), ("background", "label == 0"))
        }
        mvatool.train(job | {"samples": samples}, output=results, plots=False, threads=threads)
        tested = read_tree(results / "scores.root", "TestTree")
        for name in job["methods"]:
            score = mvatool.load(results / f"weights/{name}.weights.npz").predict(columns)[name]
            np.testing.assert_array_equal(score[tested["row"].astype(int)], tested[name])
        outcomes.append([tested[name] for name in job["methods"]])
    for other in outcomes[1:]:
        np.testing.assert_allclose(other, outcomes[0], atol=1e-6)
