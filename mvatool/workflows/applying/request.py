"""What the user asks of `apply`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mvatool.model.scale import Score
from mvatool.model.scorer import Folds


@dataclass(frozen=True)
class Request:
    """The fields are the command's arguments and options; `mvatool apply --help` explains them."""

    model: Path
    inputs: Sequence[str]
    output: Path
    # What is read.
    tree: str | None = None
    columns: Sequence[str] = ()
    friends: Sequence[str] = ()
    skip_bad_files: bool = False
    # What is computed.
    others: Sequence[Path] = ()
    as_trained: bool = False
    mapping: Mapping[str, str] = field(default_factory=dict)
    names: Sequence[str] = ()
    prior: float | None = None
    score: Score = "d"
    signal_efficiency: float | None = None
    folds: Folds = "own"
    at: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    job: Path | None = None
    sample: str | None = None
    keep: Sequence[str] = ()
    # How it is run.
    force: bool = False
    resume: bool = False
    shard: tuple[int, int] | None = None
    depfile: Path | None = None
    dry_run: bool = False
    cluster: str | None = None
    workers: int | None = None
    threads: int | None = None
