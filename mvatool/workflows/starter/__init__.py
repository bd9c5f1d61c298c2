"""`mvatool init`: look into some files, and write a job for them."""

import re
import textwrap
from collections.abc import Iterator, Sequence

import yaml

from mvatool.workflows.inspecting.layout import printable
from mvatool.workflows.starter.samples import Plan, plan_samples
from mvatool.workflows.starter.survey import reference, survey
from mvatool.workflows.starter.variables import Choice, choose_variables

MOST_NAMES_IN_A_COMMENT = 40


def starter_job(files: Sequence[str], tree: str | None = None, signal: Sequence[str] = ()) -> str:
    plan = plan_samples(survey(files, tree), signal)
    choice = choose_variables(plan)
    blocks = [
        _comment(
            "A starter job: check the guesses below, then run `mvatool train` on this file. "
            "Its paths are absolute, so it works wherever it is saved; relative ones would start "
            "at its folder."
        ),
        _samples(plan),
        _selection(plan, choice),
        _variables(plan, choice),
        _methods(plan),
    ]
    return "\n\n".join("\n".join(block) for block in blocks)


def _samples(plan: Plan) -> Iterator[str]:
    for note in plan.notes:
        yield from _comment(note)
    if plan.target:
        yield from ("task: regression", f"target: {_variable(plan.target, reference(plan.target))}")
    yield "samples:"
    for sample in plan.samples:
        glimpse = sample.glimpse
        yield f"  {_scalar(sample.name)}:"
        keys = {
            "role" if sample.class_ == "data" else "class": sample.class_,
            "files": glimpse.files,
            "tree": glimpse.source.tree,
            "cut": sample.cut,
            "weight": sample.weight and reference(sample.weight),
        }
        yield from (f"    {key}: {_scalar(value)}" for key, value in keys.items() if value)
        if glimpse.source.columns:
            names = ", ".join(glimpse.source.columns)
            yield f"    columns: [{names}]  # It has no header. Rename them, here and below."


def _selection(plan: Plan, choice: Choice) -> Iterator[str]:
    if not any(sample.weight for sample in plan.samples):
        yield "# No usable weight was found, so every event counts once. Name one with `weight:`."
    elif bare := [s.name for s in plan.samples if not s.weight and s.class_ != "data"]:
        yield from _comment(f"CHECK THIS: no usable weight was found in {_listed(bare)}.")
    yield from _comment(
        "The samples of a class mix as their weights say. If those lack the cross section, give "
        "each sample a `scale`, or `xsec` and `sum_weights` with the job's `lumi`."
    )
    yield "# cut: ...            # what every event must pass, written as for TTree::Draw"
    yield "# split: {test: 0.3}  # the default; or {folds: 5, by: EVENT_NUMBER}"
    if choice.missing is not None:
        yield f"missing: {choice.missing:g}  # This value seems to mean 'not measured'."


def _variables(plan: Plan, choice: Choice) -> Iterator[str]:
    yield "# Each is a branch, an expression, or `name := expression`."
    if not plan.target and all(sample.class_ != "data" for sample in plan.samples):
        yield "# Remove any that data lacks; `mvatool init` does so if it also gets a data*.root."
    yield "variables:"
    for variable in choice.variables:
        yield f"  - {_variable(variable.name, variable.expr, variable.missing)}"
    for reason, names in choice.left_out.items():
        yield from _comment(f"Left out, {reason}: {_listed(names)}")
    if len(plan.examined) < len(plan.samples):
        yield from _comment(f"The values seen were in {_listed([s.name for s in plan.examined])}.")
    yield "# spectators: [...]   # kept and watched, but not trained on"


def _methods(plan: Plan) -> Iterator[str]:
    yield "# `mvatool methods` lists all methods, and `mvatool methods bdt` the options of one."
    yield "methods:"
    yield from ["  bdt:"] if plan.target else ["  fisher:", "  bdt:"]
    yield "  # mlp:"
    yield "  # auto:            # slower, and usually the best"


def _variable(name: str, expression: str, missing: float | None = None) -> str:
    if name == expression and missing is None:
        return _scalar(name)
    own = "" if missing is None else f", missing: {missing:g}"
    return f"{{name: {_quoted(name)}, expr: {_quoted(expression)}{own}}}"


def _listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMES_IN_A_COMMENT
    return ", ".join(names[:MOST_NAMES_IN_A_COMMENT]) + f" and {more} more" * (more > 0)


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[\w/][\w/.+$()\[\]=! -]*(?<! )", text, re.ASCII)
    return text if plain and yaml.safe_load(text) == text else _quoted(text)


def _quoted(text: str) -> str:
    style = "'" if '"' in text and text.isprintable() else '"'
    return yaml.safe_dump(text, default_style=style, width=2**30, allow_unicode=True).strip()


def _comment(text: str) -> list[str]:
    lines = textwrap.wrap(printable(text), 96, break_on_hyphens=False, subsequent_indent="  ")
    return [f"# {line}" for line in lines]
