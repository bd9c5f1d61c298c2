"""Records and arrays as JSON."""

import json
import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

# Arrays are for drawing, and keep this many digits. Single numbers keep all of theirs.
ARRAY_DIGITS = 8


def plain(item: Any) -> Any:
    """Only dictionaries, lists, strings, finite numbers, truth values and None."""
    if is_dataclass(item):
        return {each.name: plain(getattr(item, each.name)) for each in fields(item)}
    if isinstance(item, dict):
        return {str(key): plain(value) for key, value in item.items()}
    if isinstance(item, np.ndarray) and item.ndim == 1 and item.dtype.kind == "f":
        return [float(f"{x:.{ARRAY_DIGITS}g}") if math.isfinite(x) else None for x in item.tolist()]
    if isinstance(item, np.generic) or (isinstance(item, np.ndarray) and not item.ndim):
        item = item.item()
    if isinstance(item, list | tuple | np.ndarray):
        return [plain(each) for each in item]
    return None if isinstance(item, float) and not math.isfinite(item) else item


def as_text(item: Any, indent: str = "") -> str:
    """Indented, but with each list of numbers on one line."""
    inner = indent + "  "
    if isinstance(item, dict) and item:
        lines = [
            f"{inner}{json.dumps(key)}: {as_text(value, inner)}" for key, value in item.items()
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(item, list) and item and isinstance(item[0], dict | list | str):
        return "[\n" + ",\n".join(inner + as_text(each, inner) for each in item) + f"\n{indent}]"
    return json.dumps(item, allow_nan=False)
