"""A trained method, with all that it needs to turn branches into scores."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array, Task
from mvatool.formula import Definitions, Scope, Variable, branches_needed
from mvatool.model.findings import Findings
from mvatool.model.folds import event_key, fold_of
from mvatool.model.links import LINKS, Link
from mvatool.model.predictor import Predictor, predict_in_blocks, require
from mvatool.threads import available_threads


@dataclass(frozen=True, eq=False)
class Member:
    """The predictor of one fold, or the only one."""

    predictor: Predictor
    findings: Findings = field(default_factory=Findings)
    # In classification: evenly spaced quantiles, from 0 to 1, of the raw output for signal events
    # that the predictor was not fitted to.
    signal_quantiles: Array | None = None


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    task: Task
    variables: tuple[Variable, ...]
    definitions: Definitions
    members: tuple[Member, ...]  # member k never saw fold k
    link: Link
    # What the predictors' outputs are called: first the scores, which go through the link ("" for
    # the only one, or else classes or targets), then extras such as "std", which do not.
    scores: tuple[str, ...] = ("",)
    extras: tuple[str, ...] = ()
    fold_by: tuple[str, ...] = ()
    parameters: tuple[
        str, ...
    ] = ()  # the variables of a parameterised classifier that are not measured
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The names of the outputs."""
        return [f"{self.name}_{end}" if end else self.name for end in self.scores + self.extras]

    @property
    def expressions(self) -> list[str]:
        return [*(variable.expr for variable in self.variables), *self.fold_by]

    def branches(self, available: Collection[str]) -> list[str]:
        """Which of the available branches the model reads."""
        return branches_needed(self.expressions, self.definitions, available)

    def check(self) -> None:
        """Refuse a model whose parts do not fit together."""
        require(self.members and self.scores and self.variables, "it is empty")
        require(len(self.members) == 1 or self.fold_by, "nothing says which fold an event is in")
        for member in self.members:
            outputs = member.predictor.outputs(len(self.variables))
            require(outputs == len(self.columns), "its outputs do not match their names")

    def predict(self, events: Mapping[str, Any], *, threads: int | None = None) -> dict[str, Any]:
        """Scores by output name, for arrays by branch name."""
        names = self.branches(list(events.keys()))
        columns = {name: _as_column(events[name]) for name in names}
        lengths = {len(values) for values in columns.values()}
        if len(lengths) != 1:
            raise UserError(f"the arrays must be equally long, but have lengths {sorted(lengths)}")
        scope = Scope(columns, range(lengths.pop()), self.definitions)
        return self.named(self.raw(scope, available_threads(threads)), scope.counts)

    def raw(self, scope: Scope, threads: int = 1) -> Array:
        """The outputs for a scope's rows, before the link."""
        return self.raw_from_table(scope.table(self.variables), self.folds(scope), threads)

    def folds(self, scope: Scope) -> Array | None:
        return fold_of(event_key(scope, self.fold_by), len(self.members)) if self.fold_by else None

    def raw_from_table(self, x: Array, fold: Array | None, threads: int = 1) -> Array:
        """The outputs before the link, each event's from the member that `fold` gives it."""
        if fold is None:
            (member,) = self.members
            return predict_in_blocks(member.predictor, x, threads)
        raw = np.empty((len(self.columns), x.shape[1]))
        for number, member in enumerate(self.members):
            rows = np.flatnonzero(fold == number)
            raw[:, rows] = predict_in_blocks(member.predictor, x.take(rows, axis=1), threads)
        return raw

    def linked(self, raw: Array) -> Array:
        """The outputs as users see them, (columns, events) float64."""
        count = len(self.scores)
        return np.vstack([LINKS[self.link](raw[:count].astype(float)), raw[count:]])

    def named(self, raw: Array, counts: Array | None = None) -> dict[str, Any]:
        """The linked outputs by column; with each entry's `counts` of objects, as jagged arrays."""
        return {
            name: per_entry(values, counts)
            for name, values in zip(self.columns, self.linked(raw), strict=True)
        }


def per_entry(values: Array, counts: Array | None) -> Any:
    """Values by row as values by entry: a list for each, where rows are objects."""
    if counts is None:
        return values
    import awkward

    return awkward.unflatten(values, counts)


def _as_column(values: Any) -> Any:
    """A NumPy array where there is one value per entry, and otherwise an awkward one."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype != object:
        return values
    import awkward

    plain = values if isinstance(values, awkward.Array) else np.asarray(values, object).tolist()
    array = awkward.Array(plain if isinstance(plain, list | awkward.Array) else [plain])
    return array.to_numpy() if array.ndim == 1 else array
