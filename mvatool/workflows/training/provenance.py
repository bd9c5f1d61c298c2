"""What a weight file records of its making, and the hash that says it need not be made again.

Nothing here may depend on dates, folders or the test events: the same training gives the same file.
"""

import hashlib
import json
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from mvatool.compose.recipe import Recipe
from mvatool.dataset import Dataset
from mvatool.events import Array
from mvatool.formula import Variable
from mvatool.job.schema import Job
from mvatool.model.marks import SEARCHED_ROWS, marks_of
from mvatool.version import __version__
from mvatool.workflows.training.training_sets import parameter_values


class Provenance:
    def __init__(self, job: Job, dataset: Dataset, training_files: int) -> None:
        self.files = dataset.files[:training_files]
        self.job, self.dataset = job, dataset
        self._rows = dataset.events.rows[dataset.is_train]

    def of(self, recipe: Recipe, variables: tuple[Variable, ...]) -> dict[str, Any]:
        job, dataset = self.job, self.dataset
        record = {
            "mvatool": __version__,
            "method": recipe.as_json(),
            "seed": job.seed,
            "split": job.split.model_dump(mode="json"),
            "negative_weights": job.negative_weights,
            "training_events": len(self._rows),
            "inputs": self._inputs(variables),
            "ever_missing": [variable.name for variable in variables if variable in self._gappy],
        }
        if dataset.parameters:
            values = parameter_values(dataset)[:, self._rows]
            record["points"] = [[float(str(v)) for v in p] for p in np.unique(values, axis=1).T]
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
    def _gappy(self) -> set[Variable]:
        rows = zip(self.dataset.variables, self.dataset.events.table, strict=True)
        return {variable for variable, row in rows if np.isnan(row)[self.dataset.is_train].any()}

    @cached_property
    def _events_digest(self) -> str:
        dataset, events = self.dataset, self.dataset.events
        trains = np.cumsum([sample.role == "train" for sample in dataset.samples], dtype=np.int32)
        own = events.table[: dataset.own_variables]
        truth = [*events.target, events.label, trains[dataset.sample]]
        return self._digest([*own, *truth, events.weight, events.key])

    def _digest(self, arrays: list[Array]) -> str:
        digest = hashlib.sha256()
        for values in arrays:
            digest.update(values.take(self._rows).data)
        return digest.hexdigest()

    def _inputs(self, variables: tuple[Variable, ...]) -> list[dict[str, Any]]:
        """Each training file's name and marks, in the order that the split numbers them."""
        dataset = self.dataset
        assert dataset.file is not None
        where = np.array([dataset.variables.index(variable) for variable in variables])
        return [
            {"file": name, "marks": marks_of(dataset.events.table[np.ix_(where, rows)])}
            for name, rows in zip(self.files, self._first_rows, strict=True)
        ]

    @cached_property
    def _first_rows(self) -> list[Array]:
        assert self.dataset.file is not None
        file = self.dataset.file[self._rows]
        by_file = self._rows[np.argsort(file, kind="stable")]
        return [
            rows[:SEARCHED_ROWS].copy()
            for rows in np.split(
                by_file, np.cumsum(np.bincount(file, minlength=len(self.files)))[:-1]
            )
        ]
