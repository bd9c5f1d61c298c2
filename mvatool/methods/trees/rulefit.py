"""RuleFit (Friedman and Popescu, arXiv:0811.1679): a sparse sum of rules and linear terms."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mvatool.errors import UserError
from mvatool.events import Events
from mvatool.kernels.grow_space import Rules
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.thinning import thinned
from mvatool.methods.trees.boosting import Schedule, boost
from mvatool.methods.trees.lasso import Lasso
from mvatool.methods.trees.losses import LogisticLoss
from mvatool.methods.trees.nodes import leaf_share, pruned
from mvatool.methods.trees.terms import LinearTerms, RuleTerms, spreads
from mvatool.model.combinations import Chain, Stack
from mvatool.model.findings import Findings
from mvatool.model.forest import Forest
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor, predict_in_blocks

MOST_RULES = 20_000
# The lasso holds a byte for each term and event. It sees no more than fit into both of these.
MOST_EVENTS, MOST_BYTES = 200_000, 150_000_000
# The path: each penalty is this share of the one before, until so many have brought no gain.
PENALTY_STEP, MOST_PENALTIES, PATIENCE = 0.7, 30, 2
# Loss per effective event, and in all, that is too little to sweep again for.
TOLERANCE, LEAST_TOLERANCE = 1e-5, 1e-3
LISTED_TERMS = 30
# Loss by which each term flatters the training events: Akaike's 1, and more since it was picked.
OPTIMISM = 1.5


class RuleFitOptions(Options):
    """RuleFit: a short sum of readable cuts, taken from trees, and of linear terms."""

    trees: int = Field(100, ge=1, description="Boosted trees, each of whose nodes offers a rule.")
    depth: int = Field(3, ge=1, le=8, description="The most cuts in a rule.")
    min_leaf: float = Field(
        20,
        ge=0,
        description="Least weight that passes a rule, in effective events, or if below 1 as a "
        "fraction of the sample.",
    )
    terms: Literal["both", "rules", "linear"] = Field("both", description="What the sum may hold.")
    penalty: float | None = Field(
        None,
        gt=0,
        description="Price of a coefficient's size, in summed loss; higher keeps fewer terms. "
        "Default: chosen with the validation events.",
    )

    @property
    def most_rules(self) -> int:
        return self.trees * ((2 << self.depth) - 2)

    @model_validator(mode="after")
    def _not_too_many(self) -> Self:
        if self.most_rules > MOST_RULES:
            raise ValueError(
                f"these `trees` and `depth` give {self.most_rules:,} rules; "
                f"the limit is {MOST_RULES:,}"
            )
        return self


def fit(train: Events, validation: Events, options: RuleFitOptions, context: Context) -> Fit:
    most = min(MOST_EVENTS, MOST_BYTES // (options.most_rules + len(train.table)))
    fitted = thinned(train, most * 4 // 5)
    events = fitted.joined(thinned(validation, most // 5))
    rules = RuleTerms(_rule_forest(fitted, options, context), events, context.variables)
    linear = LinearTerms(events, context.variables, wanted=options.terms != "rules")
    design, price = np.vstack([rules.design, linear.design]), np.append(rules.price, linear.price)
    if not len(design):
        raise UserError("the variables are constant, or there are too few events for `min_leaf`")

    lasso = Lasso(design, price, events)
    tolerance = max(LEAST_TOLERANCE, TOLERANCE * fitted.weight.sum())
    penalty = _follow_path(lasso, len(fitted), options.penalty, tolerance, context)
    held_out = predict_in_blocks(_predictor(lasso, rules, linear), validation.x, context.threads)
    # The validation events have served, and the coefficients can learn from them too.
    lasso.solve(penalty, len(events), tolerance)
    if not lasso.coefficient.any():
        raise UserError(f"no term is worth a `penalty` of {penalty:.3g}: all scores would be equal")
    findings = _findings(lasso, penalty, rules, linear, events)
    return Fit(_predictor(lasso, rules, linear), findings, "affine", held_out=held_out)


def _rule_forest(events: Events, options: RuleFitOptions, context: Context) -> Forest:
    """Boosted trees that each see part of the events, variables and cuts, so that they differ."""
    variables = max(1, round(0.6 * len(events.table)))
    share = leaf_share(options.min_leaf, events)
    rules = Rules(options.depth, share, 5.0, 0.0, 0.5, variables, 8)
    schedule = Schedule(rules, 255, 0.1, options.trees)
    forest = boost(events, len(events), LogisticLoss(events), schedule, context).forest
    return pruned(forest, np.full(len(forest.value), options.terms != "linear"))[0]


def _follow_path(
    lasso: Lasso, fitted: int, given: float | None, tolerance: float, context: Context
) -> float:
    """Lower the penalty to the given one, or to the best one, and solve there.

    Few validation events choose erratically, so Akaike's estimate of the loss has an equal vote.
    """
    path = lasso.emptying_penalty(fitted) * PENALTY_STEP ** np.arange(1, MOST_PENALTIES + 1)
    if given:
        for penalty in [*path[path > given], given]:
            lasso.solve(penalty, fitted, tolerance)
        return given
    losses, parts = [], (slice(fitted), slice(fitted, None))
    effective = lasso.loss.weight[:fitted].sum()
    for step, penalty in enumerate(path):
        lasso.solve(penalty, fitted, tolerance)
        training, validation = (lasso.loss.mean(lasso.score, rows) for rows in parts)
        akaike = training + OPTIMISM * np.count_nonzero(lasso.coefficient) / effective
        losses.append(validation + akaike)
        context.progress(step / len(path))
        if step - np.argmin(losses) >= PATIENCE:
            break
    best = float(path[np.argmin(losses)])
    lasso.solve(best, fitted, tolerance)
    return best


def _predictor(lasso: Lasso, rules: RuleTerms, linear: LinearTerms) -> Predictor:
    of_rules, slopes = np.split(lasso.coefficient.copy(), [len(rules.price)])
    forest = rules.predictor(of_rules, lasso.offset)
    if not slopes.any():
        return forest
    return Chain.of(Stack((forest, linear.predictor(slopes))), Affine(np.ones((1, 2)), np.zeros(1)))


def _findings(
    lasso: Lasso, penalty: float, rules: RuleTerms, linear: LinearTerms, events: Events
) -> Findings:
    """A term's importance is the spread that it gives the log-odds; its variables share it."""
    used, count = np.flatnonzero(lasso.coefficient), len(rules.price)
    sizes = np.abs(lasso.coefficient[used]) * spreads(lasso.design[used], events.weight)
    importance, lines = np.zeros(len(events.table)), ["importance  change of the log-odds"]
    for size, term in sorted(zip(sizes, used.tolist(), strict=True), reverse=True):
        kind, own = (rules, term) if term < count else (linear, term - count)
        importance[kind.variables(own)] += size / len(kind.variables(own))
        if len(lines) <= LISTED_TERMS:
            lines.append(f"{size / sizes.max():10.2f}  {kind.text(own, lasso.coefficient[term])}")
    if len(used) > LISTED_TERMS:
        lines.append(f"and {len(used) - LISTED_TERMS} smaller terms")
    numbers = {"rules": int(np.sum(used < count)), "linear_terms": int(np.sum(used >= count))}
    return Findings(numbers | {"penalty": penalty}, listing="\n".join(lines), importance=importance)


METHOD = Method(RuleFitOptions, fit, missing="keep")
