"""Feed a model's inputs from other expressions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from mvatool.errors import UserError, suggest
from mvatool.formula import Collection, check_syntax, names_in, substituted

if TYPE_CHECKING:
    from mvatool.model.model import Model


def inputs_of(model: Model) -> list[str]:
    """What can be mapped: variables by name or by expression, and the branches behind them."""
    branches = names_in([*model.expressions, *model.definitions.define.values()])
    plain = sorted(filter(str.isidentifier, branches))
    return list(dict.fromkeys([*(v.name for v in model.variables), *model.expressions, *plain]))


def mapped(model: Model, mapping: Mapping[str, str]) -> Model:
    """All at once, so `x := x / 1000` is fine. A branch is replaced wherever it is read."""
    inputs, definitions = inputs_of(model), model.definitions
    sources = tuple(f"{each.source}_" for each in definitions.objects.values())
    aliases = {variable.name for variable in model.variables if variable.name != variable.expr}
    branches = {n: text for n, text in mapping.items() if n.isidentifier() and n not in aliases}
    for name, expression in mapping.items():
        if name not in inputs:
            raise UserError(f"{model.name} has no input '{name}'. {suggest(name, inputs)}")
        if name in branches and name.startswith(sources):
            raise UserError(f"'{name}' is part of the model's `objects`; map its variables instead")
        check_syntax(expression)

    def fed(expression: str) -> str:
        is_mapped = expression in mapping and expression not in aliases
        return mapping[expression] if is_mapped else substituted(expression, branches)

    variables = tuple(replace(v, expr=mapping.get(v.name) or fed(v.expr)) for v in model.variables)
    definitions = replace(
        definitions,
        define={name: substituted(text, branches) for name, text in definitions.define.items()},
        objects={
            name: Collection(c.source, c.cut and fed(c.cut), c.sort and fed(c.sort))
            for name, c in definitions.objects.items()
        },
    )
    fold_by = tuple(map(fed, model.fold_by))
    return replace(model, variables=variables, definitions=definitions, fold_by=fold_by)
