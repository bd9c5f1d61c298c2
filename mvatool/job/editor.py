"""The JSON Schema with which editors complete and check job files, from the declarations."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from mvatool.compose.recipe import IMPORT, ImportOptions, parse_recipe
from mvatool.compose.registry import ALIASES, MODULES, method_of
from mvatool.job.schema import Job
from mvatool.settings import Settings

TYPES = [*MODULES, *ALIASES, IMPORT]
# The keys of a method that are not among its options.
TYPE = {"type": {"enum": TYPES, "description": "Default: the method's name."}}
OF_TRAINED = {
    "scan": {"type": "object", "description": "Option: the values to try. The best is kept."},
    "tmva": {"type": "string", "description": "Options as TMVA writes them."},
}
NOTHING = {"type": "null"}
METHOD_REFERENCE = "$methodRef"  # for "$ref", which pydantic allows only to its own blocks


def schema_text() -> str:
    """The content of job.schema.json."""
    options = {kind: ImportOptions if kind == IMPORT else method_of(kind).options for kind in TYPES}
    declared: list[type[Settings]] = [Job, *dict.fromkeys(options.values())]
    references, schema = models_json_schema(
        [(block, "validation") for block in declared],
        schema_generator=_AsWritten,
    )
    blocks = schema["$defs"]
    names = {
        kind: references[block, "validation"]["$ref"].rpartition("/")[2]
        for kind, block in options.items()
    }
    for kind, name in names.items():
        blocks[name]["properties"] |= TYPE if kind == IMPORT else TYPE | OF_TRAINED
    blocks |= _method_blocks(names)
    job = blocks.pop("Job")
    for key in job["properties"].keys() - set(job["required"]):
        job["properties"][key] = _or_nothing(job["properties"][key])
    job["properties"]["methods"] |= _reference("Methods")
    header = {"$schema": _AsWritten.schema_dialect, "title": "mvatool job"}
    text = json.dumps(header | job | {"$defs": blocks}, indent=1)
    return text.replace(METHOD_REFERENCE, "$ref") + "\n"


def _method_blocks(names: dict[str, str]) -> dict[str, Any]:
    """`Method` is one with its `type`. In `Methods`, a method's name can stand for its type."""
    by_type = [
        {"if": {"properties": {"type": {"const": kind}}}, "then": _reference(name)}
        for kind, name in names.items()
    ]
    typed = {"type": "object", "required": ["type"], "properties": {"type": {"enum": TYPES}}}
    by_name = {
        kind: {
            "if": {"anyOf": [{"type": "string"}, {"type": "object", "required": ["type"]}]},
            "then": _reference("Method"),
            "else": _or_nothing(_reference(name)),
        }
        for kind, name in names.items()
    }
    mapping = {
        "type": "object",
        "properties": by_name,
        "additionalProperties": _reference("Method"),
    }
    return {
        "Method": {"anyOf": [{"enum": TYPES}, typed | {"allOf": by_type}]},
        "Methods": {"anyOf": [mapping, {"type": "array", "items": {"enum": TYPES}}]},
    }


def _reference(name: str) -> dict[str, str]:
    return {"$ref": f"#/$defs/{name}"}


def _or_nothing(schema: dict[str, Any]) -> dict[str, Any]:
    notes = {key: schema[key] for key in ("description", "default") if key in schema}
    rest = {key: value for key, value in schema.items() if key not in notes}
    return schema if NOTHING in rest.get("anyOf", ()) else notes | {"anyOf": [rest, NOTHING]}


class _AsWritten(GenerateJsonSchema):
    """pydantic describes values as they are once validated. This adds the short forms."""

    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        full, inner = super().function_before_schema(schema), schema["schema"]["type"]
        if inner == "tuple":  # one item, for a list of one
            return {"anyOf": [full, full["items"]]} if "items" in full else full
        if inner == "dict":  # `methods`, which is described by hand
            return {}
        return full if inner == "model-fields" else {"anyOf": [full, {"type": "string"}]}

    def function_plain_schema(
        self, schema: core_schema.PlainValidatorFunctionSchema
    ) -> JsonSchemaValue:
        if schema["function"]["function"] is parse_recipe:
            return {METHOD_REFERENCE: "#/$defs/Method"}
        return super().function_plain_schema(schema)

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """`weight: 1` is an expression, but an editor sees a number."""
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        """Versions of pydantic differ in writing a bound as 0 or as 0.0."""
        described = super().float_schema(schema)
        return {k: v if k == "type" or v % 1 else int(v) for k, v in described.items()}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False
