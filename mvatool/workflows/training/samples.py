"""All the samples of a job, with their files found and numbered."""

import logging
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mvatool.errors import UserError, located
from mvatool.events import Array
from mvatool.formula import expand
from mvatool.job.schema import Job
from mvatool.model.model import Model
from mvatool.ntuple import BadFileError, Source, open_ntuple
from mvatool.workflows.training.columns import Columns, columns_of
from mvatool.workflows.training.selection import Selection
from mvatool.workflows.training.splitting import FileSplit, file_numbers, scales_to_whole

log = logging.getLogger(__name__)


@dataclass
class Samples:
    job: Job
    selections: list[Selection] = field(init=False)
    numbers: dict[Source, int] = field(init=False)

    def __post_init__(self) -> None:
        self.selections = [Selection(self.job, name) for name in self.job.samples]
        sources = []
        # The files that train come first, so that no other sample changes their numbers.
        for selection in sorted(self.selections, key=lambda each: each.sample.role != "train"):
            with located(f"sample '{selection.name}'"):
                sources += selection.sources
        self.numbers = file_numbers(sources)
        self._refuse_twins()
        self._refuse_folds_by_position()

    def _refuse_twins(self) -> None:
        """Overlapping globs would count a file twice, or make it both signal and background."""
        owners: dict[str, str] = {}
        for each in (each for each in self.selections if each.sample.role != "data"):
            for source in each.sources:
                rows = self.numbers[source], source.tree, source.friends, each.sample.define
                owner = owners.setdefault(repr((rows, each.expressions)), each.name)
                if owner != each.name:
                    raise UserError(
                        f"the samples '{owner}' and '{each.name}' both read '{source.path}', with "
                        "the same cut and weight, so its events would count twice"
                    )

    def _refuse_folds_by_position(self) -> None:
        keys = self.job.split.by if self.job.split.folds else ()
        if any("Entry$" in expand(key, s.definitions) for key in keys for s in self.selections):
            raise UserError(
                "folds cannot follow Entry$: in a skimmed, sorted or merged copy of a file, events "
                "would be scored by models that trained on them. Give the event number or, without "
                "one, a list of measured values, as in `by: [lep_pt, met]`."
            )

    @property
    def file_names(self) -> tuple[str, ...]:
        names = {n: source.path.rpartition("/")[2] for source, n in reversed(self.numbers.items())}
        return tuple(names[number] for number in range(len(names)))

    @property
    def paths(self) -> list[str]:
        return [each.path for source in self.numbers for each in (source, *source.friends)]

    @cached_property
    def training_files(self) -> int:
        """How many of the numbered files belong to samples that train."""
        trained = (each for each in self.selections if each.sample.role == "train")
        return 1 + max(self.numbers[source] for each in trained for source in each.sources)

    def is_split(self, selection: Selection) -> bool:
        """Whether only its test events count: it trains, or may share events with one that does."""
        shares = any(self.numbers[source] < self.training_files for source in selection.sources)
        return (shares or bool(self.job.split.by)) and selection.sample.role != "data"

    def scales(self, selected: Array, tested: Array) -> Array:
        """Each sample's factor from its test events to all, given the counts of both."""
        group = [each.label + 1 if self.is_split(each) else 0 for each in self.selections]
        return scales_to_whole(selected, tested, np.array(group))

    def columns(self, imported: tuple[Model, ...], skip_bad_files: bool) -> Columns:
        first = self.selections[0]
        for source in first.sources[:-1] if skip_bad_files else ():
            try:
                return columns_of(self.job, first, source, imported)
            except BadFileError:
                continue
        return columns_of(self.job, first, first.sources[-1 if skip_bad_files else 0], imported)

    def check(self, columns: Columns, every_file: bool) -> None:
        """Open each sample's first file, or all, to find a missing branch before any long read."""
        for selection in self.selections:
            varied = [replace(selection, variation=name) for name in selection.variations]
            checked = [selection, *varied] if every_file else [selection]
            with located(f"sample '{selection.name}'"):
                for source in selection.sources[: None if every_file else 1]:
                    with open_ntuple(source, columns.names(checked)) as ntuple:
                        columns.branches(checked, FileSplit.of(selection, 0, ntuple), ntuple)
                if every_file:
                    log.debug("%s is scaled by %g", selection.name, selection.normalisation)
