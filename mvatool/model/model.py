"""A trained method, with all that it needs to turn branches into scores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array, Task
from mvatool.formula import Definitions, Scope, Variable, branches_needed
from mvatool.model.findings import Findings
from mvatool.model.folds import event_key, fold_of
from mvatool.model.links import LINKS, Link
from mvatool.model.mapping import mapped
from mvatool.model.predictor import EVENTS_PER_CALL, Predictor, predict_in_blocks, require
from mvatool.model.scale import Scale, Score
from mvatool.model.scorer import Folds, Plan, Scorer
from mvatool.model.views import per_entry
from mvatool.ntuple import branch_name
from mvatool.threads import available_threads, blocks, map_threads

MOST_PLANS = 16


@dataclass(frozen=True, eq=False)
class Member:
    """The predictor of one fold, or the only one."""

    predictor: Predictor
    findings: Findings = field(default_factory=Findings)
    # In classification: evenly spaced quantiles, from 0 to 1, of the raw output for signal events
    # that the predictor was not fitted to.
    signal_quantiles: Array | None = None

    def __post_init__(self) -> None:
        quantiles = self.signal_quantiles
        require(quantiles is None or 0 < quantiles.size == len(quantiles), "bad signal quantiles")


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
    # The variables of a parameterised classifier that are not measured.
    parameters: tuple[str, ...] = ()
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The names of the outputs."""
        return [self.column(ending) for ending in self.scores + self.extras]

    def column(self, ending: str) -> str:
        """A class or target is spelled so that ROOT can draw it: `bdt_log_E` for `log(E)`."""
        return self.name + branch_name(f"x_{ending}")[1:] if ending else self.name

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

    def mapped(self, mapping: Mapping[str, str]) -> Model:
        """The model with some of its variables or branches fed from other expressions."""
        return mapped(self, mapping) if mapping else self

    def predict(
        self,
        events: Mapping[str, Any],
        *,
        prior: float | None = None,
        score: Score = "d",
        signal_efficiency: float | None = None,
        folds: Folds = "own",
        at: Mapping[str, float | Sequence[float]] | None = None,
        threads: int | None = None,
    ) -> dict[str, Any]:
        """Scores by output name, for arrays by branch name. The options are those of `apply`."""
        values = {name: tuple(np.ravel(given).astype(float)) for name, given in (at or {}).items()}
        available = _names(events)
        key = available, prior, score, signal_efficiency, folds, tuple(values.items())
        if (plan := self._plans.get(key)) is None:
            scorer = Scorer((self,), Scale(prior, score, signal_efficiency), folds, values)
            scorer.check()
            if len(self._plans) >= MOST_PLANS:
                self._plans.clear()
            plan = self._plans[key] = Plan(scorer, available)
        columns = {name: _as_column(events[name]) for name in plan.branches or available[:1]}
        lengths = {len(column) for column in columns.values()}
        if len(lengths) != 1:
            raise UserError(f"the arrays must be equally long, but have lengths {sorted(lengths)}")
        return _scores(plan, columns, lengths.pop(), threads)

    @cached_property
    def _plans(self) -> dict[object, Plan]:
        """Those of recent calls of `predict`, so that calling it for each event is cheap."""
        return {}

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
        scores = LINKS[self.link](raw[:count].astype(float))
        return np.vstack([scores, raw[count:]]) if self.extras else scores

    def named(self, raw: Array, counts: Array | None = None) -> dict[str, Any]:
        """The linked outputs by column; with each entry's `counts` of objects, as jagged arrays."""
        return {
            name: per_entry(values, counts)
            for name, values in zip(self.columns, self.linked(raw), strict=True)
        }


def _scores(
    plan: Plan, columns: dict[str, Any], length: int, threads: int | None
) -> dict[str, Any]:
    """A chunk at a time, as in `apply`, so that what is computed on the way stays in the cache."""
    if length <= EVENTS_PER_CALL:
        return plan.evaluate(columns, range(length)).scores()

    def of_chunk(rows: slice) -> dict[str, Any]:
        chunk = {name: values[rows] for name, values in columns.items()}
        return plan.evaluate(chunk, range(length)[rows]).scores()

    chunks = map_threads(of_chunk, blocks(length, EVENTS_PER_CALL), available_threads(threads))
    # NumPy hands awkward arrays to awkward's own function.
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _names(events: Any) -> tuple[str, ...]:
    """The branches of a mapping, a data frame, a record array or an awkward array."""
    if hasattr(events, "keys"):
        return tuple(events.keys())
    names = (
        events.dtype.names if isinstance(events, np.ndarray) else getattr(events, "fields", None)
    )
    if not names:
        raise UserError("events must map branch names to arrays, since inputs bind by name")
    return tuple(names)


def _as_column(values: Any) -> Any:
    """A NumPy array where there is one value per entry, and otherwise an awkward one."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and not values.dtype.hasobject:
        return values
    if hasattr(values, "iloc"):
        return _as_column(values.to_numpy())
    if np.isscalar(values) or getattr(values, "shape", None) == ():
        return np.array([values])
    if isinstance(values, list) and all(type(value) is float for value in values):
        return np.array(values)
    import awkward

    holds_objects = isinstance(values, np.ndarray) and values.dtype.hasobject
    array = awkward.Array(list(values) if holds_objects else values)
    return array.to_numpy() if array.ndim == 1 and not array.fields else array
