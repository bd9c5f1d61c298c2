"""What all importers share: the limits on a file, and the model that they make of it."""

import gzip
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mvatool.errors import UserError
from mvatool.events import Task
from mvatool.formula import Definitions, Variable
from mvatool.model.limits import limit, limit_inflation
from mvatool.model.links import Link
from mvatool.model.model import Member, Model
from mvatool.model.predictor import Predictor

MOST_BYTES = 500_000_000  # after decompression
MOST_VARIABLES = 2000
MOST_OUTPUTS = 1000


@dataclass(frozen=True)
class Wishes:
    """What a TMVA file leaves to whoever applies it."""

    signal_efficiency: float | None = None  # chooses the working point of Cuts
    as_trained: bool = False  # do not repeat the known faults of today's Reader


def read_text(path: Path) -> str:
    """A file's text without leading blanks, gzipped or not."""
    content = bytearray()
    try:
        with path.open("rb") as file:
            size, compressed = path.stat().st_size, file.peek(2)[:2] == b"\x1f\x8b"
            stream = gzip.open(file) if compressed else file  # noqa: SIM115
            while piece := stream.read(2**20):
                content += piece
                limit(len(content), MOST_BYTES, "bytes")
                limit_inflation(len(content), size)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot read it ({error})") from error
    return content.decode("utf-8-sig", "replace").lstrip()


def unsupported(what: str) -> UserError:
    return UserError(f"mvatool cannot apply {what}")


def features(names: Sequence[str]) -> tuple[Variable, ...]:
    """Inputs that are the branches with exactly these names."""
    limit(len(names), MOST_VARIABLES, "variables")
    plain = re.compile(r"[A-Za-z_]\w*", re.ASCII)
    return tuple(Variable(name, name if plain.fullmatch(name) else f"`{name}`") for name in names)


def imported(
    name: str,
    task: Task,
    variables: Sequence[Variable],
    predictors: Sequence[Predictor],
    link: Link,
    scores: Sequence[str],
    provenance: dict[str, Any],
    fold_by: Sequence[str] = (),
) -> Model:
    """A checked model that reads expressions as ROOT does, and names its columns safely."""
    endings = tuple(map(_column_name, scores)) if len(scores) > 1 else ("",)
    if len(set(endings)) < len(endings):
        endings = tuple(map(str, range(len(scores))))
    model = Model(
        _column_name(name) or "model",
        task,
        tuple(variables),
        Definitions(propagate_missing=False),
        tuple(Member(predictor) for predictor in predictors),
        link,
        endings,
        fold_by=tuple(fold_by),
        provenance=provenance,
    )
    model.check()
    return model


def _column_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "_", text.strip())[:100]
