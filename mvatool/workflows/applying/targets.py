"""Which files `apply` writes, from which inputs, and whether it may."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mvatool.errors import UserError, suggest
from mvatool.files import is_url
from mvatool.ntuple import (
    BadFileError,
    NoTreeError,
    Source,
    check_output,
    kind_of,
    open_ntuple,
    read_provenance,
    stem_of,
)
from mvatool.workflows.applying.request import Request
from mvatool.workflows.applying.scoring import Piece

FIELD = re.compile(r"\{(\w+)\}")
PER_INPUT = ("stem", "parent", "dir")


@dataclass(frozen=True)
class Target:
    """One output."""

    path: Path
    pieces: tuple[Piece, ...]

    @property
    def files(self) -> list[str]:
        """Its inputs and their friends."""
        return [
            each.path for piece in self.pieces for each in (piece.source, *piece.source.friends)
        ]

    def record(self, settings: dict[str, Any]) -> dict[str, Any]:
        """What it is made from, in the form in which JSON gives it back."""
        record = settings | {"inputs": [_describe(path) for path in self.files]}
        return dict(json.loads(json.dumps(record)))


def _describe(path: str) -> dict[str, Any]:
    if is_url(path) or not os.path.exists(path):
        return {"file": path}
    status = os.stat(path)
    return {
        "file": os.path.realpath(path),
        "bytes": status.st_size,
        "modified_ns": status.st_mtime_ns,
    }


def is_per_input(output: Path) -> bool:
    fields = FIELD.findall(str(output))
    for name in fields:
        if name not in (valid := (*PER_INPUT, "shard")):
            raise UserError(f"the output cannot contain {{{name}}}. {suggest(name, valid)}")
    return any(name in PER_INPUT for name in fields)


def targets_of(request: Request, sources: list[Source]) -> list[Target]:
    """This shard's outputs. Shares are consecutive, so that `hadd` of the shards equals one run."""
    output, (number, count) = request.output, request.shard or (0, 1)
    share = slice(number * len(sources) // count, (number + 1) * len(sources) // count)
    if not is_per_input(output):
        check_output(output)
        # A shard without files still writes the columns, so that every job has its output.
        pieces = [Piece(source) for source in sources[share]] or [Piece(sources[0], range(0))]
        return [Target(_filled(output, "", number), tuple(pieces))]
    targets: dict[str, Target] = {}
    for source in sorted(sources, key=lambda source: source.path):
        target = Target(_filled(output, source.path, number), (Piece(source),))
        check_output(target.path)
        if (first := targets.setdefault(os.path.realpath(target.path), target)) is not target:
            raise UserError(
                f"'{first.files[0]}' and '{source.path}' would both be written to '{target.path}'; "
                "with {parent} and {stem} in the output, each gets its own"
            )
    return list(targets.values())[share]


def _filled(output: Path, path: str, shard: int) -> Path:
    if is_url(path) and "{dir}" in str(output):
        raise UserError(f"'{path}' has no local folder for the output's {{dir}}")
    folder = os.path.dirname(path.partition("?")[0] if is_url(path) else os.path.abspath(path))
    fields = {
        "stem": stem_of(path),
        "parent": os.path.basename(folder) or "_",
        "dir": os.path.dirname(path) or ".",
        "shard": str(shard),
    }
    return Path(FIELD.sub(lambda match: fields[match[1]], os.path.expanduser(output)))


def outstanding(targets: list[Target], settings: dict[str, Any], request: Request) -> list[Target]:
    """The targets that are still to be written. Refuses those that the user has not given up."""
    todo = []
    for target in targets:
        if os.path.lexists(target.path):
            found = (
                read_provenance(target.path) if request.resume or settings.get("shard") else None
            )
            _refuse_other_shard(target, found, settings)
            if request.resume and found and _is_complete(found, target.record(settings)):
                continue
            if not (request.force or (request.resume and _is_ours(target.path, found))):
                why = " and is not an output of `apply`" if request.resume else ""
                raise UserError(f"'{target.path}' exists{why}; --force replaces it")
        todo.append(target)
    return todo


def _is_complete(found: dict[str, Any], wanted: dict[str, Any]) -> bool:
    return not found.get("skipped_files") and all(found.get(key) == wanted[key] for key in wanted)


def _is_ours(path: Path, record: dict[str, Any] | None) -> bool:
    """Whether a file is an output of `apply`, perhaps damaged, and not someone's data."""
    if record:
        return "models" in record
    if os.path.exists(f"{path}.provenance.json"):
        return True
    if kind_of(str(path)) == "text":
        return path.is_file() and not path.stat().st_size
    try:
        with open_ntuple(Source(str(path))):
            return False
    except UserError as error:
        return isinstance(error, BadFileError) and not isinstance(error, NoTreeError)


def _refuse_other_shard(
    target: Target, found: dict[str, Any] | None, settings: dict[str, Any]
) -> None:
    ours, theirs = settings.get("shard"), (found or {}).get("shard")
    if ours and theirs and ours[1] == theirs[1] and ours[0] != theirs[0]:
        raise UserError(
            f"'{target.path}' is the output of shard {theirs[0]}; put {{shard}} in its name"
        )
