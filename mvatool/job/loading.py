"""Read a job file. YAML gives only the structure and the lines; the schema gives the types."""

import difflib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic
from pydantic_core import ErrorDetails

from mvatool.errors import UserError, located, suggest
from mvatool.formula.printing import shortened
from mvatool.job.document import MAX_BYTES, Document, Keys, read_document
from mvatool.job.overrides import with_setting
from mvatool.job.schema import Job
from mvatool.settings import BadKeyError

# What was expected, by pydantic's kind of error, where its own words are a programmer's.
EXPECTED = {
    "dict_type": "a mapping (key: value)",
    "model_type": "a mapping (key: value)",
    "model_attributes_type": "a mapping (key: value)",
    "tuple_type": "a list",
    "list_type": "a list",
    "string_type": "text",
    "float_type": "a number",
    "float_parsing": "a number",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


def load_job(job: str | Path | Mapping[str, Any], settings: Sequence[str] = ()) -> Job:
    """A validated job from a file or a mapping, after the `KEY=VALUE` overrides in `settings`."""
    if isinstance(job, Mapping):
        path, document = Path("job"), Document(_converted(job, _path_as_text), {})
    else:
        path, document = Path(job), _read(Path(job))
    for setting in settings:
        document = with_setting(document, setting)
    # A block whose lines are all commented out is as good as absent.
    known = Job.keys()
    content = {k: v for k, v in document.content.items() if v is not None or k not in known}
    try:
        with located(str(path)):
            return _validated(content, {"folder": path.parent, "stem": path.stem})
    except pydantic.ValidationError as error:
        raise UserError(_explain(error.errors(), document, path)) from None


def _read(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            document = read_document(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    if not isinstance(document.content, dict):
        state = "is empty" if document.content is None else "has no `key: value` lines at its top"
        raise UserError(
            f"{path}: the file {state}. A job needs `samples`, `variables` and `methods`; "
            "`mvatool init FILE...` writes one"
        )
    return document


def _validated(content: dict[str, Any], context: dict[str, Any]) -> Job:
    try:
        return Job.model_validate(content, context=context)
    except pydantic.ValidationError as error:
        # pydantic does not take 1e5 for a whole number, but physicists do.
        texts = (fault["input"] for fault in error.errors() if fault["type"] == "int_parsing")
        whole = {
            text: int(float(text))
            for text in texts
            if re.fullmatch(r"\d+\.?\d*[eE]\+?\d\d?", str(text)) and float(text) < 2**53
            if float(text).is_integer()
        }
        if not whole:
            raise
    repaired = _converted(content, lambda v: whole.get(v, v) if isinstance(v, str) else v)
    return Job.model_validate(repaired, context=context)


def _converted(content: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy in plain dictionaries and lists, with each single value converted."""
    if isinstance(content, Mapping):
        return {key: _converted(value, convert) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_converted(item, convert) for item in content]
    return convert(content)


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _explain(faults: list[ErrorDetails], document: Document, path: Path) -> str:
    """The first fault, with its place. A union gives one for each of its forms."""
    found = [(_keys_of(fault, document.content), fault) for fault in faults]
    first = found[0][0]
    keys = max((keys for keys, _ in found if keys[: len(first)] == first), key=len)
    if found[0][1]["type"] == "missing":
        keys = first
    message = _message([fault for at, fault in found if at == keys])
    known = [
        keys[:length] for length in range(len(keys), 0, -1) if keys[:length] in document.places
    ]
    place = document.places[known[0]] if known else str(path)
    dotted = ".".join(map(str, keys))
    if place.startswith("--set"):
        message += _mistyped_in_setting(document, keys)
    is_repeated = re.sub(r"\[(\d+)\]", r".\1", place) == f"--set {dotted}"
    parts = [place, "" if is_repeated else shortened(dotted), message]
    return ": ".join(filter(None, parts))


def _keys_of(fault: ErrorDetails, content: Any) -> Keys:
    """The fault's location, without the steps that pydantic takes but the user did not write."""
    cause = fault.get("ctx", {}).get("error")
    keys: list[str | int] = []
    for step in (*fault["loc"], *(cause.keys if isinstance(cause, BadKeyError) else ())):
        if isinstance(content, list) and isinstance(step, str) and step in content:
            step = content.index(step)  # in `methods: [fisher, bdt]`
        is_item = isinstance(content, list) and step in range(len(content))
        if is_item or (isinstance(content, dict) and step in content):
            keys.append(step)
            content = content[step]
    return tuple(keys)


def _message(faults: list[ErrorDetails]) -> str:
    for fault in faults:
        if cause := fault.get("ctx", {}).get("error"):
            return str(cause)
        if fault["type"] == "missing":
            step = fault["loc"][-1]
            return f"`{step}` is missing" if isinstance(step, str) else "the list is too short"
    received = faults[0]["input"]
    expected = " or ".join(dict.fromkeys(_expected(fault) for fault in faults))
    message = f"expected {expected}, but got {_shown(received)}"
    literals = (f["ctx"]["expected"] for f in faults if f["type"] == "literal_error")
    choices = [choice for listed in literals for choice in listed.split("'")[1::2]]
    if isinstance(received, str) and (advice := suggest(received, choices)).startswith("Did"):
        return f"{message}. {advice}"
    if isinstance(received, str) and re.fullmatch(r"[-+]?[\d. ]+,[\d,.]+", received):
        return f"{message}. Write a number with a decimal point and no commas, and a list as [1, 2]"
    return message


def _expected(fault: ErrorDetails) -> str:
    details = fault.get("ctx", {})
    if fault["type"] in ("too_short", "too_long"):
        bound = "least" if "min_length" in details else "most"
        count = details.get("min_length", details.get("max_length"))
        return f"at {bound} {count} item{'s' * (count != 1)}"
    plain = re.sub(r"^\w+ should (be|have) ", "", fault["msg"])
    bounded = f"a number {plain}" if plain.startswith(("greater", "less")) else plain
    return EXPECTED.get(fault["type"], bounded)


def _shown(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return shortened(str(value).replace("'", ""))
    return "nothing" if value is None else f"'{shortened(str(value))}'"


def _mistyped_in_setting(document: Document, keys: Keys) -> str:
    """A slip in `--set samples.NAME...` makes a new sample, whose faults say little."""
    if len(keys) < 2 or not isinstance(keys[1], str):
        return ""
    written = [path for path, at in document.places.items() if not at.startswith("--set")]
    siblings = [str(path[1]) for path in written if len(path) == 2 and path[0] == keys[0]]
    if keys[1] in siblings or not (nearest := difflib.get_close_matches(keys[1], siblings, 1)):
        return ""
    return f" (the file has no '{keys[1]}' under `{keys[0]}`, but has '{nearest[0]}')"
