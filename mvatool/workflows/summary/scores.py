"""Score a job's own events, and write them to scores.root."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mvatool.dataset import Dataset
from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.formula import Variable
from mvatool.job.schema import Job
from mvatool.model.model import Model
from mvatool.ntuple import branch_name, open_writer
from mvatool.threads import blocks
from mvatool.workflows.summary.study import Study

ROWS_PER_WRITE = 100_000
OWN_COLUMNS = ("classID", "sampleID", "weight", "yieldWeight", "quoteWeight", "fold")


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


def check_column_names(
    job: Job,
    variables: Sequence[Variable],
    targets: Sequence[Variable],
    spectators: Sequence[Variable],
) -> None:
    """Refuse, before any training, a job whose scores.root would have two columns of one name."""
    ends = job.classes if job.task == "multiclass" else [target.name for target in targets]
    outputs = {
        method: [f"{method}_{end}" for end in ends] if len(ends) > 1 else [method]
        for method in job.methods
    }
    _refuse_clashes([*variables, *targets, *spectators], outputs)


def _refuse_clashes(inputs: Iterable[Variable], outputs: dict[str, list[str]]) -> None:
    owners = {name: f"its own column '{name}'" for name in OWN_COLUMNS}
    # One expression under one name is one column, even if it is both a variable and a spectator.
    named = dict.fromkeys((each.name, each.expr) for each in inputs)
    claims = [
        (name, f"'{name} := {expr}'" if name != expr else f"'{name}'") for name, expr in named
    ]
    claims += [(name, f"the method '{method}'") for method in outputs for name in outputs[method]]
    for name, owner in claims:
        if (column := branch_name(name)) in owners:
            raise UserError(
                f"scores.root would have two columns '{column}', for {owners[column]} and for "
                f"{owner}. Rename one; a variable is named by `name := expression`."
            )
        owners[column] = owner


def write_scores(path: Path, study: Study, scores: list[Scores], hidden: Array | None) -> None:
    dataset, events = study.dataset, study.dataset.events
    _refuse_clashes(
        dataset.variables + dataset.targets + dataset.spectators,
        {each.model.name: each.model.columns for each in scores},
    )
    common = {"classID": events.label, "sampleID": dataset.sample, "weight": events.weight}
    if dataset.fold is not None:
        common["fold"] = dataset.fold
    common |= {v.name: values for v, values in zip(dataset.variables, events.table, strict=True)}
    common |= {t.name: values for t, values in zip(dataset.targets, events.target, strict=True)}
    common |= {each.name: events.spectators[each.expr] for each in dataset.spectators}
    trees = {"TrainTree": dataset.is_train, "TestTree": dataset.is_test}
    if (is_data := dataset.has_role("data")).any():
        trees["DataTree"] = is_data if hidden is None else is_data & ~hidden
    quoted = study.halves[1] if dataset.task == "classification" else None
    quote_weight = np.zeros(len(events))
    if quoted:
        quote_weight[quoted.rows] = quoted.truth.weight

    def columns(tree: str, rows: Array) -> dict[str, Array]:
        named = {name: values[rows] for name, values in common.items()}
        if tree == "TestTree":
            named["yieldWeight"] = dataset.scaled_weight(rows, dataset.test_scales)
            named |= {"quoteWeight": quote_weight[rows]} if quoted else {}
        for each in scores:
            named |= each.model.named((each.seen if tree == "TrainTree" else each.unseen)[:, rows])
        return {branch_name(name): values for name, values in named.items()}

    provenance = {"classes": dataset.classes, "samples": [each.name for each in dataset.samples]}
    with open_writer(path, provenance) as writer:
        for tree, mask in trees.items():
            rows = np.flatnonzero(mask)
            for block in blocks(len(rows), ROWS_PER_WRITE) or [slice(0)]:
                writer.write(columns(tree, rows[block]), tree)
