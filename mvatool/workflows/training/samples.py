"""All the samples of a job, with their files found and numbered."""

import logging
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mvatool.errors import UserError, located
from mvatool.events import SIGNAL, Array
from mvatool.job.schema import Job
from mvatool.model.model import Model
from mvatool.ntuple import BadFileError, Source, open_ntuple
from mvatool.workflows.training.columns import Columns, columns_of
from mvatool.workflows.training.rows import Reading, expected_names, needed_branches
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

    def selection(self, name: str) -> Selection:
        return self.selections[list(self.job.samples).index(name)]

    def label(self, selection: Selection) -> int:
        is_data = selection.sample.role == "data"
        return -1 if is_data else self.job.classes.index(self.job.class_of(selection.name))

    def is_split(self, selection: Selection) -> bool:
        """Whether only its test events count: it trains, or may share events with one that does."""
        shares = any(self.numbers[source] < self.training_files for source in selection.sources)
        return (shares or bool(self.job.split.by)) and selection.sample.role != "data"

    def scales(self, selected: Array, tested: Array) -> Array:
        """Each sample's factor from its test events to all, given the counts of both."""
        group = [self.label(each) + 1 if self.is_split(each) else 0 for each in self.selections]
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
            draws = self.job.parameters and self.label(selection) != SIGNAL
            reading = Reading(selection, columns, np.empty(0) if draws else None, False, 1)
            with located(f"sample '{selection.name}'"):
                for source in selection.sources[: None if every_file else 1]:
                    with open_ntuple(source, expected_names(reading)) as ntuple:
                        split = FileSplit.of(self.job, selection.definitions, 0, ntuple)
                        for variation in (None, *selection.variations * every_file):
                            varied = replace(selection, variation=variation)
                            needed_branches(replace(reading, selection=varied), split, ntuple)
                if every_file:
                    log.debug("%s is scaled by %g", selection.name, selection.normalisation)
