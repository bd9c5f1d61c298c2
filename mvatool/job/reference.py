"""Descriptions of the job file's keys, derived from their declarations."""

import inspect
import json
import textwrap
from dataclasses import dataclass
from typing import Any

from mvatool.compose.registry import MODULES, method_of
from mvatool.settings import Settings

WIDTH = 96
_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


@dataclass(frozen=True)
class Key:
    name: str
    values: str
    default: str  # empty where there is none, or the description gives it
    description: str


def keys_of(block: type[Settings]) -> list[Key]:
    properties = block.model_json_schema()["properties"]
    keys = []
    for name, field in zip(block.keys(), block.model_fields.values(), strict=True):
        plain = isinstance(field.default, str | int | float | tuple) and field.default not in (
            (),
            "",
        )
        default = json.dumps(field.default, default=str).replace('"', "") if plain else ""
        values = _values(properties[name]) + (" (required)" if field.is_required() else "")
        keys.append(Key(name, values, default, field.description or ""))
    return sorted(keys, key=lambda key: key.name == "transform")


def describe(block: type[Settings]) -> str:
    return " ".join((inspect.getdoc(block) or "").split())


def methods_overview() -> str:
    lines = []
    for kind in MODULES:
        method = method_of(kind)
        text = f"{describe(method.options)} [{', '.join(method.tasks)}]"
        lines.append(
            textwrap.fill(text, WIDTH, initial_indent=f"{kind:12}", subsequent_indent=" " * 12)
        )
    return "\n".join([*lines, "", "`mvatool methods TYPE` shows a method's options."])


def method_help(kind: str) -> str:
    method = method_of(kind)
    lines = [textwrap.fill(f"{kind}: {describe(method.options)}", WIDTH)]
    lines.append(f"Tasks: {', '.join(method.tasks)}")
    for key in keys_of(method.options):
        lines.append(f"\n{key.name}: {key.values}{key.default and '; default '}{key.default}")
        lines.append(textwrap.indent(textwrap.fill(key.description, WIDTH - 4), "    "))
    return "\n".join(lines)


def _values(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(_values(each) for each in schema["anyOf"] if each.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return ", ".join(map(str, schema.get("enum") or [schema["const"]]))
    if schema.get("type") == "array":
        return f"list of {_values(schema.get('items') or schema['prefixItems'][0])}"
    kind = schema.get("type", "object").replace("object", "mapping").replace("string", "text")
    bounds = [f"{sign} {schema[name]:g}" for name, sign in _BOUNDS.items() if name in schema]
    return f"{kind} {', '.join(bounds)}".strip()
