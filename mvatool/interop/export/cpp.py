"""A model as one C++11 header that needs only the standard library."""

import re
from collections.abc import Iterable, Sequence
from itertools import count
from textwrap import indent

import jinja2
import numpy as np

from mvatool.events import Array
from mvatool.interop.export.graph import Branch, Graph, Operation, Value, trace_model
from mvatool.interop.export.inputs import fold_rule, inputs_of
from mvatool.interop.trees import locate_nodes
from mvatool.model.forest import Forest
from mvatool.model.links import SOFT_LIMIT
from mvatool.model.model import Model
from mvatool.model.transforms import QuantileMap
from mvatool.version import __version__

# Trees are walked this many at a time, so that no step waits for the one before.
TOGETHER = 8
EXPRESSIONS = {
    "abs": "std::fabs(v)",
    "square": "v * v",
    "sigmoid": "1 / (1 + std::exp(-v))",
    "relu": "v < 0 ? 0 : v",
    "silu": "v / (1 + std::exp(-v))",
    "float32": "static_cast<float>(v)",
    "is_missing": "std::isnan(v)",
    "soft_limit": "soft_limit(v)",
    **{name: f"std::{name}(v)" for name in ("sqrt", "log", "exp", "tanh")},
}


def identifier(name: str) -> str:
    """Safe after a prefix: no keyword, no reserved double underscore, nothing but a name."""
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:60]


def string_literal(text: str) -> str:
    """Also safe in a comment: it holds no line break, trigraph or comment mark."""
    escaped = re.sub(
        rb'[^ -~]|["\\]|\?(?=\?)|(?<=/)\*|(?<=\*)/',
        lambda m: b"\\%03o" % m[0][0],
        text.encode(errors="replace"),
    )
    return f'"{escaped.decode()}"'


def _literal(number: float, suffix: str = "") -> str:
    if np.isfinite(number):
        return f"{np.float32(number)!s}f" if suffix else repr(float(number))
    return "NAN" if np.isnan(number) else "INFINITY" if number > 0 else "-INFINITY"


def to_cpp(model: Model) -> str:
    graph = _Cpp(len(model.members))
    result = trace_model(model, graph)
    loader = jinja2.PackageLoader(__package__, ".")
    templates = jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    templates.filters |= {"string": string_literal, "identifier": identifier}
    return templates.get_template("header.h.jinja").render(
        model=model,
        space=f"mva_{identifier(model.name) or 'model'}",
        inputs=inputs_of(model),
        keys=fold_rule(model)["by"],
        body=indent("\n".join(graph.lines), "  "),
        result=result.name,
        version=__version__,
        soft_limit=SOFT_LIMIT,
        together=TOGETHER,
    )


class _Cpp(Graph):
    """Each value is a std::array, made by one of the functions in header.h.jinja."""

    def __init__(self, folds: int) -> None:
        self.folds, self.numbers = folds, count()
        self.lines: list[str] = []

    def _value(self, width: int, expression: str) -> Value:
        value = Value(f"v{next(self.numbers)}", width)
        self.lines.append(f"const Values<{width}> {value.name} = {expression};")
        return value

    def _table(self, kind: str, items: Iterable[str], per_line: int = 8) -> str:
        name, cells = f"t{next(self.numbers)}", list(items) or ["0"]
        rows = (", ".join(cells[k : k + per_line]) for k in range(0, len(cells), per_line))
        self.lines.append(f"static const {kind} {name}[] = {{" + ",\n  ".join(rows) + "};")
        return name

    def _doubles(self, values: Array) -> str:
        return self._table("double", map(_literal, np.ravel(values).tolist()), 4)

    def _indices(self, values: Array) -> str:
        return self._table("std::uint32_t", map(str, values.tolist()), 16)

    def marked(self, sentinels: Array, infinity_is_missing: bool) -> Value:
        arguments = f"x, {self._doubles(sentinels)}, {str(infinity_is_missing).lower()}"
        return self._value(len(sentinels), f"marked<{len(sentinels)}>({arguments})")

    def select(self, x: Value, rows: Array) -> Value:
        return self._value(len(rows), f"chosen<{len(rows)}>({x.name}, {self._indices(rows)})")

    def joined(self, parts: Sequence[Value]) -> Value:
        ends = np.cumsum([0, *(part.width for part in parts)])
        value = Value(f"v{next(self.numbers)}", int(ends[-1]))
        self.lines.append(f"Values<{value.width}> {value.name};")
        for part, start in zip(parts, ends, strict=False):
            source = f"{part.name}.begin(), {part.name}.end()"
            self.lines.append(f"std::copy({source}, {value.name}.begin() + {start});")
        return value

    def scaled(self, x: Value, factor: Array, offset: Array) -> Value:
        tables = f"{self._doubles(factor)}, {self._doubles(offset)}"
        return self._value(x.width, f"scaled({x.name}, {tables})")

    def product(self, x: Value, matrix: Array, offset: Array) -> Value:
        tables = f"{self._doubles(matrix.T)}, {self._doubles(offset)}"
        return self._value(len(offset), f"product<{len(offset)}>({x.name}, {tables})")

    def paired(self, x: Value, operation: Operation, y: Value) -> Value:
        return self._value(x.width, f"paired({x.name}, std::{operation}<double>(), {y.name})")

    def function(self, x: Value, name: str) -> Value:
        if name == "softmax":
            return self._value(x.width, f"softmax({x.name})")
        body = f"[](double v) -> double {{ return {EXPRESSIONS[name]}; }}"
        return self._value(x.width, f"each({x.name}, {body})")

    def filled(self, x: Value, values: Array) -> Value:
        return self._value(x.width, f"filled({x.name}, {self._doubles(values)})")

    def interpolated(self, x: Value, curves: QuantileMap) -> Value:
        starts = self._indices(np.cumsum([0, *map(len, curves.knots)]))
        knots, values = (self._doubles(np.concatenate(p)) for p in (curves.knots, curves.values))
        return self._value(x.width, f"interpolated({x.name}, {starts}, {knots}, {values})")

    def forest(self, x: Value, forest: Forest) -> Value:
        """The roots come first, then the two children of each node. A leaf leads to itself."""
        cutting, trees = np.flatnonzero(forest.variable >= 0), len(forest.root)
        children = np.column_stack([forest.left[cutting], forest.right[cutting]])
        order, depths = np.append(forest.root, children), np.zeros(trees, int)
        np.maximum.at(depths, *locate_nodes(forest))
        first_child = np.argsort(order)
        first_child[cutting] = trees + 2 * np.arange(len(cutting))
        is_leaf = forest.variable < 0
        threshold = np.where(is_leaf, np.inf, forest.threshold)
        column = np.where(is_leaf, 0, 2 * forest.variable + forest.missing_right)
        nodes = (
            f"{{{_literal(threshold[k], 'f')}, {column[k]}, {first_child[k]}, "
            f"{_literal(forest.value[k] * is_leaf[k], 'f')}}}"
            for k in order
        )
        listed = (
            f"{{{k}, {depths[k]}, {forest.output[k]}}}" for k in np.argsort(depths, kind="stable")
        )
        tables = (
            self._table("Node", nodes, 3),
            self._table("Tree", listed),
            self._doubles(forest.base),
        )
        width = len(forest.base)
        return self._value(width, f"forest<{width}>({x.name}, {', '.join(tables)}, {trees})")

    def in_fold(self, fold: int) -> Value:
        return self._value(1, f"{{{{key % {self.folds} == {fold} ? 1.0 : 0.0}}}}")

    def first_of(self, flags: Value, branches: Sequence[Branch], otherwise: Array) -> Value:
        value = Value(f"v{next(self.numbers)}", len(otherwise))
        start = ", ".join(map(_literal, otherwise))
        self.lines.append(f"Values<{value.width}> {value.name} = {{{{{start}}}}};")
        for k, branch in enumerate(branches):
            self.lines.append(f"{'else if' if k else 'if'} (std::fabs({flags.name}[{k}]) > 0) {{")
            inside = len(self.lines)
            chosen = branch()
            self.lines.append(f"{value.name} = {chosen.name};")
            self.lines[inside:] = [indent("\n".join(self.lines[inside:]), "  "), "}"]
        return value
