"""The base of every block of a job file, and the field types that the blocks share."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

from mvatool.errors import UserError, suggest
from mvatool.formula import check_syntax


class BadKeyError(ValueError):
    """A fault at a key, or a path of keys, below the block that is being validated."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys = keys


def refuse_unknown_keys(given: Collection[str], valid: Collection[str]) -> None:
    for key in given:
        if key not in valid:
            raise BadKeyError(f"unknown key. {suggest(str(key), valid)}", key)


class Settings(BaseModel):
    """Fields are declared once; validation, help and the reference derive from them."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @classmethod
    def keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            refuse_unknown_keys(given, cls.keys())
        return given


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _valid_expression(expression: str) -> str:
    try:
        check_syntax(expression)
    except UserError as error:
        raise ValueError(str(error)) from None
    return expression.strip()


def job_folder(info: ValidationInfo) -> Path:
    """Where the relative paths of the job that is being validated start."""
    return Path((info.context or {}).get("folder", "."))


Item = TypeVar("Item")  # A `type` statement would hide the tuple from what reads the fields.
# A list, where a single item need not be written as one.
Listed = Annotated[tuple[Item, ...], BeforeValidator(_as_list)]
Expression = Annotated[str, AfterValidator(_valid_expression)]
