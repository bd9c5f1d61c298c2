"""The models of one pass, with their inputs redirected and their names changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mvatool.errors import UserError, suggest
from mvatool.model.mapping import inputs_of
from mvatool.model.model import Model
from mvatool.workflows.applying.request import Request
from mvatool.workflows.load import load_models


def models_of(request: Request) -> tuple[Model, ...]:
    groups = [
        load_models(path, request.signal_efficiency, request.as_trained)
        for path in (request.model, *request.others)
    ]
    return tuple(_mapped(_renamed(groups, request.names), request.mapping))


def _mapped(models: list[Model], mapping: Mapping[str, str]) -> list[Model]:
    if not mapping:
        return models
    inputs = [name for model in models for name in inputs_of(model)]
    for name in mapping:
        if name not in inputs:
            raise UserError(f"--map: no model has the input '{name}'. {suggest(name, inputs)}")
    return [
        model.mapped({name: text for name, text in mapping.items() if name in inputs_of(model)})
        for model in models
    ]


def _renamed(groups: list[list[Model]], names: Sequence[str]) -> list[Model]:
    """`OLD=NEW` renames by name. Plain names go to the models in order."""
    models = [model for group in groups for model in group]
    plain = [name for name in names if "=" not in name]
    by_name = dict(name.split("=", 1) for name in names if "=" in name)
    present = [model.name for model in models]
    ambiguous = any(len(group) > 1 for group in groups[: len(plain)])
    if len(plain) > len(models) or (len(plain) < len(models) and ambiguous):
        raise UserError(f"--name: give one for each of {', '.join(present)}, or write OLD=NEW")
    for old in by_name:
        if old not in present:
            raise UserError(f"--name: no model is called '{old}'. {suggest(old, present)}")
        if old not in present[len(plain) :]:
            raise UserError(f"--name: '{old}' is given two new names")
    for new in (*plain, *by_name.values()):
        if not new.isidentifier():
            raise UserError(f"--name '{new}': ROOT can only draw names of letters, digits and _")
    new_names = plain + [by_name.get(name, name) for name in present[len(plain) :]]
    return [replace(model, name=name) for model, name in zip(models, new_names, strict=True)]
