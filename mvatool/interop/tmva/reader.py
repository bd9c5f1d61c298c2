"""A TMVA weight file as a model that gives what TMVA::Reader gives."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from mvatool.errors import UserError, located
from mvatool.formula import Variable
from mvatool.interop.source import MOST_VARIABLES, Wishes, imported, read_text, unsupported
from mvatool.interop.tmva import transforms
from mvatool.interop.tmva.bdt import read_bdt
from mvatool.interop.tmva.document import Setup, finder, label, parse
from mvatool.interop.tmva.networks import read_dense, read_mlp
from mvatool.interop.tmva.simple import read_cuts, read_likelihood, read_linear
from mvatool.model.combinations import Chain, Regions, Stack
from mvatool.model.foreign import Override
from mvatool.model.limits import limit
from mvatool.model.linear import Affine
from mvatool.model.links import Link
from mvatool.model.model import Model
from mvatool.model.predictor import Predictor, require

NAN_RESPONSE = -999.0
MOST_MEMBERS = 1000
READERS = {
    "BDT": read_bdt,
    "MLP": read_mlp,
    "DNN": read_dense,
    "DL": read_dense,
    "Fisher": read_linear,
    "LD": read_linear,
    "Cuts": read_cuts,
}


def read_tmva(text: str, path: Path, wishes: Wishes) -> Model:
    setup = Setup(parse(text), wishes)
    variables, fold_by = _variables(setup), []
    if setup.kind == "Category":
        predictors = [_category(setup, variables)]
    elif setup.kind == "CrossValidation":
        files = _fold_files(setup, path)
        predictors = [_method(_fold(setup, file)) for file in files]
        if setup.weights.get("OutputEnsembling", "None").lower() == "avg":
            predictors = [_mean(setup, predictors)]
        else:
            fold_by = [_fold_expression(setup, len(predictors))]
    else:
        predictors = [_method(setup)]
    if setup.kind in ("Category", "CrossValidation"):
        predictors = [_guarded(setup, predictor) for predictor in predictors]
    link: Link = "softmax" if setup.task == "multiclass" else "identity"
    about = _provenance(setup)
    if any(kind.startswith("Cuts::") for kind in _methods_within(setup)):
        about["signal_efficiency"] = wishes.signal_efficiency
    return imported(
        setup.title, setup.task, variables, predictors, link, setup.scores, about, fold_by
    )


def _variables(setup: Setup) -> list[Variable]:
    uses = Counter(each.attrib["Expression"] for each in setup.variables)
    variables = []
    for each in setup.variables:
        name, expression = label(each), each.attrib["Expression"]
        # AddVariablesArray repeats the expression, and numbers only the internal name.
        if uses[expression] > 1 and (index := re.search(r"\[\d+\]$", each.get("Internal", ""))):
            name = expression = expression + index[0]
        variables.append(Variable(name, expression, unit=each.get("Unit", "")))
    return variables


def _methods_within(setup: Setup) -> list[str]:
    members = (member.get("Method", "") for member in setup.weights.findall("SubMethod"))
    in_folds = setup.weights.get("EncapsulatedMethodTypeName")
    return [f"{setup.kind}::", f"{in_folds}::", *members]


def _provenance(setup: Setup) -> dict[str, Any]:
    release = setup.info.get("TMVA Release", "").partition(" ")[0]
    return {
        "tool": f"TMVA {release}".strip(),
        "method": setup.kind,
        "options": setup.options,
        "info": setup.info,
    }


def _method(setup: Setup) -> Predictor:
    """The Reader looks for NaN only after the transforms."""
    if setup.kind == "Likelihood":
        before, method = read_likelihood(setup)
        return Chain.of(before, _guarded(setup, method))
    if setup.kind not in READERS:
        raise unsupported(
            f"TMVA's method '{setup.kind}'. It reads {', '.join(READERS)} and Likelihood, "
            "alone, in a Category or from cross-validation."
        )
    after = transforms.back_to_targets(setup) if setup.task == "regression" else []
    return Chain.of(
        *transforms.of_variables(setup), _guarded(setup, READERS[setup.kind](setup)), *after
    )


def _guarded(setup: Setup, method: Predictor) -> Predictor:
    is_checked = setup.task == "classification"
    return Override(method, len(setup.variables), NAN_RESPONSE) if is_checked else method


def _category(setup: Setup, variables: list[Variable]) -> Predictor:
    """Appends to `variables` any spectators that a member reads, and then each category's cut."""
    if _is_transformed(setup):
        raise unsupported("a Category with a VarTransform of its own; its members may have them")
    limit(len(setup.weights), MOST_MEMBERS, "categories")
    members = [Setup(element, setup.wishes) for element in setup.weights]
    predictors = tuple(_member(member, setup, variables) for member in members)
    flags = len(variables) + np.arange(len(members), dtype=np.int32)
    for number, member in enumerate(members):
        cut = member.element.attrib["Cut"].strip() or "1"
        variables.append(Variable(f"in category {number + 1}", f"({cut})>0.5"))
    outside = np.full(len(setup.scores), 0.0 if setup.task == "classification" else np.nan)
    return Regions(flags, predictors, outside)


def _member(member: Setup, category: Setup, variables: list[Variable]) -> Predictor:
    require(member.task == category.task, "a category has another AnalysisType")
    own, known = _variables(member), {variable.expr for variable in variables}
    variables += [variable for variable in own if variable.expr not in known]
    limit(len(variables), MOST_VARIABLES, "variables")
    expressions = [variable.expr for variable in variables]
    rows, first = [expressions.index(variable.expr) for variable in own], list(range(len(own)))
    is_misread = member.kind == "BDT" and not _is_transformed(member) and rows != first
    if is_misread and member.repeats_fault("gives these trees the Category's first variables"):
        rows = first
    return Chain.of(transforms.select(rows), _method(member))


def _is_transformed(setup: Setup) -> bool:
    return setup.element.find("Transformations/*") is not None


def companions(text: str, path: Path) -> list[Path]:
    """The other files that this one needs."""
    return _fold_files(Setup(parse(text)), path) if 'Method="CrossValidation' in text else []


def _fold_files(setup: Setup, path: Path) -> list[Path]:
    given, files = setup.weights.attrib, []
    stem = f"{given['JobName']}_{given['EncapsulatedMethodName']}"
    require(Path(stem).name == stem, "the names of its folds' files lead out of its folder")
    for number in range(limit(int(given["NumFolds"]), MOST_MEMBERS, "folds")):
        name = f"{stem}_fold{number + 1}.weights.xml"
        found = [file for file in map(path.with_name, (name, f"{name}.gz")) if file.is_file()]
        if not found:
            raise UserError(f"the file '{name}' of one of its folds must be in the same folder")
        files.append(found[0])
    return files


def _fold(setup: Setup, file: Path) -> Setup:
    with located(file.name):
        fold = Setup(parse(read_text(file)), setup.wishes)
        same = _variables(fold) == _variables(setup) and fold.task == setup.task
        require(same, "this fold is from another training")
    return fold


def _mean(setup: Setup, folds: list[Predictor]) -> Predictor:
    if setup.task == "multiclass":
        raise unsupported("multiclass folds with OutputEnsembling=Avg, which TMVA sums wrongly")
    outputs = len(setup.scores)
    average = Affine(np.tile(np.eye(outputs), len(folds)) / len(folds), np.zeros(outputs))
    return Chain.of(Stack(tuple(folds)), average)


def _fold_expression(setup: Setup, folds: int) -> str:
    """SplitExpr with each [spectator] written out, and rounded to float32 as the Reader has it."""
    find = finder(setup.spectators, ("Title", "Label", "Expression"))

    def written_out(parameter: re.Match[str]) -> str:
        if parameter[1] in ("NumFolds", "numFolds"):
            return str(folds)
        spectator = setup.spectators[find(parameter[1])]
        value = f"({spectator.attrib['Expression']})"
        # Veltkamp's splitting keeps the leading 24 of a double's 53 bits. The 0.5 keeps whole
        # numbers from being multiplied exactly.
        spread = f"({value}*0.5)*{2 * (2**29 + 1)}"
        return f"({spread}-({spread}-{value}))"

    if not (expression := setup.weights.get("SplitExpr", "").strip()):
        raise UserError(
            "its folds were drawn at random, so nothing says which one scores an event. Apply one "
            "fold's file, or train with SplitExpr or OutputEnsembling=Avg."
        )
    limit(len(expression), 1000, "characters in its SplitExpr")
    return re.sub(r"\[([^\[\]]+)\]", written_out, expression)
