"""A model as an ONNX graph of standard operators."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto, checker, helper, numpy_helper

from mvatool.events import Array
from mvatool.interop.export.graph import Branch, Graph, Operation, Value, trace_model
from mvatool.interop.export.inputs import fold_rule, inputs_of
from mvatool.interop.trees import locate_nodes
from mvatool.model.forest import Forest
from mvatool.model.links import SOFT_LIMIT
from mvatool.model.model import Model
from mvatool.model.transforms import QuantileMap
from mvatool.version import __version__

OPSETS = {"": 18, "ai.onnx.ml": 3}
IR_VERSION = 8


def to_onnx(model: Model) -> bytes:
    graph = _Onnx(len(model.members), len(model.fold_by))
    result = trace_model(model, graph)
    graph.nodes.append(helper.make_node("Identity", [result.name], ["scores"]))
    tensor = helper.make_tensor_value_info
    inputs = [tensor("variables", TensorProto.FLOAT, ["events", len(model.variables)])]
    if model.fold_by:
        inputs.append(tensor("keys", TensorProto.INT64, ["events", len(model.fold_by)]))
    outputs = [tensor("scores", TensorProto.DOUBLE, ["events", result.width])]
    written = helper.make_model(
        helper.make_graph(graph.nodes, model.name, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*each) for each in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="mvatool",
        producer_version=__version__,
    )
    described = [{k: v for k, v in asdict(each).items() if v == v} for each in inputs_of(model)]
    about = {"variables": described, "keys": fold_rule(model)["by"], "scores": model.columns}
    helper.set_model_props(written, {key: json.dumps(value) for key, value in about.items()})
    checker.check_model(written)
    return bytes(written.SerializeToString())


class _Onnx(Graph):
    """Each value is a tensor (events, width)."""

    def __init__(self, folds: int, keys: int) -> None:
        self.folds, self.keys, self.numbers = folds, keys, count()
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def _op(self, kind: str, *operands: str | ArrayLike, **attributes: Any) -> str:
        """Operands are the names of earlier results, or constants."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        result = f"v{next(self.numbers)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, values: ArrayLike) -> str:
        name = f"c{next(self.numbers)}"
        self.constants.append(numpy_helper.from_array(np.array(values, order="C"), name))
        return name

    def _double(self, name: str) -> str:
        return self._op("Cast", name, to=TensorProto.DOUBLE)

    def marked(self, sentinels: Array, infinity_is_missing: bool) -> Value:
        x, missing = self._double("variables"), self._op("Equal", "variables", sentinels)
        if infinity_is_missing:
            missing = self._op("Or", missing, self._op("IsInf", "variables"))
        return Value(self._op("Where", missing, np.nan, x), len(sentinels))

    def select(self, x: Value, rows: Array) -> Value:
        return Value(self._op("Gather", x.name, rows.astype(np.int64), axis=1), len(rows))

    def joined(self, parts: Sequence[Value]) -> Value:
        names, widths = zip(*parts, strict=True)
        return Value(self._op("Concat", *names, axis=1), sum(widths))

    def scaled(self, x: Value, factor: Array, offset: Array) -> Value:
        used = x.name if factor.all() else self._op("Where", factor != 0, x.name, 0.0)
        return Value(self._op("Add", self._op("Mul", used, factor), offset), x.width)

    def product(self, x: Value, matrix: Array, offset: Array) -> Value:
        return Value(self._op("Add", self._op("MatMul", x.name, matrix.T), offset), len(offset))

    def paired(self, x: Value, operation: Operation, y: Value) -> Value:
        return Value(self._op("Sub" if operation == "minus" else "Mul", x.name, y.name), x.width)

    def function(self, x: Value, name: str) -> Value:
        op, v = self._op, x.name
        match name:
            case "square":
                result = op("Mul", v, v)
            case "sigmoid" | "silu":  # The operator Sigmoid rounds small results to zero.
                divisor = op("Add", op("Exp", op("Neg", v)), 1.0)
                result = op("Div", v if name == "silu" else 1.0, divisor)
            case "float32":
                result = self._double(op("Cast", v, to=TensorProto.FLOAT))
            case "is_missing":
                result = self._double(op("IsNaN", v))
            case "soft_limit":
                size = op("Abs", v)
                beyond = op("Add", op("Log", op("Sub", size, SOFT_LIMIT - 1)), SOFT_LIMIT)
                signed = op("Mul", op("Sign", v), beyond)
                result = op("Where", op("Greater", size, SOFT_LIMIT), signed, v)
            case "softmax":
                lowered = Value(op("Sub", v, op("ReduceMax", v, [1])), x.width)
                powers = op("Exp", self.function(lowered, "soft_limit").name)
                result = op("Div", powers, op("ReduceSum", powers, [1]))
            case _:
                result = op(name.capitalize(), v)
        return Value(result, x.width)

    def filled(self, x: Value, values: Array) -> Value:
        return Value(self._op("Where", self._op("IsNaN", x.name), values, x.name), x.width)

    def interpolated(self, x: Value, curves: QuantileMap) -> Value:
        """A binary search in tables that are padded to one length, a power of two."""
        op, size = self._op, 1 << max(1, (max(map(len, curves.knots)) - 1).bit_length())
        knots, values, slopes = np.zeros((3, x.width, size))
        knots[:] = np.inf
        for k, (own, heights) in enumerate(zip(curves.knots, curves.values, strict=True)):
            knots[k, : len(own)], values[k, : len(own)] = own, heights
            slopes[k, : len(own) - 1] = np.diff(heights) / np.diff(own)
        low, high = (np.array([own[end] for own in curves.knots]) for end in (0, -1))
        v = op("Where", op("Less", x.name, low), low, x.name)
        v = op("Where", op("Greater", v, high), high, v)
        knot, place = self._constant(knots.ravel()), self._constant(np.arange(x.width) * size)
        while size := size // 2:
            further = op("Add", place, size)
            place = op("Where", op("LessOrEqual", op("Gather", knot, further), v), further, place)
        value, slope = (op("Gather", table.ravel(), place) for table in (values, slopes))
        rise = op("Mul", op("Sub", v, op("Gather", knot, place)), slope)
        return Value(op("Add", value, rise), x.width)

    def forest(self, x: Value, forest: Forest) -> Value:
        tree, _ = locate_nodes(forest)
        order = np.argsort(tree, kind="stable")
        cutting, leaves = forest.variable[order] >= 0, order[forest.variable[order] < 0]
        number = np.zeros(len(order), int)
        number[order] = np.arange(len(order)) - np.searchsorted(tree[order], tree[order])
        arrays = {
            "nodes_treeids": tree[order],
            "nodes_nodeids": number[order],
            "nodes_featureids": forest.variable[order] * cutting,
            "nodes_modes": np.where(cutting, "BRANCH_LEQ", "LEAF"),
            "nodes_values": np.where(cutting, forest.threshold[order], 0),
            "nodes_truenodeids": number[forest.left[order] * cutting] * cutting,
            "nodes_falsenodeids": number[forest.right[order] * cutting] * cutting,
            "nodes_missing_value_tracks_true": (~forest.missing_right[order]).astype(int),
            "target_treeids": tree[leaves],
            "target_nodeids": number[leaves],
            "target_ids": forest.output[tree[leaves]],
            "target_weights": forest.value[leaves],
        }
        lists, width = {key: array.tolist() for key, array in arrays.items()}, len(forest.base)
        sums = self._op(
            "TreeEnsembleRegressor", x.name, domain="ai.onnx.ml", n_targets=width, **lists
        )
        return Value(self._op("Add", self._double(sums), forest.base), width)

    def in_fold(self, fold: int) -> Value:
        return Value(self._double(self._op("Equal", self._fold, fold)), 1)

    @cached_property
    def _fold(self) -> str:
        columns = (self._op("Gather", "keys", [k], axis=1) for k in range(self.keys))
        key, *others = (self._op("Cast", each, to=TensorProto.UINT64) for each in columns)
        for other in others:
            key = self._scrambled(self._op("BitwiseXor", self._scrambled(key), other))
        return self._op("Cast", self._op("Mod", key, np.uint64(self.folds)), to=TensorProto.INT64)

    def _scrambled(self, key: str) -> str:
        bits = self._op("Add", key, np.uint64(0x9E3779B97F4A7C15))
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
            shifted = self._op("BitShift", bits, np.uint64(shift), direction="RIGHT")
            bits = self._op("Mul", self._op("BitwiseXor", bits, shifted), np.uint64(factor))
        return bits

    def first_of(self, flags: Value, branches: Sequence[Branch], otherwise: Array) -> Value:
        result, holds = (
            self._constant(otherwise),
            self._op("Greater", self._op("Abs", flags.name), 0.0),
        )
        for k, branch in reversed(list(enumerate(branches))):
            result = self._op(
                "Where", self._op("Gather", holds, [k], axis=1), branch().name, result
            )
        return Value(result, len(otherwise))
