"""Score a job's own events, and write them to scores.root."""

from dataclasses import dataclass
from pathlib import Path

from mvatool.dataset import Dataset
from mvatool.events import Array
from mvatool.model.model import Model
from mvatool.ntuple import open_writer


@dataclass(frozen=True, eq=False)
class Scores:
    """A model's raw outputs for every row of a dataset.

    With folds, `unseen` comes from the member that never saw the row, and `seen` from one that did.
    Without, they are one array.
    """

    model: Model
    unseen: Array
    seen: Array


def score_dataset(model: Model, dataset: Dataset, threads: int) -> Scores:
    if (imported := dataset.imported.get(model.name)) is not None:
        return Scores(model, imported, imported)
    table = dataset.table_of(model.variables)
    unseen = model.raw_from_table(table, dataset.fold, threads)
    if dataset.fold is None:
        return Scores(model, unseen, unseen)
    another = (dataset.fold + 1) % len(model.members)
    return Scores(model, unseen, model.raw_from_table(table, another, threads))


def write_scores(path: Path, dataset: Dataset, scores: list[Scores]) -> None:
    events = dataset.events
    with open_writer(path, {}) as writer:
        for tree, rows in (("TrainTree", dataset.is_train), ("TestTree", dataset.is_test)):
            columns = {
                "classID": events.label[rows],
                "sampleID": dataset.sample[rows],
                "weight": events.weight[rows],
            }
            for variable, values in zip(dataset.variables, events.table, strict=True):
                columns[variable.name] = values[rows]
            for spectator in dataset.spectators:
                columns[spectator.name] = events.spectators[spectator.expr][rows]
            for each in scores:
                columns |= each.model.named(
                    (each.seen if tree == "TrainTree" else each.unseen)[:, rows]
                )
            writer.write(columns, tree)
