"""A method of its own for each region of the phase space, all on one scale."""

from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from mvatool.compose.fitting import fit_recipe
from mvatool.compose.recipe import IMPORT, RecipeField
from mvatool.errors import UserError, located
from mvatool.events import Array, Events, Task
from mvatool.formula import Variable
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.model.combinations import Chain, Regions, Select
from mvatool.model.findings import Findings
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor
from mvatool.settings import BadKeyError, Expression, Listed, Settings
from mvatool.variables import VariableField, resolve

# A region with fewer events of some class gets one score for all its events.
FEWEST_EVENTS = 5
TOO_FEW = "too few events of some class, so all get one score."


class Region(Settings):
    """One region of a `category` method."""

    cut: Expression = Field(description="What its events pass.")
    method: RecipeField = Field(
        "bdt", validate_default=True, description="A type, or `{type: ..., options}`."
    )
    variables: Listed[VariableField] = Field(
        (), description="Names or globs of the job's variables, or others. Default: the job's."
    )

    @property
    def flag(self) -> Variable:
        return Variable(f"passes {self.cut}", self.cut)

    def inputs(self, job_variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
        named = {variable.name: variable for variable in job_variables}
        listed = resolve(self.variables, named) if self.variables else job_variables
        own = tuple(named.get(v.name, v) if v.name == v.expr else v for v in listed)
        return self.method.options.inputs(own)


class CategoryOptions(Options):
    """A method, with its own variables, in each region. An event in several regions belongs to the
    first; one in none gets what the share of each class out there implies."""

    regions: Listed[Region] = Field(
        min_length=1, description="Each is `{cut: ..., method: ..., variables: [...]}`."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.transform:
            raise BadKeyError("give `transform` to the regions' methods instead", "transform")
        for number, region in enumerate(self.regions):
            if region.method.scan or region.method.type in ("category", IMPORT):
                raise BadKeyError("a region takes no scan, category or import", "regions", number)
        return self

    def inputs(self, variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
        own = (variable for region in self.regions for variable in region.inputs(variables))
        return tuple(dict.fromkeys([*own, *(region.flag for region in self.regions)]))

    def spectators(self) -> tuple[str, ...]:
        return tuple(each for region in self.regions for each in region.method.options.spectators())

    def check_task(self, task: Task) -> None:
        for region in self.regions:
            region.method.check_task(task)


def fit(train: Events, validation: Events, options: CategoryOptions, context: Context) -> Fit:
    flags = np.array([context.variables.index(r.flag) for r in options.regions], np.int32)
    events = train.joined(validation)
    inside = np.abs([events.column(flag) for flag in flags]) > 0
    region_of = np.where(inside.any(axis=0), inside.argmax(axis=0), -1)
    is_train = np.arange(len(events)) < len(train)
    outside = _level(events, region_of < 0, context)
    held_out = np.repeat(outside[:, None], len(validation), axis=1)
    members: list[Predictor] = []
    notes: list[str] = []
    warnings: list[str] = []
    for number, region in enumerate(options.regions):
        here, where = region_of == number, f"region '{region.cut}'"
        if not here.any():
            raise UserError(f"no training event belongs to {where}")
        parts = events.take(here & is_train), events.take(here & ~is_train)
        with located(where):
            own = _fit_region(region, *parts, _level(events, here, context), context)
        members.append(own.predictor)
        held_out[:, here[~is_train]] = own.held_out
        notes += [f"In {where}: {note}" for note in own.findings.notes]
        warnings += [f"In {where}: {warning}" for warning in own.findings.warnings]

    if all(warning.endswith(TOO_FEW) for warning in warnings) and len(warnings) == len(members):
        raise UserError("every region has too few training events of some class")
    in_none, in_several = int((region_of < 0).sum()), int((inside.sum(axis=0) > 1).sum())
    if in_none:
        notes.append(f"{in_none:,} training events are in no region; such events get one score.")
    if in_several:
        notes.append(f"{in_several:,} training events are in several regions; the first counts.")
    numbers = {
        "events_by_region": np.bincount(region_of + 1)[1:].tolist(),
        "events_in_no_region": in_none,
        "events_in_several_regions": in_several,
    }
    findings = Findings(numbers, tuple(notes), tuple(warnings))
    return Fit(Regions(flags, tuple(members), outside), findings, held_out=held_out)


def _fit_region(
    region: Region, train: Events, validation: Events, level: Array, context: Context
) -> Fit:
    variables = region.inputs(context.job_variables)
    select = Select(np.array([context.variables.index(v) for v in variables], np.int32))
    counts = [np.bincount(part.label, minlength=context.classes) for part in (train, validation)]
    if counts[0].min() < FEWEST_EVENTS or not counts[1].all():
        constant = Chain.of(Select(select.rows[:0]), Affine(np.zeros((len(level), 0)), level))
        findings = Findings(warnings=(TOO_FEW,))
        return Fit(constant, findings, held_out=np.repeat(level[:, None], len(validation), axis=1))

    both = train.joined(validation)
    both = both.with_x(select.predict(both.x))
    sides = slice(len(train)), slice(len(train), None)
    parts = [both.take(side if region.method.method.holds_out else slice(None)) for side in sides]
    own = replace(context, variables=variables)
    fit = fit_recipe(region.method, parts[0].balanced(), parts[1].balanced(), own)
    # The method saw equal classes; the region's share of each class puts it on the common scale.
    offset = level * (context.task != "regression")
    shift = Affine(np.eye(len(level), len(level) * (1 + len(fit.extras))), offset)
    assert fit.held_out is not None
    predictor = Chain.of(select, fit.predictor, shift)
    return Fit(predictor, fit.findings, held_out=shift.predict(fit.held_out[:, -len(validation) :]))


def _level(events: Events, here: Array, context: Context) -> Array:
    """The best constant output for the events in a region."""
    if context.task == "regression":
        weight = events.weight * here if here.any() else events.weight
        return np.asarray(np.average(events.target, axis=1, weights=weight))
    # Half an event of each class keeps it finite.
    totals: Array = np.log(np.bincount(events.label, events.weight * here) + 0.5)
    return totals if context.task == "multiclass" else totals[:1] - totals[1:]


METHOD = Method(CategoryOptions, fit, ("classification", "multiclass", "regression"), "keep")
