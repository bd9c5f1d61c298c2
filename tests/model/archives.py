"""The released weight files, and how to take one apart and put it together again."""

import json
from pathlib import Path

import numpy as np

RELEASED = Path(__file__).parent / "released"
FILES = sorted(RELEASED.glob("*.weights.npz"))
with np.load(RELEASED / "scores.npz") as archive:
    SCORES = dict(archive)  # the input branches, and each file's outputs for them


def contents(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").item()), arrays


def written(path, header, arrays):
    np.savez(path, header=np.array(json.dumps(header).encode()), **arrays)
    return path


def places(node):
    """Every (container, key) of a JSON tree."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])
