"""RuleFit and its lasso."""

import re

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from mvatool.compose.recipe import Recipe
from mvatool.errors import UserError
from mvatool.events import Events
from mvatool.formula import Definitions, Scope
from mvatool.methods.thinning import thinned
from mvatool.methods.trees.lasso import Lasso
from tests.methods.tree_toys import fit_directly, shifted
from tests.toys import fit


def test_the_lasso_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    design, price = (rng.random((12, 800)) < 0.3).astype(np.uint8), rng.uniform(0.5, 2, 12)
    is_signal = rng.random(800) < expit(design[:4].T @ [2, -1, 1, 0.5] - 1)
    lasso = Lasso(design, price, Events.of(design, ~is_signal))
    lasso.solve(6.0, 800, 1e-9)
    theirs = LogisticRegression(alpha=6, l1_ratio=1, solver="saga", tol=1e-8, max_iter=5000)
    theirs.fit(design.T / price, is_signal)
    assert 2 < np.count_nonzero(lasso.coefficient) < 12
    np.testing.assert_allclose(lasso.coefficient, theirs.coef_[0] / price, atol=1e-3)
    assert lasso.offset == pytest.approx(theirs.intercept_[0], abs=1e-3)


@pytest.fixture(scope="module")
def rule_and_slope():
    rng = np.random.default_rng(1)
    x = np.vstack([rng.integers(2, size=(3, 12_000)), rng.uniform(-1, 1, (1, 12_000))])
    return Events.of(x, rng.random(12_000) > expit(3 * x[0] * x[1] + 1.5 * x[3] - 0.7))


def test_it_recovers_a_rule_and_a_slope(rule_and_slope):
    result = fit("rulefit", rule_and_slope)
    findings = result.findings
    _, first, second, *_ = findings.listing.splitlines()
    assert sorted(first.split(" if ")[1].split(" && ")) == ["x0 > 0.5", "x1 > 0.5"]
    assert "per unit of x3" in second
    x = rule_and_slope.x
    assert np.std(result.predictor.predict(x)[0] - (3 * x[0] * x[1] + 1.5 * x[3])) < 0.2
    assert findings.importance.argmin() == 2


def test_the_listing_is_the_whole_model(rule_and_slope):
    events = rule_and_slope
    result = fit_directly("rulefit", events, penalty=30, trees=20)
    scope = Scope({f"x{k}": x for k, x in enumerate(events.x)}, range(len(events)), Definitions())
    total = np.zeros(len(events))
    for line in result.findings.listing.splitlines()[1:]:
        if rule := re.search(r"(\S+) if (.*)", line):
            total += float(rule[1]) * scope.passes(rule[2])
        else:
            term = re.search(r"(\S+) per unit of (\w+), from (\S+) to (\S+)", line)
            total += float(term[1]) * scope.numbers(term[2]).clip(float(term[3]), float(term[4]))
    assert np.ptp(result.predictor.predict(events.x)[0] - total) < 0.005


@pytest.mark.parametrize(("terms", "absent"), [("rules", "linear_terms"), ("linear", "rules")])
def test_either_kind_of_term_can_be_left_out(terms, absent):
    events = shifted(8000)
    result = fit("rulefit", events, terms=terms)
    assert result.findings.numbers[absent] == 0
    assert np.std(expit(result.predictor.predict(events.x)[0]) - expit(events.x[0] - 0.5)) < 0.05


def test_impossible_requests_are_refused():
    with pytest.raises(ValueError, match="510,000 rules"):
        Recipe.of("rulefit", trees=1000, depth=8)
    with pytest.raises(UserError, match="no term is worth"):
        fit("rulefit", shifted(500), penalty=1e6)


def test_thinning_keeps_the_densities_and_a_rare_class():
    rng = np.random.default_rng(2)
    x, label = rng.normal(size=(1, 100_000)), np.arange(100_000) % 500 > 0
    few = thinned(Events.of(x, label, np.exp(x[0] * label)), 8000)
    assert len(few) < 4300
    assert np.sum(few.label == 0) == 200
    assert np.average(few.x[0], weights=few.weight * few.label) == pytest.approx(1, abs=0.05)
