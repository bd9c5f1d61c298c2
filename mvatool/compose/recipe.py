"""A method as a job asks for it: its type and validated options."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, PlainSerializer, PlainValidator

from mvatool.compose.registry import ALIASES, MODULES, method_of
from mvatool.compose.scan_points import Scan, parse_scan
from mvatool.errors import UserError
from mvatool.events import Task
from mvatool.methods.base import AnyMethod, Options
from mvatool.settings import BadKeyError, Expression, refuse_unknown_keys

IMPORT = "import"


class ImportOptions(Options):
    """An existing model, mvatool's or another tool's, to compare with the new ones."""

    file: str = Field(description="A weight file, TMVA XML, XGBoost JSON or LightGBM text.")
    map: dict[str, Expression] = Field({}, description="Its variable: the expression to feed it.")


@dataclass(frozen=True)
class Recipe:
    type: str
    options: Options
    scan: Scan | None = None

    @classmethod
    def of(cls, type: str, **options: Any) -> Recipe:
        return parse_recipe({"type": type, **options})

    @property
    def method(self) -> AnyMethod:
        return method_of(self.type)

    @property
    def candidates(self) -> list[Recipe]:
        """One recipe for each point of the scan, or only this one."""
        if self.scan is None:
            return [self]
        given = self.options.model_dump(exclude_unset=True, by_alias=True)
        validate = self.method.options.model_validate
        return [Recipe(self.type, validate(given | point)) for point in self.scan.points]

    def check_task(self, task: Task) -> None:
        if self.type == IMPORT:
            return
        if task not in self.method.tasks:
            able = ", ".join(kind for kind in MODULES if task in method_of(kind).tasks)
            raise UserError(f"'{self.type}' cannot do {task}. These can: {able}.")
        for candidate in self.candidates:
            if task == "density" and candidate.options.transform:
                raise UserError("a density is in the variables' own units: drop `transform`")
            candidate.options.check_task(task)

    def as_json(self) -> dict[str, Any]:
        scan = {"scan": self.scan.given} if self.scan else {}
        return {"type": self.type} | self.options.model_dump(mode="json", by_alias=True) | scan


def parse_recipe(given: Any) -> Recipe:
    """From `{type: ..., options}`, or from a type's name alone."""
    if isinstance(given, Recipe):
        return given
    if isinstance(given, str):
        given = {"type": given}
    if not isinstance(given, dict) or not isinstance(given.get("type"), str):
        raise ValueError("write the options as a mapping, such as {type: bdt, depth: 3}")
    kind: str = ALIASES.get(given["type"]) or given["type"]
    if kind == IMPORT:
        refuse_unknown_keys(given, ["type", "file", "map"])
        return Recipe(
            kind, ImportOptions.model_validate({k: given[k] for k in given if k != "type"})
        )
    try:
        method = method_of(kind)
    except UserError as error:
        raise BadKeyError(str(error), "type") from None
    refuse_unknown_keys(given, ["type", "scan", *method.options.keys()])
    own = {key: value for key, value in given.items() if key not in ("type", "scan")}
    options = method.options.model_validate(own)
    scan = parse_scan(given["scan"], method.options, own) if "scan" in given else None
    return Recipe(kind, options, scan)


# For the fields of job blocks and options that hold a method.
RecipeField = Annotated[
    Recipe,
    PlainValidator(parse_recipe, json_schema_input_type=dict[str, Any] | str | None),
    PlainSerializer(Recipe.as_json),
]
