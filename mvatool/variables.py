"""The ways to write a variable, and turning them into a model's inputs."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from mvatool.errors import UserError, suggest
from mvatool.formula import Variable
from mvatool.settings import Expression, Settings


class VariableSpec(Settings):
    """An expression, `name := expression`, or a mapping with these keys."""

    name: str | None = Field(None, description="Default: the expression.")
    expr: Expression | None = Field(None, description="Default: the name.")
    match: str | None = Field(None, description="A glob: every branch that it matches.")
    missing: float | None = Field(None, description="Its own value for 'not measured'.")
    label: str = Field("", description="For plots; `$...$` is mathematics.")
    unit: str = Field("", description="For plots.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.match) == bool(self.expr or self.name):
            raise ValueError("give either `match`, or `expr` or `name`")
        return self

    @property
    def text(self) -> str:
        """Its expression or its glob."""
        return self.match or self.expr or self.name or ""


def _spelled_out(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if re.fullmatch(r"[\w.]*\*|\*[\w.]+\*?", given):
        return {"match": given}
    name, _, expression = given.rpartition(":=")
    return {"name": name.strip() or None, "expr": expression}


VariableField = Annotated[VariableSpec, BeforeValidator(_spelled_out)]


def resolve(specs: Sequence[VariableSpec], branches: Collection[str]) -> tuple[Variable, ...]:
    """The variables, with each glob replaced by the branches that it matches, in sorted order."""
    named = {spec.name or spec.text for spec in specs}
    variables: dict[str, Variable] = {}
    for spec in specs:
        found = [(spec.name or spec.text, spec.text)]
        if spec.match:
            matches = sorted(branch for branch in branches if fnmatchcase(branch, spec.match))
            if not matches:
                raise UserError(
                    f"no branch matches '{spec.match}'. {suggest(spec.match, branches)}"
                )
            found = [(name, name) for name in matches if name not in {*named, *variables}]
        for name, expression in found:
            if name in variables:
                raise UserError(f"the variable '{name}' is listed twice")
            variables[name] = Variable(name, expression, spec.missing, spec.label, spec.unit)
    return tuple(variables.values())
