"""The job's variables, targets and spectators, with their globs resolved."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mvatool.formula import Variable, names_in
from mvatool.ntuple import expand_paths, open_ntuple
from mvatool.variables import resolve


class Resolved(NamedTuple):
    variables: tuple[Variable, ...]
    targets: tuple[Variable, ...]
    spectators: tuple[Variable, ...]


def expected_names(job: Mapping[str, Any]) -> set[str]:
    specs = job["variables"] + job["target"] + job["spectators"]
    globs = {spec.match for spec in specs if spec.match}
    return globs | names_in(spec.text for spec in specs if not spec.match)


def weight_factors(job: Mapping[str, Any]) -> set[str]:
    weights = [job["weight"], *(sample.weight for sample in job["samples"].values())]
    return {f.strip("( )`") for weight in weights if weight for f in re.split("[*/]", weight)}


def resolved(job: Mapping[str, Any], branches: Collection[str]) -> Resolved:
    """`job` has the validated keys; the methods, which can depend on this, need not be there."""
    names = [*branches, *job["define"]]
    targets, spectators = resolve(job["target"], names), resolve(job["spectators"], names)
    # A glob does not make an input of what the job uses as its answer.
    answers = {each.expr.strip("`") for each in targets + spectators} | {
        *job["split"].by,
        *weight_factors(job),
    }
    own = resolve(job["variables"], [name for name in names if name not in answers])
    listed = {variable.name for variable in own}
    own += tuple(Variable(name, name) for name in job["parameters"] if name not in listed)
    return Resolved(own, targets, spectators)


def job_variables(job: Mapping[str, Any], folder: Path) -> tuple[Variable, ...]:
    """Only if there are globs is the first file opened."""
    if not any(spec.match for spec in job["variables"] + job["target"] + job["spectators"]):
        return resolved(job, ()).variables
    first = next(iter(job["samples"].values()))
    source = first.source(expand_paths(first.files, folder)[0], folder)
    with open_ntuple(source, expected_names(job)) as ntuple:
        return resolved(job, ntuple.branches).variables
