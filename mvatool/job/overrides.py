"""`--set KEY=VALUE`: change one value of a job before it is validated."""

import re
from typing import Any

from mvatool.errors import UserError, located
from mvatool.job.document import MAX_NESTING, Document, Keys, read_document


def with_setting(document: Document, setting: str) -> Document:
    """KEY is a path such as `methods.bdt.depth`, `variables.0` or `variables[0]`."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    parts = re.sub(r"\[(\d+)\]", r".\1", key).split(".")
    if not equals or not all(parts) or len(parts) > MAX_NESTING:
        raise UserError(f"--set {setting}: write KEY=VALUE, as in --set methods.bdt.depth=4")
    place = f"--set {key}"
    # Only lists, mappings and quoted text are YAML, so that `cut=!pass` needs no second quotes.
    is_yaml = text in ("", "null", "~") or re.match(r"""\[|\{(?!\w+\}\S)|(["']).*\1$""", text)
    value = read_document(text, place, has_lines=False).content if is_yaml else text
    with located(place):
        content, keys = _set(document.content, parts, value)
    kept = {path: at for path, at in document.places.items() if path[: len(keys)] != keys}
    places = {keys[:length]: place for length in range(1, len(keys) + 1)} | kept
    return Document(content, places)


def _set(block: Any, parts: list[str], value: Any) -> tuple[Any, Keys]:
    """A copy of the block with the value in it, and the keys that lead there."""
    if not parts:
        return value, ()
    if re.fullmatch(r"[0-9]{1,9}", parts[0]) and not isinstance(block, dict):
        items = list(block) if isinstance(block, list) else [block] * (block is not None)
        if (number := int(parts[0])) > len(items):
            raise UserError(f"the list has {len(items)} items, which are counted from 0")
        item, keys = _set(items[number] if number < len(items) else None, parts[1:], value)
        items[number : number + 1] = [item]
        return items, (number, *keys)
    mapping = _as_mapping(block, parts[0])
    # A key may have dots in it, as the sample `m2.5` does.
    known = (n for n in range(len(parts), 1, -1) if ".".join(parts[:n]) in mapping)
    length = next(known, 1)
    key = ".".join(parts[:length])
    item, keys = _set(mapping.get(key), parts[length:], value)
    return mapping | {key: item}, (key, *keys)


def _as_mapping(block: Any, key: str) -> dict[str, Any]:
    if block is None or isinstance(block, dict):
        return block or {}
    if not isinstance(block, list):
        raise UserError(f"'{block}' is a single value, so it has no key '{key}'. Set it as a whole")
    if key in block and all(isinstance(name, str) for name in block):  # methods: [fisher, bdt]
        return dict.fromkeys(block)
    raise UserError(f"'{key}' is in a list, whose items are called 0, 1, ...")
