"""What a weight file records of its making, and the hash that says it need not be made again.

Nothing here may depend on dates, folders or the test events: the same training gives the same file.
"""

import hashlib
import json
from dataclasses import asdict
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from mvatool.compose.recipe import Recipe
from mvatool.dataset import Dataset
from mvatool.events import Array
from mvatool.formula import Variable
from mvatool.job.schema import Job
from mvatool.model.marks import SEARCHED_ROWS, marks_of, spread_marks
from mvatool.threads import map_threads
from mvatool.version import __version__
from mvatool.workflows.training.parameters import distinct_points


class Provenance:
    def __init__(self, job: Job, dataset: Dataset, training_files: int, threads: int) -> None:
        self.files = dataset.files[:training_files]
        self.job, self.dataset, self.threads = job, dataset, threads
        self._rows = np.flatnonzero(dataset.is_train)

    def of(self, recipe: Recipe, variables: tuple[Variable, ...]) -> dict[str, Any]:
        job, dataset = self.job, self.dataset
        record = {
            "mvatool": __version__,
            "method": recipe.as_json(),
            "seed": job.seed,
            "split": job.split.model_dump(mode="json"),
            "negative_weights": job.negative_weights,
            "training_events": len(self._rows),
            **self._marks(variables),
            "ever_missing": [variable.name for variable in variables if variable in self._gappy],
        }
        if dataset.titles:
            record["titles"] = list(dataset.titles)
        if dataset.parameters:
            record["points"] = self._points
        extra = [v for v in variables if v not in dataset.variables[: dataset.own_variables]]
        arrays = [dataset.events.table[dataset.variables.index(v)] for v in extra]
        arrays += [dataset.events.spectators[each] for each in recipe.options.spectators()]
        described = [
            record,
            [job.task, dataset.classes, dataset.parameters, asdict(job.definitions)],
            [asdict(variable) for variable in variables + dataset.targets],
            [(name, s.train_weight) for name, s in job.samples.items() if s.role == "train"],
            [self._events_digest, self._digest(arrays)],
        ]
        return record | {"fingerprint": hashlib.sha256(json.dumps(described).encode()).hexdigest()}

    @cached_property
    def _points(self) -> list[list[float]]:
        return list(distinct_points(self.dataset.parameter_values[:, self._rows])[0].T.tolist())

    @cached_property
    def _gappy(self) -> set[Variable]:
        dataset = self.dataset

        def has_gaps(row: Array) -> bool:
            return bool((np.isnan(row) & dataset.is_train).any())

        gappy = map_threads(has_gaps, dataset.events.table, self.threads)
        return set(compress(dataset.variables, gappy))

    @cached_property
    def _events_digest(self) -> str:
        dataset, events = self.dataset, self.dataset.events
        trains = np.cumsum([sample.role == "train" for sample in dataset.samples], dtype=np.int32)
        own = events.table[: dataset.own_variables]
        truth = [*events.target, events.label, trains[dataset.sample]]
        return self._digest([*own, *truth, events.weight, events.key])

    def _digest(self, arrays: list[Array]) -> str:
        def digest(values: Array) -> bytes:
            return hashlib.sha256(values.take(self._rows).data).digest()

        return hashlib.sha256(b"".join(map_threads(digest, arrays, self.threads))).hexdigest()

    def _marks(self, variables: tuple[Variable, ...]) -> dict[str, Any]:
        """Each training file's name and marks, in the split's order, and marks of the whole."""
        table = self.dataset.table_of(variables)
        inputs = [
            {"file": name, "marks": marks_of(table[:, rows])}
            for name, rows in zip(self.files, self._first_rows, strict=True)
        ]
        return {"inputs": inputs, "marks": spread_marks(table, self._rows)}

    @cached_property
    def _first_rows(self) -> list[Array]:
        assert self.dataset.file is not None
        file = self.dataset.file[self._rows]
        ends = np.cumsum(np.bincount(file, minlength=len(self.files)))
        by_file = np.split(self._rows[np.argsort(file, kind="stable")], ends[:-1])
        return [rows[:SEARCHED_ROWS].copy() for rows in by_file]
