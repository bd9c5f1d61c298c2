"""One pass over an input: read the branches, and give the output's columns a chunk at a time."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mvatool.errors import UserError
from mvatool.files import is_url
from mvatool.formula import is_defined, names_in
from mvatool.model.marks import training_input
from mvatool.model.scorer import Plan, Scorer, refuse_repeated
from mvatool.ntuple import Chunk, Ntuple, Source, open_ntuple

if TYPE_CHECKING:
    from mvatool.workflows.applying.analysis import Analysis

log = logging.getLogger(__name__)

MOST_LINES = 10


@dataclass
class Tally:
    """What there is to say about the entries that were scored."""

    entries: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    rescues: Counter[tuple[str, str]] = field(default_factory=Counter)
    trained_on: dict[str, set[str]] = field(default_factory=dict)  # input: the models that saw it
    skipped: dict[str, str] = field(default_factory=dict)  # input: what is wrong with it

    def add(self, other: Tally) -> None:
        self.entries += other.entries
        self.missing.update(other.missing)
        self.rescues.update(other.rescues)
        self.trained_on |= other.trained_on
        self.skipped |= other.skipped

    def record(self) -> dict[str, Any]:
        rescues = {f"{kind} in {text}": count for (text, kind), count in self.rescues.items()}
        return {
            "entries": self.entries,
            "missing": dict(sorted(self.missing.items())),
            "rescues": dict(sorted(rescues.items())),
            "skipped_files": [p if is_url(p) else os.path.realpath(p) for p in self.skipped],
        }

    def report(self) -> None:
        for reason in self.skipped.values():
            log.warning("skipped %s", reason)
        trained_on = [
            f"{path} was part of the training of {', '.join(sorted(models))}, which will look "
            "better on it than on new events; `split: {folds: ...}` avoids that"
            for path, models in self.trained_on.items()
        ]
        for line in trained_on[:MOST_LINES]:
            log.warning("%s", line)
        if len(trained_on) > MOST_LINES:
            log.warning("so were %d more inputs", len(trained_on) - MOST_LINES)
        for (text, kind), count in self.rescues.items():
            log.warning("'%s' needed ROOT's rescue of %s: %s times", text, kind, f"{count:,}")
        for text, count in self.missing.most_common():
            log.info("'%s' is missing: %s times", text, f"{count:,}")


@dataclass(frozen=True)
class Piece:
    """An input, or some of its entries."""

    source: Source
    entries: range | None = None


@dataclass(frozen=True)
class Rows:
    """Some consecutive rows of an output."""

    path: str  # of the input
    columns: dict[str, Any]
    counters: dict[str, str]  # for each jagged column, the one that says how long it is
    tally: Tally


@dataclass(frozen=True)
class Scoring:
    """What is done to every input. It goes to each worker once."""

    scorer: Scorer
    keep: Sequence[str] = ()
    analysis: Analysis | None = None
    _plans: dict[tuple[str, ...], Plan] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The computed ones, which follow those that are kept."""
        return self.scorer.columns + (self.analysis.columns if self.analysis else [])

    @cached_property
    def expected(self) -> set[str]:
        """Every name that may be read."""
        needs = [
            (output.view.varied(output.changes), output.model.expressions)
            for output in self.scorer.outputs
        ]
        needs += self.analysis.needs if self.analysis else []
        return set(self.keep).union(*(names_in(texts, view.definitions) for view, texts in needs))

    @contextmanager
    def open(self, source: Source, output: Path) -> Iterator[Reader]:
        """Open an input, and check that it has all that is needed."""
        with open_ntuple(source, self.expected) as ntuple:
            self._refuse_keeping_definitions(ntuple)
            kept = ntuple.copyable(self.keep, output)
            plan = self._plan(ntuple)
            counters = self._counters | ntuple.counters(kept)
            refuse_repeated([*dict.fromkeys([*kept, *counters.values()]), *self.columns])
            yield Reader(self, source.path, ntuple, plan, kept, counters)

    def _refuse_keeping_definitions(self, ntuple: Ntuple) -> None:
        """They have no type of their own: an integer would be floating point in some chunks."""
        readings = [model.definitions for model in self.scorer.models]
        readings += [view.definitions for view, _ in self.analysis.needs] if self.analysis else []
        for pattern, definitions in product(self.keep, readings):
            if is_defined(pattern, definitions) and pattern not in ntuple.branches:
                raise UserError(
                    f"--keep copies branches, but '{pattern}' comes from the job's `define` or "
                    "`objects` and is not in the file. Keep the branches that it is made from; "
                    "`train` writes it to scores.root if it is a variable or a spectator"
                )

    def _plan(self, ntuple: Ntuple) -> Plan:
        """Files mostly have the same branches as the one before."""
        key = tuple(ntuple.branches)
        if (plan := self._plans.get(key)) is None:
            plan = Plan(self.scorer, ntuple.branches, self.analysis.needs if self.analysis else ())
            self._plans.clear()
            self._plans[key] = plan
        return plan

    @cached_property
    def _counters(self) -> dict[str, str]:
        groups = [(output.view.definitions, list(output.columns)) for output in self.scorer.outputs]
        if self.analysis:
            groups.append((self.analysis.job.definitions, self.analysis.columns))
        return {
            name: f"n{definitions.source_of(definitions.per)}"
            for definitions, names in groups
            for name in names
            if definitions.per
        }

    def rows(
        self, piece: Piece, output: Path, threads: int, advance: Callable[[float], None]
    ) -> Iterator[Rows]:
        """`advance` is told what further fraction of the file has been done."""
        with self.open(piece.source, output) as reader:
            ntuple = reader.ntuple
            for rows in ntuple.map(reader.score, reader.branches, threads, piece.entries):
                advance(rows.tally.entries / ntuple.entries if ntuple.entries else 0)
                yield rows
            advance(0 if ntuple.entries else 1)


@dataclass(frozen=True)
class Reader:
    """An open input."""

    scoring: Scoring
    path: str
    ntuple: Ntuple
    plan: Plan
    kept: list[str]
    counters: dict[str, str]

    @property
    def branches(self) -> list[str]:
        return list(dict.fromkeys([*self.plan.branches, *self.kept]))

    def score(self, chunk: Chunk) -> Rows:
        evaluation = self.plan.evaluate(chunk.columns, chunk.entries)
        columns = {name: chunk.columns[name] for name in self.kept} | evaluation.scores()
        if self.scoring.analysis:
            columns |= self.scoring.analysis.evaluate(evaluation)
        tally = Tally(len(chunk.entries), evaluation.missing(), evaluation.rescues())
        if chunk.entries.start == 0:
            for model, x in evaluation.nominal_inputs():
                held_out = model.fold_by and self.scoring.scorer.folds == "own"
                if not held_out and training_input(model, x):
                    tally.trained_on.setdefault(self.path, set()).add(model.name)
        return Rows(self.path, columns, self.counters, tally)
