"""Recognise a training file by its events, whatever it is called or wherever it has moved.

A model's provenance keeps the hashes of the first few training rows of each file, and of some
that are spread over all of them.
"""

import numpy as np

from mvatool.events import Array, scramble
from mvatool.model.model import Model

MARKS_PER_FILE = 24
FEWEST_MARKS = 8
SEARCHED_ROWS = 5000
LARGEST = np.finfo(np.float32).max
# If a tenth of the events are split anew, about eight of these change sides.
SPREAD_MARKS = 256


def marks_of(x: Array) -> list[str]:
    """The marks of a file whose first training rows are `x`."""
    # Rows that repeat, as those of a few discrete variables do, could be in any file.
    hashes, first, count = np.unique(
        _row_hashes(x[:, :SEARCHED_ROWS]), return_index=True, return_counts=True
    )
    single = count == 1 if np.sum(count == 1) > 0.9 * len(count) else count == 0
    return [f"{mark:x}" for mark in hashes[single][np.argsort(first[single])[:MARKS_PER_FILE]]]


def spread_marks(table: Array, rows: Array) -> list[str]:
    """The marks of some of these rows, from the first to the last."""
    chosen = np.unique(np.linspace(0, len(rows) - 1, SPREAD_MARKS).round().astype(int))
    return [f"{mark:x}" for mark in _row_hashes(table[:, rows[chosen]])]


def training_input(model: Model, x: Array) -> str | None:
    """The name of the training file that these first rows of an input come from, if any."""
    inputs = model.provenance.get("inputs", ())
    present = set(_row_hashes(x[:, :SEARCHED_ROWS]).tolist()) if inputs else set()
    for each in inputs:
        if sum(int(mark, 16) in present for mark in each["marks"]) >= FEWEST_MARKS:
            return str(each["file"])
    return None


def all_marks(model: Model) -> Array:
    record = model.provenance
    marks = [mark for each in record.get("inputs", ()) for mark in each["marks"]]
    return np.array([int(mark, 16) for mark in [*marks, *record.get("marks", ())]], np.uint64)


def marks_in(marks: Array, x: Array) -> set[int]:
    """Those of the marks that are among these rows."""
    hashes = np.sort(_row_hashes(x))
    found = np.searchsorted(hashes, marks, "left") < np.searchsorted(hashes, marks, "right")
    return set(marks[found].tolist())


def _row_hashes(x: Array) -> Array:
    total = np.zeros(x.shape[1], np.uint64)
    for values, factor in zip(x, scramble(np.arange(len(x))), strict=True):
        # Every NaN counts as one value, whatever its bits.
        finite = np.minimum(np.maximum(values.astype(np.float32), -LARGEST), LARGEST)
        total += np.fmin(finite, np.float32(np.inf)).view(np.uint32) * factor
    return scramble(total)
