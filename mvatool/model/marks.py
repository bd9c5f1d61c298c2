"""Recognise a training file by its events, whatever it is called or wherever it has moved.

A model's provenance keeps the hashes of the first few training rows of each file.
"""

import numpy as np

from mvatool.events import Array, scramble
from mvatool.model.model import Model

MARKS_PER_FILE = 24
FEWEST_MARKS = 8
SEARCHED_ROWS = 5000


def marks_of(x: Array) -> list[str]:
    """The marks of a file whose first training rows are `x`."""
    # Rows that repeat, as those of a few discrete variables do, could be in any file.
    hashes, first, count = np.unique(
        _row_hashes(x[:, :SEARCHED_ROWS]), return_index=True, return_counts=True
    )
    single = count == 1 if np.sum(count == 1) > 0.9 * len(count) else count == 0
    return [f"{mark:x}" for mark in hashes[single][np.argsort(first[single])[:MARKS_PER_FILE]]]


def training_input(model: Model, x: Array) -> str | None:
    """The name of the training file that these first rows of an input come from, if any."""
    inputs = model.provenance.get("inputs", ())
    present = set(_row_hashes(x[:, :SEARCHED_ROWS]).tolist()) if inputs else set()
    for each in inputs:
        if sum(int(mark, 16) in present for mark in each["marks"]) >= FEWEST_MARKS:
            return str(each["file"])
    return None


def all_marks(model: Model) -> Array:
    inputs = model.provenance.get("inputs", ())
    return np.array([int(mark, 16) for each in inputs for mark in each["marks"]], np.uint64)


def marks_in(model: Model, x: Array) -> set[int]:
    """Those of the model's marks that are among these rows."""
    marks = all_marks(model)
    return set(marks[np.isin(marks, _row_hashes(x))].tolist())


def _row_hashes(x: Array) -> Array:
    bits = np.nan_to_num(x.astype(np.float32), nan=np.inf).view(np.uint32)
    return scramble((bits * scramble(np.arange(len(x)))[:, None]).sum(axis=0, dtype=np.uint64))
