"""The `methods` block of a job file."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, TypeAdapter, ValidationError, ValidationInfo

from mvatool.compose.recipe import RecipeField, parse_recipe
from mvatool.errors import UserError
from mvatool.job.globs import job_variables
from mvatool.settings import BadKeyError, Listed, job_folder
from mvatool.variables import VariableField, resolve

NEEDED_KEYS = (
    "task", "samples", "weight", "variables", "spectators", "target", "split", "negative_weights",
    "define", "parameters",
)  # fmt: skip


def _typed_by_name(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        given = dict.fromkeys(given)
    if not isinstance(given, dict):
        return given
    for name in given:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,99}", str(name)):
            message = "it names a branch and a file, so use only letters, digits, _ and -"
            raise BadKeyError(message, name)
    return {
        name: _translated({"type": name} | (options or {}), info, (), name)
        if isinstance(options, dict | None)
        else options
        for name, options in given.items()
    }


def _translated(
    method: dict[str, Any], info: ValidationInfo, variables: Any, *keys: str | int
) -> dict[str, Any]:
    """With `tmva` replaced by its equivalent. Options that stand beside it win.

    `variables` are those of a category's region, if it has its own.
    """
    if isinstance(regions := method.get("regions"), list):
        translated = [_region(each, info, *keys, "regions", k) for k, each in enumerate(regions)]
        method = method | {"regions": translated}
    if "tmva" not in method:
        return method
    from mvatool.interop.options.string import Surroundings
    from mvatool.interop.options.translation import translate

    text, own = method["tmva"], {k: v for k, v in method.items() if k not in ("tmva", "type")}
    if not isinstance(text, str | None):
        raise BadKeyError(
            'write the options as one string, such as "NTrees=850:MaxDepth=3"', *keys, "tmva"
        )
    job = info.data
    if not all(key in job for key in NEEDED_KEYS):
        return method  # The fault in that key is the one that is reported.
    try:
        inputs = job_variables(job, job_folder(info))
        if variables:
            specs = TypeAdapter(Listed[VariableField]).validate_python(variables)
            inputs = resolve(specs, [variable.name for variable in inputs])
        surroundings = Surroundings(job["task"], len(inputs), job["negative_weights"] == "drop")
        kind, name = str(method.get("type")).lower(), ".".join(map(str, keys))
        options = translate(name, kind, text or "", surroundings)
        _check(options)
    except UserError as error:
        raise BadKeyError(str(error), *keys, "tmva") from None
    return options | own


def _region(region: Any, info: ValidationInfo, *keys: str | int) -> Any:
    match region:
        case {"method": {"tmva": _} as method}:
            own = _translated(dict(method), info, region.get("variables"), *keys, "method")
            return region | {"method": own}
    return region


def _check(options: dict[str, Any]) -> None:
    """A fault in a translated option has no line of its own in the job file."""
    try:
        if options["type"] != "category":
            parse_recipe(options)
    except ValidationError as error:
        fault = error.errors()[0]
        option = fault["loc"][0] if fault["loc"] else "an option"
        raise UserError(f"this makes {option} {fault['input']}: {fault['msg'].lower()}") from None


Methods = Annotated[dict[str, RecipeField], BeforeValidator(_typed_by_name)]
