"""`auto`: bag and stack trees, networks and a linear model on out-of-fold scores."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from mvatool.compose.fitting import fit_recipe, share_threads
from mvatool.compose.recipe import Recipe
from mvatool.errors import UserError
from mvatool.events import Array, Events
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.loss import fit_blend
from mvatool.methods.thinning import thinned_with_positions
from mvatool.model.combinations import Chain, Stack
from mvatool.model.findings import Findings
from mvatool.model.forest import Forest
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor

Effort = Literal["quick", "normal", "best"]
FOLDS: dict[Effort, int] = {"quick": 3, "normal": 5, "best": 8}
# The blend leans towards equal shares as if this many events said so.
PRIOR_EVENTS = 10.0
# A member stays only if it saves this much loss over the whole sample (Akaike's criterion), and at
# least this much per event, which is worth the time that it takes in `apply`.
LEAST_SAVING, LEAST_SAVING_PER_EVENT = 1.0, 5e-5
BLEND_EVENTS = 200_000


class AutoOptions(Options):
    """The best answer without choosing: a blend of bagged trees, networks and a linear model."""

    effort: Effort = Field("normal", description="More effort tries more members and more folds.")


@dataclass(frozen=True, eq=False)
class Bag:
    """One kind of member, fitted once without each fold."""

    predictors: list[Predictor]
    out_of_fold: Array


def candidates(effort: Effort, context: Context) -> dict[str, Recipe]:
    regression = context.task == "regression"
    members = {
        "linear": Recipe.of("polynomial", degree=1) if regression else Recipe.of("fisher"),
        "trees": Recipe.of("bdt", refit=False),
        "network": Recipe.of("mlp", ensemble=1),
    }
    if effort != "quick":
        members["quadratic"] = Recipe.of("polynomial" if regression else "qda")
        members["shallow trees"] = Recipe.of("bdt", depth=3, learning_rate=0.08, refit=False)
    if effort == "best":
        members["deep trees"] = Recipe.of("bdt", depth=9, refit=False)
        members["deep network"] = Recipe.of("mlp", hidden=[128, 128, 128], ensemble=1)
    return members


def fit(train: Events, validation: Events, options: AutoOptions, context: Context) -> Fit:
    folds, recipes = FOLDS[options.effort], candidates(options.effort, context)
    part = train.parts(folds, context.seed)
    if not np.bincount(
        part * context.classes + train.label, minlength=folds * context.classes
    ).all():
        raise UserError(f"there are too few training events to put each class in {folds} folds")

    def fit_one(job: tuple[str, int], own: Context) -> Fit:
        name, fold = job
        parts = train.take(part != fold).balanced(), train.take(part == fold).balanced()
        return fit_recipe(recipes[name], *parts, own.reseeded(fold))

    jobs = [(name, fold) for name in recipes for fold in range(folds)]
    fits = dict(zip(jobs, share_threads(fit_one, jobs, len(train), context), strict=True))
    bags = {name: _bag([fits[name, fold] for fold in range(folds)], part) for name in recipes}
    shares, offsets = _choose(bags, train, context)
    kept = ", ".join(f"{name} ({share:.2f})" for name, share in shares.items())
    dropped = ", ".join(name for name in recipes if name not in shares) or "nothing"
    note = f"Kept {kept}, each the mean of {folds} fits. Dropped {dropped}."
    held_out = offsets[:, None] + sum(s * bags[name].out_of_fold for name, s in shares.items())
    weighted = [(p, share / folds) for name, share in shares.items() for p in bags[name].predictors]
    return Fit(_sum(weighted, offsets), Findings({"members": shares}, (note,)), held_out=held_out)


def _bag(fits: list[Fit], part: Array) -> Bag:
    in_fold_order = np.hstack([fit.held_out for fit in fits if fit.held_out is not None])
    out_of_fold = np.empty_like(in_fold_order, float)
    out_of_fold[:, np.argsort(part, kind="stable")] = in_fold_order
    return Bag([fit.predictor for fit in fits], out_of_fold)


def _choose(
    bags: dict[str, Bag], events: Events, context: Context
) -> tuple[dict[str, float], Array]:
    """Each kept member's share, and the offsets. The least useful goes, until all are useful."""
    events, some = thinned_with_positions(events, BLEND_EVENTS)
    useful = max(LEAST_SAVING / events.weight.sum(), LEAST_SAVING_PER_EVENT)

    def blend(names: list[str], prior: float = 0.0) -> tuple[Array, Array, float]:
        outputs = np.array([bags[name].out_of_fold[:, some] for name in names])
        return fit_blend(outputs, events, context, prior=prior)

    kept = list(bags)
    loss = blend(kept)[2]
    # A regression's loss becomes a log-likelihood in units of what the blend leaves unexplained.
    useful *= 2 * loss if context.task == "regression" else 1
    while len(kept) > 1:
        without, name = min((blend([n for n in kept if n != name])[2], name) for name in kept)
        if without - loss > useful:
            break
        loss = without
        kept.remove(name)
    shares, offsets, _ = blend(
        kept, PRIOR_EVENTS * (2 * loss if context.task == "regression" else 1)
    )
    return dict(zip(kept, np.maximum(shares, 1e-3).tolist(), strict=True)), offsets


def _sum(weighted: list[tuple[Predictor, float]], offsets: Array) -> Predictor:
    """One predictor for a weighted sum. Forests become one, which bins each event only once."""
    others = [
        (predictor, share) for predictor, share in weighted if not isinstance(predictor, Forest)
    ]
    if forests := [p.scaled(share) for p, share in weighted if isinstance(p, Forest)]:
        forest = Forest.sum_of(forests)
        if not others:
            return forest.scaled(1, offsets)
        others.append((forest, 1.0))
    members, shares = zip(*others, strict=True)
    return Chain.of(Stack(members), Affine(np.kron(shares, np.eye(len(offsets))), offsets))


METHOD = Method(
    AutoOptions,
    fit,
    ("classification", "multiclass", "regression"),
    "keep",
    holds_out=False,
    fills_threads=True,
)
