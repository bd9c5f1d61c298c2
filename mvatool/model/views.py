"""The ways to read one chunk: for each model, in each variation, at each parameter point."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mvatool.events import Array
from mvatool.formula import (
    Definitions,
    Scope,
    Variable,
    branches_needed,
    names_in,
    replacements_used,
)

Point = dict[str, float]


@dataclass(frozen=True)
class View:
    definitions: Definitions
    point: Point = field(default_factory=dict)  # parameters, read in place of any such branches

    def branches(self, expressions: Iterable[str], available: Collection[str]) -> list[str]:
        known = [*available, *self.point] if self.point else available
        needed = branches_needed(expressions, self.definitions, known)
        return [name for name in needed if name not in self.point]

    def varied(self, changes: Mapping[str, str]) -> View:
        return replace(self, definitions=replace(self.definitions, replace=dict(changes)))

    def narrowed(self, expression: str, changes: Mapping[str, str]) -> View:
        """The plainest view that gives the expression the value that it has in a variation."""
        if self._reads(expression, changes):
            varied = self.varied(changes)
            indirect = self.point.keys() & names_in(changes.values(), self.definitions)
            keeps_point = indirect or self._reads(expression, self.point)
            return varied if keeps_point else View(varied.definitions)
        return self if self._reads(expression, self.point) else View(self.definitions)

    def _reads(self, expression: str, names: Collection[str]) -> bool:
        """Whether the expression, or the choice of rows, depends on any of these names."""
        probe = self.varied(dict.fromkeys(names, "0")).definitions
        return bool(names and replacements_used([expression], probe))


@dataclass
class Tables:
    """Collects the variables that are asked for, so that each is computed once."""

    views: list[View] = field(default_factory=list)
    variables: list[list[Variable]] = field(default_factory=list)
    _rows: dict[tuple[int, str, float | None], int] = field(default_factory=dict)

    def number(self, view: View) -> int:
        if view not in self.views:
            self.views.append(view)
            self.variables.append([])
        return self.views.index(view)

    def place(self, view: View, variable: Variable) -> tuple[int, int]:
        """The table that will hold the variable, and its row there."""
        table = self.number(view)
        key = table, variable.expr, variable.missing
        if key not in self._rows:
            self._rows[key] = len(self.variables[table])
            self.variables[table].append(variable)
        return table, self._rows[key]

    def scopes(self, columns: Mapping[str, Any], entries: range) -> list[Scope]:
        """One for each view. Those at one point share what they compute."""
        first: dict[tuple[tuple[str, float], ...], Scope] = {}
        scopes = []
        for view in self.views:
            if (point := tuple(view.point.items())) in first:
                scopes.append(first[point].varied(view.definitions))
            else:
                constants = {name: np.full(len(entries), value) for name, value in point}
                scopes.append(Scope({**columns, **constants}, entries, view.definitions))
                first[point] = scopes[-1]
        return scopes


def points_of(at: Mapping[str, Sequence[float]]) -> dict[str, Point]:
    """Every combination of the values, by the ending of its column, such as `_mass200`."""
    points = (dict(zip(at, values, strict=True)) for values in itertools.product(*at.values()))
    return {"".join(f"_{n}{_in_a_name(value)}" for n, value in p.items()): p for p in points}


def _in_a_name(value: float) -> str:
    return np.format_float_positional(value, trim="-").replace(".", "p").replace("-", "m")


def per_entry(values: Array, counts: Array | None) -> Any:
    """Values by row as values by entry: a list for each, where rows are objects."""
    if counts is None:
        return values
    import awkward

    return awkward.unflatten(values, counts)
