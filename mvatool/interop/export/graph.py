"""Any exportable predictor, in terms of the few operations that a target language must have."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.interop.export.inputs import inputs_of
from mvatool.interop.trees import first_match, forest_of
from mvatool.model.boxes import Boxes
from mvatool.model.calibration import Calibration
from mvatool.model.combinations import Chain, Regions, Select, Stack
from mvatool.model.elementwise import Elementwise
from mvatool.model.fill import Fill
from mvatool.model.foreign import Override, Refusal
from mvatool.model.forest import Forest
from mvatool.model.linear import Affine, Gaussians
from mvatool.model.model import Model
from mvatool.model.network import Network, Posterior
from mvatool.model.polynomial import LARGEST_INPUT, Monomials
from mvatool.model.predictor import Predictor
from mvatool.model.transforms import QuantileMap

# What `Graph.function` must know. All but softmax act on each value alone.
FUNCTIONS = (
    "abs", "square", "sqrt", "log", "exp", "tanh", "sigmoid", "relu", "silu", "float32",
    "is_missing", "soft_limit", "softmax",
)  # fmt: skip


class Value(NamedTuple):
    """Some doubles for each event."""

    name: str
    width: int


Branch = Callable[[], Value]
Operation = Literal["multiplies", "minus"]


class Graph(ABC):
    """Writes the steps of a calculation as they are asked for."""

    @abstractmethod
    def marked(self, sentinels: Array, infinity_is_missing: bool) -> Value:
        """The model's inputs, with NaN where they are missing or equal to their sentinel."""

    @abstractmethod
    def select(self, x: Value, rows: Array) -> Value: ...

    @abstractmethod
    def joined(self, parts: Sequence[Value]) -> Value: ...

    @abstractmethod
    def scaled(self, x: Value, factor: Array, offset: Array) -> Value: ...

    @abstractmethod
    def product(self, x: Value, matrix: Array, offset: Array) -> Value: ...

    @abstractmethod
    def paired(self, x: Value, operation: Operation, y: Value) -> Value: ...

    @abstractmethod
    def function(self, x: Value, name: str) -> Value: ...

    @abstractmethod
    def filled(self, x: Value, values: Array) -> Value: ...

    @abstractmethod
    def interpolated(self, x: Value, curves: QuantileMap) -> Value: ...

    @abstractmethod
    def forest(self, x: Value, forest: Forest) -> Value: ...

    @abstractmethod
    def in_fold(self, fold: int) -> Value:
        """1 for the events of this fold, and 0 for the others."""

    @abstractmethod
    def first_of(self, flags: Value, branches: Sequence[Branch], otherwise: Array) -> Value:
        """The branch of the first flag that is neither zero nor missing."""

    def affine(self, x: Value, matrix: Array, offset: Array | float = 0.0) -> Value:
        """A diagonal one must not spread a missing value to the other outputs."""
        offsets = np.broadcast_to(offset, len(matrix)).astype(float)
        if len(matrix) == x.width and np.array_equal(matrix, np.diag(np.diag(matrix))):
            return self.scaled(x, np.diag(matrix).astype(float), offsets)
        return self.product(x, matrix.astype(float), offsets)


def trace_model(model: Model, graph: Graph) -> Value:
    """From the variables to the model's columns."""
    sentinels = np.array([each.sentinel for each in inputs_of(model)], np.float32)
    x = graph.marked(sentinels, model.definitions.propagate_missing)
    branches = [partial(trace, member.predictor, x, graph) for member in model.members]
    if model.fold_by:
        flags = graph.joined([graph.in_fold(fold) for fold in range(len(branches))])
        raw = graph.first_of(flags, branches, np.full(len(model.columns), np.nan))
    else:
        raw = branches[0]()
    scores, extras = np.split(np.arange(raw.width), [len(model.scores)])
    if not len(extras):
        return _linked(raw, model.link, graph)
    linked = _linked(graph.select(raw, scores), model.link, graph)
    return graph.joined([linked, graph.select(raw, extras)])


def trace(predictor: Predictor, x: Value, graph: Graph) -> Value:
    match predictor:
        case Chain(steps):
            for step in steps:
                x = trace(step, x, graph)
            return x
        case Stack(members):
            return graph.joined([trace(member, x, graph) for member in members])
        case Select(rows):
            return graph.select(x, rows)
        case Affine(matrix, offset):
            return graph.affine(x, matrix, offset)
        case Forest():
            return graph.forest(graph.function(x, "float32"), predictor)
        case QuantileMap():
            return graph.interpolated(graph.function(x, "float32"), predictor)
        case Elementwise(function) if function in FUNCTIONS:
            return graph.function(x, function)
        case Fill(value, flagged):
            filled = graph.filled(x, value.astype(float))
            if not len(flagged):
                return filled
            return graph.joined([filled, graph.function(graph.select(x, flagged), "is_missing")])
        case Regions(flags, members, outside):
            branches = [partial(trace, member, x, graph) for member in members]
            return graph.first_of(graph.select(x, flags), branches, outside)
        case Override(inner, watched, value):
            missing = graph.function(graph.select(x, np.arange(watched)), "is_missing")
            complete = graph.function(graph.affine(missing, -np.ones((1, watched)), 1), "relu")
            otherwise = np.full(inner.outputs(x.width), value)
            return graph.first_of(complete, [partial(trace, inner, x, graph)], otherwise)
        case Network(weights, biases, activations):
            for layer, bias, name in zip(weights, biases, activations, strict=True):
                x = _activated(
                    graph.product(x, layer.astype(float), bias.astype(float)), name, graph
                )
            return x
        case Monomials():
            return _monomials(predictor, x, graph)
        case Posterior():
            return _posterior(predictor, x, graph)
    return trace(_rewritten(predictor, x.width), x, graph)


def _rewritten(predictor: Predictor, inputs: int) -> Predictor:
    """The same function, made of other predictors."""
    match predictor:
        case Calibration():
            return calibration_as_network(predictor, inputs)
        case Gaussians(whiten, constant):
            halves = (Affine(np.full((1, len(w.offset)), -0.5), np.zeros(1)) for w in whiten)
            squares = (
                Chain((w, Elementwise("square"), h)) for w, h in zip(whiten, halves, strict=True)
            )
            return Chain((Stack(tuple(squares)), Affine(np.eye(len(constant)), constant)))
        case Boxes(low, high, value, outside) if len(value):
            trees = []
            for ends in zip(low, high, strict=True):
                cuts = [
                    (int(k), end[k], side == 1, 0.0)
                    for side, end in enumerate(ends)
                    for k in np.flatnonzero(np.isfinite(end))
                ]
                trees.append(first_match(cuts, 1, missing_matches=True))
            boxes = np.arange(len(value), dtype=np.int32)
            levels = tuple(Affine(np.zeros((1, len(value))), value[k : k + 1]) for k in boxes[::-1])
            inside = forest_of(trees, boxes, np.zeros(len(value)))
            return Chain((inside, Regions(boxes[::-1], levels, np.array([outside], float))))
        case Refusal(reason):
            raise UserError(reason)
    part = predictor.function if isinstance(predictor, Elementwise) else type(predictor).__name__
    raise UserError(
        f"this format cannot hold its step '{part}'. It holds trees, cuts, networks, fisher, "
        "logistic, qda and polynomial, alone or in `auto` or `category`."
    )


def calibration_as_network(calibration: Calibration, inputs: int) -> Predictor:
    matrix, offset, steps = np.eye(inputs), np.zeros(inputs), len(calibration.height)
    matrix[0, 0], offset[0] = calibration.slope, calibration.offset
    if not steps:
        return Affine(matrix, offset)
    weights, heights = np.zeros((steps, inputs)), np.zeros((inputs, steps))
    weights[:, 0], heights[0] = 1 / calibration.width, calibration.height
    hidden = Network((weights,), (-calibration.centre / calibration.width,), ("tanh",))
    return Chain((Stack((Chain(()), hidden)), Affine(np.hstack([matrix, heights]), offset)))


def _activated(x: Value, name: str, graph: Graph) -> Value:
    if name == "radial":
        halved = graph.affine(graph.function(x, "square"), -np.eye(x.width) / 2)
        return graph.function(halved, "exp")
    return x if name == "linear" else graph.function(x, name)


def _linked(x: Value, link: str, graph: Graph) -> Value:
    if link == "logistic":
        return graph.function(graph.function(x, "soft_limit"), "sigmoid")
    return x if link == "identity" else graph.function(x, link)


def _monomials(terms: Monomials, x: Value, graph: Graph) -> Value:
    ends = (np.array([-LARGEST_INPUT, LARGEST_INPUT]),) * x.width
    held = graph.interpolated(x, QuantileMap(ends, ends))
    factors = graph.joined([held, graph.affine(held, np.zeros((1, x.width)), 1)])
    result, earlier = graph.select(factors, terms.variable), terms.parent
    while (earlier >= 0).any():
        rows = np.where(earlier >= 0, terms.variable[earlier], x.width)
        result = graph.paired(result, "multiplies", graph.select(factors, rows))
        earlier = np.where(earlier >= 0, terms.parent[earlier], -1)
    return result


def _posterior(posterior: Posterior, x: Value, graph: Graph) -> Value:
    outputs = [trace(Chain((each, *posterior.reading)), x, graph) for each in posterior.networks]
    width, count, link = outputs[0].width, len(outputs), posterior.link
    if link == "logistic":  # With the complement, as in Posterior.
        outputs = [graph.affine(each, np.array([[1.0], [-1.0]])) for each in outputs]
    scores = graph.joined([_linked(each, link, graph) for each in outputs])
    average = np.tile(np.eye(outputs[0].width), count) / count
    mean = graph.affine(scores, average)
    means = graph.select(mean, np.tile(np.arange(mean.width), count))
    squares = graph.function(graph.paired(scores, "minus", means), "square")
    variance = graph.affine(squares, average[:width])
    if link != "identity":
        mean = graph.function(mean, "log")
    if link == "logistic":
        mean = graph.affine(mean, np.array([[1.0, -1.0]]))
    return graph.joined([mean, graph.function(variance, "sqrt")])
