"""From branches to the named outputs of some models. `apply` and `Model.predict` both come here."""

import logging
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mvatool.errors import UserError, suggest
from mvatool.events import Array
from mvatool.formula import Scope
from mvatool.model.predictor import predict_in_blocks
from mvatool.model.scale import Scale
from mvatool.model.views import Tables, View, per_entry, points_of

if TYPE_CHECKING:
    from mvatool.model.model import Model

log = logging.getLogger(__name__)

Folds = Literal["own", "mean"]
MOST_POINTS = 10_000


@dataclass(frozen=True, eq=False)
class Output:
    """One model, at one parameter point, in one variation."""

    model: Model
    view: View
    changes: Mapping[str, str]
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Scorer:
    models: tuple[Model, ...]
    scale: Scale = field(default_factory=Scale)
    folds: Folds = "own"
    at: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    # By name, what each reads in place of some branches.
    variations: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def check(self) -> None:
        self.scale.check(self.models)
        if self.folds not in ("own", "mean"):
            raise UserError(f"no folds '{self.folds}'. {suggest(self.folds, ['own', 'mean'])}")
        parameters = [name for model in self.models for name in model.parameters]
        for name, values in self.at.items():
            if name not in parameters:
                raise UserError(
                    f"--at: no model has a parameter '{name}'. {suggest(name, parameters)}"
                )
            if not values or not np.isfinite(values).all():
                raise UserError(f"--at: '{name}' needs finite values")
        if math.prod(map(len, self.at.values())) > MOST_POINTS:
            raise UserError(f"--at makes more than {MOST_POINTS:,} points")
        for model in self.models:
            self._warn_of_extrapolation(model)
        refuse_repeated(self.columns)

    def _warn_of_extrapolation(self, model: Model) -> None:
        trained = zip(*model.provenance.get("points", ()), strict=True)
        for name, known in zip(model.parameters, trained, strict=False):
            low, high = min(known), max(known)
            if not all(low <= value <= high for value in self.at.get(name, ())):
                log.warning("%s was trained only on %s from %g to %g", model.name, name, low, high)

    @cached_property
    def outputs(self) -> list[Output]:
        """The nominal ones first."""
        varied: dict[str, Mapping[str, str]] = {"": {}}
        varied |= {f"__{name}": changes for name, changes in self.variations.items()}
        return [
            output
            for suffix, changes in varied.items()
            for model in self.models
            for output in self._outputs_of(model, suffix, changes)
        ]

    def _outputs_of(
        self, model: Model, suffix: str, changes: Mapping[str, str]
    ) -> Iterator[Output]:
        at = {name: self.at[name] for name in model.parameters if name in self.at}
        define = {name: text for name, text in model.definitions.define.items() if name not in at}
        definitions = replace(model.definitions, define=define)
        names = [model.column(ending) for ending in self.scale.endings(model)]
        for label, point in points_of(at).items():
            columns = tuple(f"{name}{label}{suffix}" for name in names)
            yield Output(model, View(definitions, point), changes, columns)

    @property
    def columns(self) -> list[str]:
        return [name for output in self.outputs for name in output.columns]

    def fold_by(self, model: Model) -> list[str]:
        return [] if self.folds == "mean" else list(model.fold_by)


def refuse_repeated(columns: list[str]) -> None:
    for name, count in Counter(columns).items():
        if count > 1:
            raise UserError(f"two columns would be called '{name}'; --name renames a model")


@dataclass(frozen=True)
class _Step:
    """Where an output's inputs are. Outputs with equal steps have equal values."""

    model: int  # its id
    places: tuple[tuple[int, int], ...]  # each variable's table and row
    rows: int  # the view that says which objects are scored
    folds: int | None  # the view that gives each entry's fold

    @cached_property
    def block(self) -> tuple[int, slice] | None:
        """The table and its rows, if the inputs stand there in order and so need no copy."""
        (table, first), count = self.places[0], len(self.places)
        in_order = self.places == tuple((table, first + k) for k in range(count))
        return (table, slice(first, first + count)) if in_order else None


class Plan:
    """A scorer, bound to the branches that a file has. `also` are the caller's own expressions."""

    def __init__(
        self,
        scorer: Scorer,
        available: Collection[str],
        also: Sequence[tuple[View, list[str]]] = (),
    ) -> None:
        self.scorer, self.tables = scorer, Tables()
        needed = [name for output in scorer.outputs for name in self._needs(output, available)]
        for view, expressions in also:
            needed += view.branches(expressions, available)
            self.tables.number(view)
        self.branches = list(dict.fromkeys(needed))
        self.steps = [self._step(output) for output in scorer.outputs]

    def _needs(self, output: Output, available: Collection[str]) -> list[str]:
        model, view = output.model, output.view
        expressions = [variable.expr for variable in model.variables]
        known = {*available, *view.point, *view.definitions.define}
        for name in model.parameters:
            if name not in known and name in expressions:
                raise UserError(f"{model.name} needs its parameter: give --at {name}=VALUE,...")
        needed = view.varied(output.changes).branches(expressions, available)
        if not self.scorer.fold_by(model):
            return needed
        try:
            return needed + _by_entry(view).branches(self.scorer.fold_by(model), available)
        except UserError as error:
            raise UserError(
                f"{error} {model.name} chooses each event's fold by {', '.join(model.fold_by)}. "
                "If these events were not trained on, --folds mean averages the folds instead; "
                "--map gives it another branch."
            ) from None

    def _step(self, output: Output) -> _Step:
        model, view, changes = output.model, output.view, output.changes
        places = tuple(
            self.tables.place(view.narrowed(variable.expr, changes), variable)
            for variable in model.variables
        )
        rows = self.tables.number(view.narrowed("1", changes))
        # An event keeps its fold, whatever is varied.
        folds = self.tables.number(_by_entry(view)) if self.scorer.fold_by(model) else None
        return _Step(id(model), places, rows, folds)

    def evaluate(self, columns: Mapping[str, Any], entries: range) -> Evaluation:
        scopes = self.tables.scopes(columns, entries)
        pairs = zip(scopes, self.tables.variables, strict=True)
        return Evaluation(self, scopes, [scope.table(variables) for scope, variables in pairs])


def _by_entry(view: View) -> View:
    return View(replace(view.definitions, per=None))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The variables of one chunk."""

    plan: Plan
    scopes: list[Scope]
    tables: list[Array]

    def scope(self, view: View) -> Scope:
        return self.scopes[self.plan.tables.views.index(view)]

    def scores(self) -> dict[str, Any]:
        done: dict[_Step, list[Any]] = {}
        named: dict[str, Any] = {}
        for output, step in zip(self.plan.scorer.outputs, self.plan.steps, strict=True):
            if (columns := done.get(step)) is None:
                by_row = self._score(output.model, step)
                values, counts = self.scopes[step.rows].lined_up(by_row)
                columns = done[step] = [per_entry(row, counts) for row in values]
            named.update(zip(output.columns, columns, strict=True))
        return named

    def _score(self, model: Model, step: _Step) -> Array:
        x, scale = self._inputs(step), self.plan.scorer.scale
        if step.folds is None:
            raws = [predict_in_blocks(member.predictor, x, 1) for member in model.members]
            return scale.present(model, raws, None)
        fold, counts = model.folds(self.scopes[step.folds]), self.scopes[step.rows].counts
        if fold is not None and counts is not None:
            fold = np.repeat(fold, counts)
        return scale.present(model, [model.raw_from_table(x, fold)], fold)

    def _inputs(self, step: _Step) -> Array:
        if block := step.block:
            return self.tables[block[0]][block[1]]
        return np.stack([self.tables[table][row] for table, row in step.places])

    def nominal_inputs(self) -> Iterator[tuple[Model, Array]]:
        """Each model with the table that it is given."""
        for output, step in self._nominal():
            yield output.model, self._inputs(step)

    def missing(self) -> Counter[str]:
        """How many rows lack each variable, by its expression."""
        places = {
            variable.expr: place
            for output, step in self._nominal()
            for variable, place in zip(output.model.variables, step.places, strict=True)
        }
        gappy = (
            (text, place) for text, place in places.items() if text in self.scopes[place[0]].gappy
        )
        counts = {text: np.count_nonzero(np.isnan(self.tables[t][row])) for text, (t, row) in gappy}
        return +Counter({text: int(count) for text, count in counts.items()})

    def rescues(self) -> Counter[tuple[str, str]]:
        """How often ROOT's rescues were used, in the view that needed each most."""
        counts: Counter[tuple[str, str]] = Counter()
        for scope in self.scopes:
            if not scope.definitions.replace:
                counts |= scope.rescued()
        return counts

    def _nominal(self) -> list[tuple[Output, _Step]]:
        pairs = zip(self.plan.scorer.outputs, self.plan.steps, strict=True)
        return [(output, step) for output, step in pairs if not output.changes]
