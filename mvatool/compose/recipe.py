"""A method as a job asks for it: its type and validated options."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from mvatool.compose.registry import ALIASES, MODULES, method_of
from mvatool.errors import UserError
from mvatool.events import Task
from mvatool.methods.base import AnyMethod, Options
from mvatool.settings import BadKeyError, refuse_unknown_keys


@dataclass(frozen=True)
class Recipe:
    type: str
    options: Options

    @classmethod
    def of(cls, type: str, **options: Any) -> "Recipe":
        return parse_recipe({"type": type, **options})

    @property
    def method(self) -> AnyMethod:
        return method_of(self.type)

    def check_task(self, task: Task) -> None:
        if task not in self.method.tasks:
            able = ", ".join(kind for kind in MODULES if task in method_of(kind).tasks)
            raise UserError(f"'{self.type}' cannot do {task}. These can: {able}.")
        if task == "density" and self.options.transform:
            raise UserError("a density is in the variables' own units, so it takes no `transform`")
        self.options.check_task(task)

    def as_json(self) -> dict[str, Any]:
        return {"type": self.type} | self.options.model_dump(mode="json", by_alias=True)


def parse_recipe(given: Any) -> Recipe:
    """From `{type: ..., options}`, or from a type's name alone."""
    if isinstance(given, Recipe):
        return given
    if isinstance(given, str):
        given = {"type": given}
    if not isinstance(given, dict) or not isinstance(given.get("type"), str):
        raise ValueError("write the options as a mapping, such as {type: bdt, depth: 3}")
    kind: str = ALIASES.get(given["type"]) or given["type"]
    try:
        method = method_of(kind)
    except UserError as error:
        raise BadKeyError(str(error), "type") from None
    refuse_unknown_keys(given, ["type", *method.options.keys()])
    options = {key: value for key, value in given.items() if key != "type"}
    return Recipe(kind, method.options.model_validate(options))


# For the fields of job blocks and options that hold a method.
RecipeField = Annotated[
    Recipe,
    PlainValidator(parse_recipe, json_schema_input_type=dict[str, Any] | str | None),
    PlainSerializer(Recipe.as_json),
]
