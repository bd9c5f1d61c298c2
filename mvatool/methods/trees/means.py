"""Trees that estimate a mean: of "is signal", of "is in class k" for each k, or of each target.

Least squares on 0 and 1 is the Gini index, so this one criterion serves every task.
"""

import numpy as np
from scipy.special import expit, logit

from mvatool.events import SIGNAL, Array, Events
from mvatool.kernels.grow_space import Rules
from mvatool.methods.base import Context
from mvatool.methods.trees.grower import Grower
from mvatool.methods.trees.nodes import leaf_share
from mvatool.methods.trees.residuals import TargetUnits
from mvatool.model.forest import Forest
from mvatool.model.predictor import Predictor

# A smaller gain is the rounding of the grower's sums, which would split pure nodes.
LEAST_GAIN = 1e-5
FEWEST_IN_A_LEAF, MOST_LEAVES = 3, 2000
MIN_LEAF = (
    "Least weight in a leaf, in effective events, or if below 1 as a fraction of the sample. "
    f"Default: {FEWEST_IN_A_LEAF} events, and at least 1/{MOST_LEAVES} of the sample."
)


def rules_for(events: Events, depth: int, min_leaf: float | None) -> Rules:
    """The rules for a tree that tries every cut."""
    default = max(leaf_share(FEWEST_IN_A_LEAF, events), 1 / MOST_LEAVES)
    share = default if min_leaf is None else leaf_share(min_leaf, events)
    # The margin lets exactly `min_leaf` events through, however their weights were rounded.
    return Rules(depth, share * (1 - 1e-4), 0.0, LEAST_GAIN, 1.0, len(events.table), 255)


class Truth:
    """What the trees of each output average, and how their means become the method's outputs."""

    def __init__(self, events: Events, context: Context) -> None:
        self.task = context.task
        self.units = TargetUnits.of(events) if self.task == "regression" else None
        labels = [SIGNAL] if self.task == "classification" else range(context.classes)
        self.values = (
            self.units.standardised(events.target)
            if self.units
            else np.array([events.label == label for label in labels], np.float32)
        )
        self.centre = np.average(self.values, axis=1, weights=events.weight)

    def grow(self, grower: Grower, output: int, weight: Array, seed: int) -> tuple[Array, Array]:
        """A tree for the first events, which get these float32 weights, and its nodes' means."""
        deviation = self.values[output, : len(weight)] - np.float32(self.centre[output])
        tree = grower.grow(weight * deviation, weight, seed)
        return tree, self.centre[output] + tree["gradient"] / (tree["hessian"] + 1e-30)

    def raw(self, mean: Array, doubt: Array | float) -> Array:
        """Log-odds, logits or standardised targets. Purities stay about `doubt` from 0 and 1."""
        if self.units:
            return mean
        share = (mean.clip(0, 1) + doubt) / (1 + 2 * doubt)
        raw: Array = logit(share) if self.task == "classification" else np.log(share)
        return raw

    def mean(self, raw: Array) -> Array:
        """The inverse of `raw`, without doubt."""
        if self.units:
            return raw
        mean: Array = expit(raw) if self.task == "classification" else np.exp(raw)
        return mean

    def predictor(self, forest: Forest) -> Predictor:
        return self.units.restored(forest) if self.units else forest

    def outputs(self, raw: Array) -> Array:
        """What `predictor` gives, where its forest alone gives `raw`."""
        return self.units.original(raw) if self.units else raw
