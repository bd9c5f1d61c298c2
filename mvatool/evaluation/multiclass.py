"""Figures of merit for several classes."""

import numpy as np

from mvatool.evaluation.estimates import Estimate, Truth, average
from mvatool.evaluation.roc import Roc
from mvatool.events import Array


def one_against_rest(scores: Array, truth: Truth, label: int) -> Roc:
    return Roc.of(scores[label], truth.against_rest(label))


def mean_area(scores: Array, truth: Truth) -> Estimate:
    return average([one_against_rest(scores, truth, k).area() for k in range(truth.classes)])


def one_against_one(scores: Array, truth: Truth, signal: int, background: int) -> Roc:
    """Among the events of two classes, by the ratio of their scores."""
    rows = np.flatnonzero((truth.label == signal) | (truth.label == background))
    ratio = scores[signal, rows] / scores[background, rows]
    return Roc.of(ratio, truth.take(rows).against_rest(signal))


def confusion(scores: Array, truth: Truth) -> Array:
    """(true class, class with the highest score), as shares of the true class."""
    cell = truth.label * truth.classes + scores[: truth.classes].argmax(axis=0)
    return np.bincount(cell, truth.share, truth.classes**2).reshape(truth.classes, -1)


def log_loss(scores: Array, truth: Truth) -> Estimate:
    return truth.mean(-np.log(scores[truth.label, np.arange(len(truth))]))
