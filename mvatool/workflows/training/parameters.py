"""The points of a parameterised classifier, and what changes from one to the next."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.formula import Variable, replacements_used
from mvatool.job.schema import Job
from mvatool.sorting import distinct_columns
from mvatool.workflows.training.selection import Selection

MOST_POINTS = 1000
# Of more points than this, so many are reported.
MOST_REPORTED = 50


@dataclass(frozen=True, eq=False)
class Points:
    """What the signal says of the parameters, for the samples that have none of their own."""

    drawn: Array  # (parameters, points) those of the signal that trains
    reported: Array | None  # None where a point has other events or weights than the next
    derived: tuple[Variable, ...]  # computed from parameters, and so again at each reported point


def points_of(
    job: Job,
    variables: Iterable[Variable],
    trained: Array,
    signal: Array,
    others: Iterable[Selection],
) -> Points:
    """From the (parameters, rows) of the signal that trains, and of all the signal."""
    drawn, reported = distinct_points(trained)[0], distinct_points(signal)[0]
    if not drawn.size:
        raise UserError("no signal event is selected for training")
    refuse_unusable_points(job.parameters, reported)
    counted = [f"n{job.per}"] if job.per else []
    selections = list(others)
    if any(_read_parameters([*each.expressions, *counted], each) for each in selections):
        return Points(drawn, None, ())
    derived = tuple(
        variable
        for variable in variables
        if variable.name not in job.parameters and _read_parameters([variable.expr], selections[0])
    )
    kept = np.unique(np.linspace(0, reported.shape[1] - 1, MOST_REPORTED).round().astype(int))
    return Points(drawn, reported[:, kept], derived)


def distinct_points(values: Array) -> tuple[Array, Array]:
    """`distinct_columns`, as the short decimals that were rounded to these float32 values."""
    points, position = distinct_columns(values)
    return points.astype(str).astype(float), position


def refuse_unusable_points(parameters: Iterable[str], points: Array) -> None:
    names, count = ", ".join(parameters), points.shape[1]
    if np.isnan(points).any():
        raise UserError(f"every signal event needs its {names}, but some have it missing")
    if count > MOST_POINTS:
        raise UserError(f"the signal has {count:,} values of {names}; the most is {MOST_POINTS:,}")


def _read_parameters(expressions: list[str], selection: Selection) -> bool:
    fixed = dict.fromkeys(selection.job.parameters, "0")
    return bool(replacements_used(expressions, replace(selection.definitions, replace=fixed)))
