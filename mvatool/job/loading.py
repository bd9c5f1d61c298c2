"""Read a job file. YAML gives only the structure and the lines; the schema gives the types."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic
import yaml

from mvatool.errors import UserError, suggest
from mvatool.job.schema import Job
from mvatool.settings import BadKeyError

Keys = tuple[str | int, ...]


def load_job(job: str | Path | Mapping[str, Any], settings: Sequence[str] = ()) -> Job:
    """A validated job from a file or a mapping, after the `KEY=VALUE` overrides in `settings`."""
    lines: dict[Keys, int] = {}
    if isinstance(job, Mapping):
        path, content = Path("job"), dict(job)
    else:
        path = Path(job)
        try:
            content = _parse(path.read_bytes(), str(path), lines)
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from None
    for setting in settings:
        key, _, value = setting.partition("=")
        content = _with_setting(content, key.split("."), _parse(value, f"--set {key}", {}))
    try:
        return Job.model_validate(content, context={"folder": path.parent, "stem": path.stem})
    except pydantic.ValidationError as error:
        raise UserError(_explain(error, path, lines)) from None


def _parse(text: str | bytes, where: str, lines: dict[Keys, int]) -> Any:
    def plain(node: yaml.Node | None, keys: Keys) -> Any:
        if isinstance(node, yaml.MappingNode):
            mapping = {}
            for key, value in node.value:
                line = lines[*keys, key.value] = key.start_mark.line + 1
                if key.value in mapping:
                    raise UserError(f"{where}, line {line}: the key '{key.value}' appears twice")
                mapping[key.value] = plain(value, (*keys, key.value))
            return mapping
        if isinstance(node, yaml.SequenceNode):
            lines.update(
                {(*keys, k): item.start_mark.line + 1 for k, item in enumerate(node.value)}
            )
            return [plain(item, (*keys, k)) for k, item in enumerate(node.value)]
        return None if node is None or node.tag.endswith(":null") else node.value

    try:
        return plain(yaml.compose(text, yaml.SafeLoader), ())
    except yaml.YAMLError as error:
        raise UserError(f"{where}: {error}") from None


def _with_setting(content: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    block = content if isinstance(content, dict) else {}
    return block | {keys[0]: _with_setting(block.get(keys[0]), keys[1:], value)}


def _explain(error: pydantic.ValidationError, path: Path, lines: dict[Keys, int]) -> str:
    fault = error.errors()[0]
    keys, message, details = fault["loc"], fault["msg"], fault.get("ctx", {})
    if cause := details.get("error"):
        keys, message = keys + (cause.keys if isinstance(cause, BadKeyError) else ()), str(cause)
    elif fault["type"] == "literal_error":
        message += ". " + suggest(str(fault["input"]), details["expected"].split("'")[1::2])
    known = [keys[:length] for length in range(len(keys), 0, -1) if keys[:length] in lines]
    line = f", line {lines[known[0]]}" if known else ""
    return f"{path}{line}: {'.'.join(map(str, keys))}: {message}"
