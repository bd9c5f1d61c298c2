"""A score's distributions on the two sides of the split, for any task."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from mvatool.evaluation.estimates import Estimate, Measurement, Truth
from mvatool.evaluation.histograms import edges_for, fill
from mvatool.evaluation.overtraining import judge, kolmogorov_smirnov
from mvatool.evaluation.roc import Roc
from mvatool.events import Array, effective_count
from mvatool.model.model import Model
from mvatool.report.numbers import Json


@dataclass(frozen=True, eq=False)
class Scored:
    values: Array
    truth: Truth
    figure: Estimate  # higher is better

    @classmethod
    def by_area(cls, score: Array, truth: Truth, known: Estimate | None = None) -> Scored:
        return cls(score, truth, known or Roc.of(score, truth).area())

    def of_class(self, label: int) -> tuple[Array, Array]:
        """Its finite values and their weights."""
        own = np.flatnonzero(np.isfinite(self.values) & (self.truth.label == label))
        return self.values[own], self.truth.weight[own]


def check_overtraining(
    model: Model,
    name: str,
    groups: Sequence[str],
    train: Scored,
    test: Scored,
    slope: Measurement | None,
) -> Json:
    """`name` is the class or target that the values are for, and `groups` the truths' classes."""
    curves = [each.findings.curve for each in model.members if each.findings.curve]
    verdict = judge(train.figure.measured, test.figure.measured, slope, curves)
    edges = edges_for(test.values, _bins(test.truth), test.truth.label)
    ks = {}
    for label, group in enumerate(groups):
        ks[group] = kolmogorov_smirnov(*train.of_class(label), *test.of_class(label))
    shapes = {
        key: fill(side.values, side.truth.share, edges, side.truth.label, len(groups))
        for key, side in (("train", train), ("test", test))
    }
    found = {"name": name, "overtrained": verdict.overtrained, "slope": slope, "ks": ks}
    return found | asdict(verdict) | shapes


def overtraining_entries(checks: list[Json]) -> Json:
    flags = ("overtrained", "training_scores_too_well")
    return {flag: any(check[flag] for check in checks) for flag in flags} | {"overtraining": checks}


def _bins(truth: Truth) -> int:
    fewest = min(effective_count(truth.weight[truth.label == k]) for k in range(truth.classes))
    return int(np.clip(np.sqrt(fewest) / 1.5, 8, 40))
