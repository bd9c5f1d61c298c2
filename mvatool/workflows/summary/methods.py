"""What there is to say about a model whatever its task, and how the models compare."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from mvatool.evaluation.estimates import Estimate
from mvatool.evaluation.variables import permutation_importance
from mvatool.events import Array, Task
from mvatool.model.model import Model
from mvatool.report.numbers import Json
from mvatool.workflows.summary import classification, density, multiclass, regression
from mvatool.workflows.summary.networks import single_networks
from mvatool.workflows.summary.scores import Scores
from mvatool.workflows.summary.study import Assessment, Side, Study, affordable

CURVE_POINTS = 300
# The fewest and the most test events on which permutation importance is measured.
IMPORTANCE_EVENTS = 500, 10_000
BEST_METHODS_ALLOWANCE = 4  # times the work that the others get


class Judge(Protocol):
    """A module that knows one task."""

    FIGURE: str  # what ranks the methods
    SIGN: int  # 1 if a higher figure is better, else -1

    def figure(self, study: Study, model: Model, raw: Array, side: Side) -> Estimate: ...
    def assess(self, study: Study, scores: Scores) -> Assessment: ...


JUDGES: dict[Task, Judge] = {
    "classification": classification,
    "multiclass": multiclass,
    "regression": regression,
    "density": density,
}


def assess(study: Study, scores: Scores) -> Assessment:
    model = scores.model
    assessment = JUDGES[study.dataset.task].assess(study, scores)
    entries = dict(assessment.entries)
    if not study.is_imported(model):
        entries |= _folds(study, scores) | single_networks(study, model)
    return replace(assessment, entries=entries)


def describe(study: Study, model: Model, assessed: Json) -> Json:
    """A method's block of the summary, from what its assessment and the comparison found."""
    imported = study.is_imported(model)
    own: Json = {"type": "imported" if imported else study.job.methods[model.name].type}
    own |= {"imported": imported} | assessed
    if not imported:
        own |= _importance(study, model, is_best=assessed["rank"] == 1)
    # Its own keys come first, and a method's numbers of the same name do not replace them.
    return own | _findings(model) | own


def _findings(model: Model) -> Json:
    """What the training had to tell: with folds, the first one's, and all folds' warnings."""
    all_findings = [member.findings for member in model.members]
    findings = all_findings[0]
    curves = []
    for curve in (each.curve for each in all_findings if each.curve and len(each.curve.steps)):
        kept = np.unique(np.linspace(0, len(curve.steps) - 1, CURVE_POINTS).round().astype(int))
        thinned = {name: getattr(curve, name)[kept] for name in ("steps", "training", "validation")}
        curves.append(replace(curve, **thinned))
    return findings.numbers | {
        "details": findings.numbers,
        "notes": list(findings.notes),
        "warnings": list(dict.fromkeys(text for each in all_findings for text in each.warnings)),
        "listing": findings.listing,
        "learning_curves": curves,
        "scan": findings.scan,
    }


def _folds(study: Study, scores: Scores) -> Json:
    model, fold, judge = scores.model, study.dataset.fold, JUDGES[study.dataset.task]
    if fold is None:
        return {}
    name, folds = f"{judge.FIGURE}_test", []
    for number, member in enumerate(model.members):
        side = study.test.take(fold[study.test.rows] == number)
        figure = Estimate(np.nan, np.array([np.nan]))
        if side.truth.usable:
            figure = judge.figure(study, model, scores.unseen[:, side.rows], side)
        folds.append(member.findings.numbers | {"events": len(side.rows)} | figure.entries(name))
    return {"folds": folds, "fold_spread": np.std([each[name] for each in folds], ddof=1)}


def _importance(study: Study, model: Model, *, is_best: bool) -> Json:
    judge, names = JUDGES[study.dataset.task], [variable.name for variable in model.variables]
    passes = (len(names) + 1) / (BEST_METHODS_ALLOWANCE if is_best else 1)
    side = study.subset(study.test, affordable(model, passes, *IMPORTANCE_EVENTS))

    def quality(x: Array) -> Estimate:
        return judge.figure(study, model, study.predict(model, x, side.rows), side).times(
            judge.SIGN
        )

    lost = permutation_importance(study.inputs(model, side.rows), side.truth, quality, study.rng())
    entries = {
        "importance": dict(zip(names, lost, strict=True)),
        "importance_events": len(side.rows),
    }
    own = [
        each.findings.importance for each in model.members if each.findings.importance is not None
    ]
    if own and np.sum(own):
        entries["own_importance"] = dict(
            zip(names, np.sum(own, 0) / np.abs(own).sum(), strict=True)
        )
    return entries


@np.errstate(all="ignore")
def compare(study: Study, scores: list[Scores], found: list[Assessment]) -> dict[str, Json]:
    """Each method's rank and its paired differences from the others, best first."""
    sign = JUDGES[study.dataset.task].SIGN
    assessed = {each.model.name: one for each, one in zip(scores, found, strict=True)}
    figures = {name: each.figure for name, each in assessed.items()}
    if study.dataset.task == "density":
        figures = _inside_all_boxes(study, scores)
    ranking = sorted(
        figures, key=lambda name: np.nan_to_num(-sign * figures[name].value, nan=np.inf)
    )
    briers = {name: each.brier for name, each in assessed.items() if each.brier}
    least = min(briers.values(), key=lambda brier: brier.value, default=None)
    compared: dict[str, Json] = {}
    for rank, name in enumerate(ranking, 1):
        differences = {n: (figures[name] - figures[n]).measured for n in ranking if n != name}
        versus = {
            other: {"difference": each.value, "error": each.error, "p_value": each.p_value}
            for other, each in differences.items()
        }
        compared[name] = {"rank": rank, "versus": versus}
        if least and name in briers:
            compared[name] |= (briers[name] - least).entries("brier_excess")
    return compared


def _inside_all_boxes(study: Study, scores: list[Scores]) -> dict[str, Estimate]:
    """Densities are compared on the same events, or the smallest box would win."""
    logs = {each.model.name: each.unseen[0, study.test.rows].astype(float) for each in scores}
    inside = np.asarray(np.isfinite(list(logs.values())).all(axis=0))
    return {name: study.test.truth.mean(values, inside) for name, values in logs.items()}
