"""A model as weight files for TMVA::Reader: trees as a BDT, and the rest as an MLP.

The Reader answers -999 to any NaN, so a missing value must reach it as a number: the variable's
*marker*, which is the job's sentinel or else STAND_IN. The file then recognises that number.
"""

import json
import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.interop.export.inputs import Input, fold_rule, inputs_of
from mvatool.interop.export.tmva_bdt import (
    BEYOND_ALL_CUTS,
    TooManyNodesError,
    holds_trees,
    write_bdt,
)
from mvatool.interop.export.tmva_mlp import LARGEST_MARKER, write_mlp
from mvatool.model.model import Model
from mvatool.version import __version__

log = logging.getLogger(__name__)

STAND_IN = -999999.0
LINKS = {"classification": "logistic", "multiclass": "softmax", "regression": "identity"}


def to_tmva(model: Model, output: Path) -> dict[Path, str]:
    """The files by name; with folds, `output` is one that makes the Reader choose among them."""
    if model.provenance.get("tool", "").startswith("TMVA"):
        raise UserError("this model comes from TMVA; give the Reader its own weight file")
    if LINKS.get(model.task) != model.link:
        raise UserError(f"TMVA has no {model.task} with the link '{model.link}'. Try --to cpp.")
    kind = "BDT" if all(holds_trees(member.predictor) for member in model.members) else "MLP"
    inputs, bodies, advice = (_as_bdt if kind == "BDT" else _as_mlp)(model)
    for line in advice:
        log.info("%s", line)
    if not model.fold_by:
        return {output: _document(model, kind, inputs, advice, bodies[0])}

    stem = re.sub(r"(\.weights)?\.xml$", "", output.name)
    files = {
        output.with_name(f"{stem}_{kind}_fold{number + 1}.weights.xml"): _document(
            model, kind, inputs, advice, body
        )
        for number, body in enumerate(bodies)
    }
    rule, variables = fold_rule(model), [each.expression for each in inputs]
    manifest = rule | {"files": [path.name for path in files], "variables": variables}
    fold = f"({rule['by'][0]})%{len(files)}" if len(rule["by"]) == 1 else "fold"
    log.info("Declare the spectator \"fold := %s\" to let '%s' choose the fold.", fold, output)
    chooser = _document(model, "CrossValidation", inputs, advice, _choice(stem, kind, files, fold))
    described = json.dumps(manifest | {"missing": advice}, indent=2) + "\n"
    return files | {output.with_name(f"{stem}.manifest.json"): described, output: chooser}


def _as_mlp(model: Model) -> tuple[list[Input], list[str], list[str]]:
    inputs = inputs_of(model)
    markers = np.array([each.sentinel for each in inputs], np.float32)
    markers[~(np.abs(markers) <= LARGEST_MARKER)] = STAND_IN
    bodies = [write_mlp(member.predictor, model.task, markers) for member in model.members]
    return inputs, bodies, _advice(inputs, markers)


def _as_bdt(model: Model) -> tuple[list[Input], list[str], list[str]]:
    inputs, ever_missing = inputs_of(model), model.provenance.get("ever_missing", ())
    markers = np.array([each.sentinel for each in inputs], np.float32)
    # Each marker costs nodes, so a variable that was always there gets none.
    has_sentinel = model.definitions.missing is not None
    can_lack = [(has_sentinel and bool(v.present_if)) or v.name in ever_missing for v in inputs]
    markers[np.isnan(markers) & can_lack] = STAND_IN
    predictors = [member.predictor for member in model.members]
    try:
        bodies = [write_bdt(each, model.task, markers, twice=False) for each in predictors]
    except TooManyNodesError:
        bodies = [write_bdt(each, model.task, markers, twice=True) for each in predictors]
        marked = [inputs[k] for k in np.flatnonzero(~np.isnan(markers))]
        lows = [_far_if_missing(each, "-", "") if each in marked else each for each in inputs]
        highs = [_far_if_missing(each, "", "_high") for each in marked]
        advice = (
            "These trees are too deep to recognise missing values by themselves, so each variable "
            f"that can be missing is read twice: as -{BEYOND_ALL_CUTS} and as {BEYOND_ALL_CUTS} "
            "where it is. The file's expressions say so."
        )
        return lows + highs, bodies, [advice]
    return inputs, bodies, _advice(inputs, markers)


def _far_if_missing(given: Input, sign: str, ending: str) -> Input:
    far, value = f"{sign}{BEYOND_ALL_CUTS}", f"({given.expression})"
    conditions = [f"TMath::Finite{value}", given.present_if]
    if not np.isnan(given.sentinel):
        forms = dict.fromkeys([float(given.sentinel), float(np.float32(given.sentinel))])
        conditions += [f"{value}!={form!r}" for form in forms]
    expression = f"({' && '.join(filter(None, conditions))})?{value}:({far})"
    absent = f"Alt$({expression},{far})" if "[" in expression else expression
    return Input(given.name + ending, absent, np.nan, "")


def _advice(inputs: Sequence[Input], markers: Array) -> list[str]:
    groups: dict[str, list[str]] = {}
    for each, marker in zip(inputs, markers, strict=True):
        name = f"{each.name} (missing unless {each.present_if})" if each.present_if else each.name
        groups.setdefault(f"{marker:.9g}", []).append(name)
    return [
        f"These have no rule for missing values, and must be finite: {', '.join(names)}"
        if marker == "nan"
        else f"The Reader refuses NaN. Pass {marker} for a missing value of: {', '.join(names)}"
        for marker, names in groups.items()
    ]


def _attributes(**values: object) -> str:
    texts = (re.sub(r"[^ -~]", "_", str(value)) for value in values.values())
    return " ".join(
        f'{key}="{escape(text, {chr(34): "&quot;"})}"'
        for key, text in zip(values, texts, strict=True)
    )


def _declared(tag: str, count: str, index: str, named: Sequence[tuple[str, str]]) -> Iterable[str]:
    yield f'<{tag}s {count}="{len(named)}">'
    for number, (name, expression) in enumerate(named):
        names = {"Label": name, "Title": name, "Internal": re.sub(r"\W", "_", name)}
        # The Reader removes the blanks from what its caller declares, and then compares.
        described = _attributes(
            Expression="".join(expression.split()), **names, Unit="", Type="F", Min=0, Max=0
        )
        yield f'  <{tag} {index}="{number}" {described}/>'
    yield f"</{tag}s>"


def _document(
    model: Model, kind: str, inputs: Sequence[Input], advice: Sequence[str], body: str
) -> str:
    info = {
        "TMVA Release": "4.2.1 [262657]",
        "Creator": f"mvatool {__version__}",
        "AnalysisType": model.task.capitalize(),
        **{f"Missing values {number + 1}": line for number, line in enumerate(advice)},
    }
    classes = {"classification": ["Signal", "Background"], "regression": ["Regression"]}
    names = classes.get(model.task, model.scores)
    targets = [(name or "target",) * 2 for name in model.scores]
    lines = [
        '<?xml version="1.0"?>',
        f"<MethodSetup {_attributes(Method=f'{kind}::{model.name}')}>",
        "<GeneralInfo>",
        *(f"  <Info {_attributes(name=name, value=value)}/>" for name, value in info.items()),
        "</GeneralInfo>",
        *_declared("Variable", "NVar", "VarIndex", [(v.name, v.expression) for v in inputs]),
        f'<Classes NClass="{len(names)}">',
        *(f"  <Class {_attributes(Name=name, Index=k)}/>" for k, name in enumerate(names)),
        "</Classes>",
        *(
            _declared("Target", "NTrgt", "TargetIndex", targets)
            if model.task == "regression"
            else ()
        ),
        body,
        "</MethodSetup>",
    ]
    return "\n".join(lines) + "\n"


def _choice(stem: str, kind: str, files: dict[Path, str], fold: str) -> str:
    """The spectator is the fold itself, since a float cannot hold a large event number."""
    settings = _attributes(
        JobName=stem,
        SplitExpr="int([fold])",
        NumFolds=len(files),
        EncapsulatedMethodName=kind,
        EncapsulatedMethodTypeName=kind,
        OutputEnsembling="None",
    )
    spectators = _declared("Spectator", "NSpec", "SpecIndex", [("fold", fold)])
    return "\n".join([*spectators, f"<Weights {settings}/>"])
