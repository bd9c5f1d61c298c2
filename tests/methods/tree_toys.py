"""Samples for the tests of the tree methods and cuts."""

from dataclasses import replace

import numpy as np

from mvatool.compose.recipe import Recipe
from mvatool.events import Events
from mvatool.formula import Variable
from mvatool.methods.base import Context


def lattice(task="classification", count=1200):
    """So few distinct values that binning loses nothing, and equally many of each class."""
    rng = np.random.default_rng(0)
    x = rng.integers(-10, 11, (4, count)) / 5
    noisy = x[0] + x[1] * x[2] + rng.normal(size=count)
    if task == "regression":
        return Events.of(x, target=noisy)
    return Events.of(x, noisy < np.median(noisy))


def shifted(count, seed=0):
    """Three unit Gaussians; the log-odds are x0 - 1/2."""
    label = np.arange(count) % 2
    x = np.random.default_rng(seed).normal(size=(3, count))
    x[0] += label == 0
    return Events.of(x, label)


def fit_directly(kind, events, task="classification", validation=None, **options):
    """The method's own fit, on the weights as they are.

    Unless others are given, it validates with the same events at no weight to speak of.
    """
    if validation is None:
        validation = replace(events, weight=events.weight * 1e-12)
    variables = tuple(Variable(f"x{k}", f"x{k}") for k in range(len(events.table)))
    recipe, context = Recipe.of(kind, **options), Context(task, variables, events.label.max() + 1)
    return recipe.method.fit(events, validation, recipe.options, context)
