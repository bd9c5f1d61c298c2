"""A model's inputs, outputs, options, origin and findings."""

from collections.abc import Iterator
from dataclasses import asdict

from mvatool.formula import Definitions
from mvatool.model.findings import Findings
from mvatool.model.model import Model
from mvatool.workflows.inspecting.layout import aligned, brief, outline


def describe_model(model: Model) -> Iterator[str]:
    yield f"{model.name}: {model.task}"
    yield f"Outputs: {', '.join(model.columns)}"
    if model.fold_by:
        yield f"Folds: {len(model.members)}, by {', '.join(model.fold_by)}"
    yield "Inputs"
    yield from aligned(list(_inputs(model)))

    usual = asdict(Definitions())
    provenance = dict(model.provenance)
    options = provenance.pop("method") if isinstance(provenance.get("method"), dict) else {}
    if isinstance(inputs := provenance.get("inputs"), list | tuple):
        provenance["inputs"] = [i.get("file") if isinstance(i, dict) else i for i in inputs]
    for title, record in {
        "Definitions": {k: v for k, v in asdict(model.definitions).items() if v != usual[k]},
        "Options": options,
        "Provenance": provenance,
    }.items():
        if record:
            yield from (title, *outline(record))

    for number, member in enumerate(model.members):
        if lines := list(_findings(member.findings, model)):
            yield f"Findings of fold {number}" if len(model.members) > 1 else "Findings"
            yield from lines


def _inputs(model: Model) -> Iterator[list[str]]:
    for variable in model.variables:
        remarks = [f"in {variable.unit}"] * bool(variable.unit)
        remarks += [f"{variable.missing:g} is missing"] if variable.missing is not None else []
        remarks += ["a parameter"] * (variable.name in model.parameters)
        expression = f":= {variable.expr}" if variable.expr != variable.name else ""
        yield [variable.name, expression, ", ".join(remarks)]


def _findings(findings: Findings, model: Model) -> Iterator[str]:
    yield from outline(findings.numbers)
    yield from (f"  {note}" for note in findings.notes)
    yield from (f"  Warning: {warning}" for warning in findings.warnings)
    if findings.importance is not None:
        pairs = zip(findings.importance.tolist(), (v.name for v in model.variables), strict=False)
        yield f"  most useful first: {brief([name for _, name in sorted(pairs, reverse=True)])}"
    if findings.scan:
        yield f"  chosen by the scan: {brief(findings.scan.points[findings.scan.chosen])}"
    if findings.listing:
        yield from (f"    {line}" for line in findings.listing.splitlines())
