"""Tell Make which files an output was made from."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from mvatool.errors import UserError
from mvatool.files import atomic, is_url

# Make has no way to write these: control characters, `;`, `archive(member)`, a final backslash.
UNWRITABLE = re.compile(r"[\x00-\x1f;]|\(.*\)$|\\$")


def write_depfile(path: Path, rules: str) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(os.fsencode(rules))


def format_rules(rules: Iterable[tuple[Iterable[str | Path], Iterable[str | Path]]]) -> str:
    """Each (targets, prerequisites), without URLs. Call it before the work, as it may refuse."""
    lines: list[str] = []
    inputs: dict[str, None] = {}
    for targets, prerequisites in rules:
        local = dict.fromkeys(name for name in map(str, prerequisites) if not is_url(name))
        left = " ".join(_escaped(str(name), "%") for name in targets)
        lines.append(" \\\n  ".join([f"{left} :", *(_escaped(name, "|") for name in local)]))
        inputs |= local
    # As with `gcc -MP`, an empty rule for each input lets Make go on after one has been removed.
    lines += [f"{_escaped(name, '%')} :" for name in inputs]
    return "\n".join(lines) + "\n"


def _escaped(name: str, also: str) -> str:
    """`also` is the character that is special only on this side of the colon."""
    if UNWRITABLE.search(name):
        raise UserError(f"Make cannot name the file {name!r}; rename it, or leave out --depfile")
    if name.startswith("~"):
        name = os.path.abspath(name)
    if re.fullmatch(r"-?[a-z]+", name):
        name = f"./{name}"  # It could be a directive, such as `include`.
    if re.search(r"[*?[]", name):
        name = re.sub(r"[*?[\\]", r"\\\g<0>", name)
    name = re.sub(rf"(\\*)([ #:{also}])", r"\1\1\\\2", name)
    # A bare `=` would turn the line into an assignment.
    return name.replace("$", "$$").replace("=", "$(strip =)")
