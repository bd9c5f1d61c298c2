"""The bookkeeping that a ROOT file carries: the sum of weights before any selection."""

import math
import re
from typing import Any

import awkward as ak
import numpy as np

from mvatool.errors import UserError, suggest
from mvatool.ntuple.columns import type_of
from mvatool.ntuple.rootfile import TREE_CLASSES, contents, open_root_file, read_tree
from mvatool.ntuple.source import blaming_the_file


def sum_in(path: str, what: str) -> float:
    with open_root_file(path) as file:
        found = contents(file)
        trees = [name for name, kind in found.items() if kind in TREE_CLASSES]
        histograms = [name for name, kind in found.items() if kind.startswith("TH1")]
        tree, _, branch = what.rpartition("/")
        binned = re.fullmatch(r"(.+?)\[(.+)\]", what)
        if tree in trees:
            total = _branch_sum(file, tree, branch)
        elif binned and binned[1] in histograms:
            total = _bin_content(file, binned[1], binned[2].strip("\"' "))
        elif binned:
            raise UserError(f"no histogram '{binned[1]}'. {suggest(binned[1], histograms)}")
        elif tree and what not in histograms:
            raise UserError(f"no tree '{tree}'. {suggest(tree, trees)}")
        else:
            raise UserError(f"'{what}' must be TREE/BRANCH or HISTOGRAM[BIN], as in '{what}[1]'")
    if not math.isfinite(total):
        raise UserError(f"the sum of '{what}' is {total}")
    return total


def _branch_sum(file: Any, tree: str, branch: str) -> float:
    sums = []
    for chunk in read_tree(file, tree, [branch]).chunks([branch]):
        values = chunk.columns[branch]
        if isinstance(values, ak.Array) or values.dtype.kind not in "biuf":
            raise UserError(f"'{branch}' must be one number per entry, but is {type_of(values)}")
        sums.append(values.sum(dtype=np.float64))
    return float(np.sum(sums))


def _bin_content(file: Any, name: str, which: str) -> float:
    with blaming_the_file(f"the histogram '{name}'"):
        histogram = file[name]
        values = histogram.values(flow=True)
        # Not every bin has a label, and each label holds its bin's number.
        labels = histogram.member("fXaxis").member("fLabels") or []
        numbers = {str(s): s.member("@fUniqueID") or k for k, s in enumerate(labels, 1)}
    if which.isdecimal():
        if int(which) >= len(values):
            raise UserError(f"'{name}' has no bin {which}; its bins are 1 to {len(values) - 2}")
        return float(values[int(which)])
    if which not in numbers:
        raise UserError(f"'{name}' has no bin labelled '{which}'. {suggest(which, numbers)}")
    return float(values[numbers[which]])
