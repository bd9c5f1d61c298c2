"""The ways in which one chunk is read: by each model, in each variation, at each parameter point."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mvatool.events import Array
from mvatool.formula import Definitions, Scope, Variable, branches_needed

Point = dict[str, float]


@dataclass(frozen=True)
class View:
    definitions: Definitions
    point: Point = field(default_factory=dict)  # parameters, read in place of any such branches

    def branches(self, expressions: Iterable[str], available: Collection[str]) -> list[str]:
        known = [*available, *self.point] if self.point else available
        needed = branches_needed(expressions, self.definitions, known)
        return [name for name in needed if name not in self.point]

    def scope(self, columns: Mapping[str, Any], entries: range) -> Scope:
        constants = {name: np.full(len(entries), value) for name, value in self.point.items()}
        return Scope({**columns, **constants}, entries, self.definitions)

    def varied(self, changes: Mapping[str, str]) -> "View":
        return replace(self, definitions=replace(self.definitions, replace=dict(changes)))

    def reads(self, expressions: list[str], names: Iterable[str], available: Iterable[str]) -> bool:
        """Whether the expressions, or the choice of rows, depend on any of these names."""
        wanted = set(names)
        if not wanted:
            return False
        define = {
            name: text for name, text in self.definitions.define.items() if name not in wanted
        }
        known = {*available, *self.point, *wanted}
        needed = branches_needed(expressions, replace(self.definitions, define=define), known)
        return not wanted.isdisjoint(needed)

    def narrowed(
        self, expressions: list[str], changes: Mapping[str, str], available: Collection[str]
    ) -> "View":
        """The plainest view that gives these expressions the values they have in a variation."""
        view = self.varied(changes) if self.reads(expressions, changes, available) else self
        return view if view.reads(expressions, view.point, available) else View(view.definitions)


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


def lined_up(values: Array, scope: Scope, elsewhere: float = np.nan) -> Any:
    """Values by row, each where its object stands in the input's own collection."""
    positions = scope.source_positions()
    if positions is None:
        return per_entry(values, scope.counts)
    counts, index = positions
    spread = np.full(counts.sum(), elsewhere, values.dtype)
    spread[index] = values
    return per_entry(spread, counts)
