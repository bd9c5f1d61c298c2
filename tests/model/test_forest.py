from dataclasses import replace

import numpy as np
import pytest

from mvatool import UserError
from mvatool.model.forest import Forest


def random_forest(rng, trees, depth, branching, thresholds):
    nodes = []

    def grow(level):
        here = len(nodes)
        nodes.append([-1, 0, 0])
        if level < depth and rng.random() < branching:
            nodes[here] = [rng.integers(3), grow(level + 1), grow(level + 1)]
        return here

    root = np.array([grow(0) for _ in range(trees)], np.int32)
    variable, left, right = np.array(nodes, np.int32).T.copy()
    return Forest(
        variable,
        rng.choice(thresholds, len(nodes)),
        rng.random(len(nodes)) < 0.5,
        left,
        right,
        rng.normal(size=len(nodes)).astype(np.float32),
        root,
        rng.integers(2, size=trees, dtype=np.int32),
        np.array([1.0, -2.0]),
    )


def plain_walk(forest, event):
    sums = forest.base.copy()
    for node, output in zip(forest.root, forest.output, strict=True):
        while forest.variable[node] >= 0:
            value = event[forest.variable[node]]
            right = (
                forest.missing_right[node] if np.isnan(value) else value > forest.threshold[node]
            )
            node = forest.right[node] if right else forest.left[node]
        sums[output] += forest.value[node]
    return sums


@pytest.mark.parametrize(
    ("trees", "depth", "branching"), [(40, 3, 0.9), (20, 6, 0.9), (4, 11, 0.95), (12, 45, 0.54)]
)
def test_scores_match_a_plain_walk(trees, depth, branching):
    """On the thresholds, one step to either side of them, and on missing and infinite values."""
    rng = np.random.default_rng(depth)
    thresholds = np.append(rng.normal(size=900), [np.inf, -np.inf, 0]).astype(np.float32)
    forest = random_forest(rng, trees, depth, branching, thresholds)
    assert forest.outputs(3) == 2
    steps = [np.nextafter(thresholds, np.float32(way)) for way in (-np.inf, np.inf)]
    x = rng.choice(np.concatenate([thresholds, *steps, np.full(200, np.nan, "f4")]), (3, 700))
    expected = np.transpose([plain_walk(forest, event) for event in x.T])
    np.testing.assert_allclose(forest.predict(x), expected, atol=1e-5)
    for rows in (slice(9, 400), slice(3, 3), slice(None, None, -3)):
        np.testing.assert_array_equal(forest.predict(x[:, rows]), forest.predict(x)[:, rows])


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("variable", 3),
        ("left", 0),
        ("right", 10**6),
        ("left", -1),
        ("root", 1),
        ("output", 2),
        ("value", np.nan),
    ],
)
def test_a_forest_that_would_lead_the_kernel_astray_is_refused(field, value):
    forest = random_forest(np.random.default_rng(0), 3, 3, 1, np.zeros(1, np.float32))
    damaged = getattr(forest, field).copy()
    damaged[0] = value
    with pytest.raises(UserError, match="inconsistent"):
        replace(forest, **{field: damaged}).outputs(3)
