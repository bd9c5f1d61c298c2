"""One decision tree, pruned by cost complexity (Breiman, Friedman, Olshen and Stone)."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from mvatool.events import Array, Events
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.trees.grower import Grower
from mvatool.methods.trees.means import MIN_LEAF, Truth, rules_for
from mvatool.methods.trees.nodes import Bins, Wording, gain_by_variable, pruned, require_cuts
from mvatool.model.findings import Findings
from mvatool.model.forest import Forest
from mvatool.model.predictor import predict_in_blocks

PRUNINGS_TRIED = 100
FOLDS, FEW_JUDGES = 5, 5000
LENT_EVENTS = 10


class TreeOptions(Options):
    """One pruned decision tree, which can be read. With several classes or targets, one each."""

    depth: int = Field(20, ge=1, le=20, description="The most cuts from the root to a leaf.")
    min_leaf: float | None = Field(None, ge=0, description=MIN_LEAF)
    prune: float | None = Field(
        None,
        ge=0,
        description="The price of a leaf, in summed squared error; 0 prunes nothing. Default: "
        "the best on events that are held out.",
    )
    bins: Bins = 255


def fit(train: Events, validation: Events, options: TreeOptions, context: Context) -> Fit:
    events = train.joined(validation)
    truth = Truth(events, context)
    prices = [options.prune] * len(truth.values)
    first, _, prices = _grow(events, len(train), truth, prices, options, context)
    held_out = truth.outputs(predict_in_blocks(first, validation.x, context.threads))
    # The validation events have served, and the tree can learn from them too.
    forest, nodes, prices = _grow(events, len(events), truth, prices, options, context)
    require_cuts(forest)
    wording = Wording(forest, context.variables, events)
    findings = Findings(
        {"leaves": int(np.sum(forest.variable < 0)), "prune": prices[0]},
        listing=_listing(forest, nodes["hessian"], truth, wording),
        importance=gain_by_variable(nodes, len(events.table)),
    )
    return Fit(truth.predictor(forest), findings, held_out=held_out)


def _grow(
    events: Events,
    fitted: int,
    truth: Truth,
    prices: Sequence[float | None],
    options: TreeOptions,
    context: Context,
) -> tuple[Forest, Array, list[float | None]]:
    """The pruned trees of the first `fitted` events, their nodes, and the prices of their leaves.

    The other events choose the prices that are None.
    """
    rules = rules_for(events.take(slice(fitted)), options.depth, options.min_leaf)
    weight = events.weight.astype(np.float32)
    trees, values, keeps_cut, paid = [], [], [], list(prices)
    with Grower(events, fitted, rules, options.bins, context.threads) as grower:
        for output, price in enumerate(prices):
            if price is None:
                paid[output] = price = _best_price(grower, truth, output, events, fitted)
            tree, mean = truth.grow(grower, output, weight[:fitted], seed=0)
            mean = _steadied(tree, mean, truth) if options.prune is None else mean
            worthwhile = _worthwhile_cuts(tree, np.array([price]))[:, 0]
            # A root alone would give every event the same score.
            worthwhile[0] |= options.prune is None
            keeps_cut.append(worthwhile)
            trees.append(tree)
            # Half an event of each kind is added, so that no leaf is certain.
            values.append(truth.raw(mean, 0.5 / (tree["hessian"] + 1e-30)))
    outputs = np.arange(len(trees))
    whole = grower.forest(trees, values, outputs, 0.0 * outputs)
    forest, kept = pruned(whole, np.concatenate(keeps_cut))
    nodes = np.concatenate(trees)[kept]
    nodes["variable"] = forest.variable
    return forest, nodes, paid


def _steadied(tree: Array, mean: Array, truth: Truth) -> Array:
    """Each node's purity, with some events of its parent's added: Cestnik's m-estimate."""
    if truth.task == "regression":  # A target may have so little noise that this only blurs it.
        return mean
    steadied, weight = mean.astype(float), tree["hessian"]
    for node in np.flatnonzero(tree["variable"] >= 0):
        for child in (tree["left"][node], tree["left"][node] + 1):
            lent = LENT_EVENTS / (weight[child] + LENT_EVENTS)
            steadied[child] += lent * (steadied[node] - mean[child])
    return steadied


def _worthwhile_cuts(tree: Array, prices: Array) -> Array:
    """(nodes, prices): whether a node's best subtree saves more error than its leaves cost."""
    profit = np.zeros((len(tree), len(prices)))
    for node in np.flatnonzero(tree["variable"] >= 0)[::-1]:
        left = tree["left"][node]
        saved = 2 * tree["gain"][node] + profit[left] + profit[left + 1]
        profit[node] = np.maximum(saved - prices, 0)
    return profit > 0


def _best_price(grower: Grower, truth: Truth, output: int, events: Events, fitted: int) -> float:
    """The highest price of those whose pruned trees have the least squared error on unseen events.

    Where the validation events are few, each fifth of the others is left out in turn as well.
    """
    weight, held_out = events.weight.astype(np.float32), [np.arange(len(events)) >= fitted]
    if weight[fitted:].sum() < FEW_JUDGES:
        fold = events.take(slice(fitted)).parts(FOLDS, seed=0)
        held_out += [np.pad(fold == k, (0, len(events) - fitted)) for k in range(FOLDS)]
    prices, errors = np.empty(0), list[Array]()
    for held in held_out:
        tree, mean = truth.grow(grower, output, (weight * ~held)[:fitted], seed=0)
        if not errors:
            if not len(gains := 2 * tree["gain"][tree["variable"] >= 0]):
                return 0.0
            prices = np.geomspace(gains.max(), gains.min() / 2, PRUNINGS_TRIED)
        judges = (array[held] for array in (grower.leaf, truth.values[output], weight))
        errors.append(_errors(tree, _steadied(tree, mean, truth), prices, *judges))
    return float(prices[np.sum(errors, axis=0).argmin()])


def _errors(
    tree: Array, mean: Array, prices: Array, leaf: Array, truth: Array, weight: Array
) -> Array:
    """The squared error on these events, up to a constant, after pruning at each price."""
    worthwhile = _worthwhile_cuts(tree, prices)
    sums = np.column_stack([np.bincount(leaf, w, len(tree)) for w in (weight, weight * truth)])
    error = np.zeros(worthwhile.shape)
    for node in reversed(range(len(tree))):
        children = slice(tree["left"][node], tree["left"][node] + 2 * (tree["variable"][node] >= 0))
        sums[node] += sums[children].sum(axis=0)
        as_leaf = mean[node] * (sums[node, 0] * mean[node] - 2 * sums[node, 1])
        error[node] = np.where(worthwhile[node], error[children].sum(axis=0), as_leaf)
    return np.asarray(error[0])


def _listing(forest: Forest, weight: Array, truth: Truth, wording: Wording) -> str:
    lines = []
    symbol = {"classification": "D", "multiclass": "purity"}.get(truth.task, "mean")
    shown = truth.outputs(truth.mean(forest.value[None].astype(float)))
    for output, root in enumerate(forest.root):
        heading = f"{'target' if truth.units else 'class'} {output}"
        pending = [(root, 0)]
        while pending:
            node, depth = pending.pop()
            line = wording.condition([node]) if depth else "all events"
            if not depth and len(forest.root) > 1:
                line += f", {heading}"
            if forest.variable[node] >= 0:
                pending += [(forest.right[node], depth + 1), (forest.left[node], depth + 1)]
            else:
                value, share = shown[output % len(shown), node], weight[node] / weight[root]
                line += f": {symbol} = {value:.4g} ({share:.2%} of the weight)"
            lines.append("|  " * depth + line)
    return "\n".join(lines)


METHOD = Method(TreeOptions, fit, ("classification", "multiclass", "regression"), missing="keep")
