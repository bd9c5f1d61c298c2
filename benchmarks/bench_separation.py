"""Distance from the Bayes limit

Each class of a 28-variable toy is a warped mixture of correlated Gaussians, with 200,000 training
events. The figure is how far the test AUC falls short of the exact likelihood ratio's.
"""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from benchmarks.bench_trees import train_catboost
from benchmarks.harness import Row
from mvatool.events import Events
from tests.toys import fit, signed_auc


def warped_mixtures(events, seed, variables=28, components=4):
    """Variables, labels and the exact log-odds. The seed changes the events, not the classes."""
    shapes, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    common = np.eye(variables) + shapes.normal(0, 0.12, (variables, variables))
    gaussians = []
    for _ in range(2 * components):
        mixing = common @ (np.eye(variables) + shapes.normal(0, 0.035, (variables, variables)))
        gaussians.append(multivariate_normal(shapes.normal(0, 0.12, variables), mixing @ mixing.T))
    which = rng.integers(len(gaussians), size=events)
    x = np.empty((events, variables))
    for k, gaussian in enumerate(gaussians):
        x[which == k] = gaussian.rvs((which == k).sum(), rng)
    signal, background = logsumexp(np.reshape([g.logpdf(x) for g in gaussians], (2, -1, events)), 1)
    x[:, ::3], x[:, 1::3] = np.exp(x[:, ::3] / 2), np.sinh(x[:, 1::3])
    return np.ascontiguousarray(x.T, np.float32), which // components, signal - background


def run(folder):
    (x, label, _), (test_x, test_label, exact) = (
        warped_mixtures(200_000, 0),
        warped_mixtures(100_000, 1),
    )
    own = fit("auto", Events.of(x, label), threads=2).predictor.predict(test_x)[0]
    theirs = train_catboost(x.T, label == 0, 2)(test_x.T)
    limit, own, theirs = (signed_auc(score, test_label) for score in (exact, own, theirs))
    check = f"the limit is {limit:.4f}"
    yield Row("`auto` on the toy", limit - own, "CatBoost", limit - theirs, 2, check, unit="AUC")
