"""RuleFit's two kinds of term. Each has a row of bytes for the lasso, a price and a description."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mvatool.events import Array, Events
from mvatool.formula import Variable
from mvatool.methods.trees.nodes import Wording, pruned
from mvatool.model.combinations import Chain, Select
from mvatool.model.fill import Fill
from mvatool.model.forest import Forest
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor
from mvatool.model.transforms import QuantileMap
from mvatool.statistics import weighted_quantiles

# Prices, relative to a rule of two cuts. Unlike rules, linear terms were not picked for fitting
# these very events, so they are cheap: this much per unit of spread, a tenth of the paper's price.
PRICE_OF_A_CUT, PRICE_OF_A_SLOPE = 0.15, 0.25
# Linear terms are constant beyond this share of the weight at each end.
WINSORISED = 0.005
LEVELS = 255


class RuleTerms:
    """The distinct sets of events that the nodes of a forest hold."""

    def __init__(self, forest: Forest, events: Events, variables: Sequence[Variable]) -> None:
        self.forest, self.wording = forest, Wording(forest, variables, events)
        inside = np.ones((len(forest.value), len(events)), bool)
        first_of: dict[bytes, int] = {}
        for node in np.flatnonzero(forest.variable >= 0):
            values = events.x[forest.variable[node]]
            threshold, left, right = forest.threshold[node], forest.left[node], forest.right[node]
            beyond = ~(values <= threshold) if forest.missing_right[node] else values > threshold
            inside[left], inside[right] = inside[node] & ~beyond, inside[node] & beyond
            for child in (left, right):
                first_of.setdefault(np.packbits(inside[child]).tobytes(), child)
        self.nodes = np.array(list(first_of.values()), int)
        self.design = inside[self.nodes].view(np.uint8)
        cuts = np.array([len(self.wording.path(node)) for node in self.nodes])
        self.price = 1 + PRICE_OF_A_CUT * (cuts - 2)

    def variables(self, term: int) -> Array:
        parents = self.wording.parent[self.wording.path(self.nodes[term])]
        return np.unique(self.forest.variable[parents])

    def text(self, term: int, coefficient: float) -> str:
        return (
            f"{coefficient:+.4g} if {self.wording.condition(self.wording.path(self.nodes[term]))}"
        )

    def predictor(self, coefficient: Array, offset: float) -> Forest:
        """The forest whose leaves add up the rules on the way to them."""
        value, parent = np.zeros(len(self.forest.value)), self.wording.parent
        value[self.nodes] = coefficient
        keeps_cut = np.zeros(len(value), bool)
        for node in np.flatnonzero(value).tolist():
            keeps_cut[parent[self.wording.path(node)]] = True
        for node in np.flatnonzero(parent >= 0).tolist():
            value[node] += value[parent[node]]
        summed = replace(self.forest, value=value.astype(np.float32), base=np.array([offset]))
        return pruned(summed, keeps_cut)[0]


class LinearTerms:
    """The variables that vary, with the tails clipped and the median in place of missing values."""

    def __init__(self, events: Events, variables: Sequence[Variable], wanted: bool) -> None:
        self.names = [variable.name for variable in variables]
        quantiles = np.array([_quantiles(values, events.weight) for values in events.x], float)
        self.rows = np.flatnonzero((quantiles[:, 0] < quantiles[:, 2]) & wanted).astype(np.int32)
        self.low, median, self.high = quantiles[self.rows].T
        ends = tuple(np.column_stack([self.low, self.high]))
        self.levels = Chain.of(
            Select(self.rows),
            Fill(median.astype(np.float32), np.empty(0, np.int32)),
            QuantileMap(ends, (np.array([0.0, LEVELS]),) * len(ends)),
        )
        levels = self.levels.predict(events.x)
        self.design = np.rint(levels).astype(np.uint8)
        self.price = spreads(self.design, events.weight) * PRICE_OF_A_SLOPE

    def variables(self, term: int) -> Array:
        return self.rows[term : term + 1]

    def text(self, term: int, coefficient: float) -> str:
        low, high, name = self.low[term], self.high[term], self.names[self.rows[term]]
        slope = coefficient * LEVELS / (high - low)
        return f"{slope:+.4g} per unit of {name}, from {low:.6g} to {high:.6g}"

    def predictor(self, coefficient: Array) -> Predictor:
        return Chain.of(self.levels, Affine(coefficient[None], np.zeros(1)))


def spreads(design: Array, weight: Array) -> Array:
    """The weighted standard deviation of each row."""
    return np.sqrt([np.cov(row, aweights=weight, bias=True) for row in design])


def _quantiles(values: Array, weight: Array) -> Array:
    present, fractions = ~np.isnan(values), np.array([WINSORISED, 0.5, 1 - WINSORISED])
    if not present.any():
        return np.zeros(3)
    return weighted_quantiles(values[present], weight[present], fractions)
