"""The `methods` block of a job file."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from mvatool.compose.recipe import RecipeField
from mvatool.settings import BadKeyError


def _typed_by_name(given: Any) -> Any:
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        given = dict.fromkeys(given)
    if not isinstance(given, dict):
        return given
    for name in given:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,99}", str(name)):
            message = "it names a branch and a file, so use only letters, digits, _ and -"
            raise BadKeyError(message, name)
    return {
        name: {"type": name} | (options or {}) if isinstance(options, dict | None) else options
        for name, options in given.items()
    }


Methods = Annotated[dict[str, RecipeField], BeforeValidator(_typed_by_name)]
