"""Flat efficiency

Boosted trees and a network on the uBoost paper's Dalitz sample, with the signal efficiency kept
uniform in two masses. The spread is the RMS of that efficiency, at 50% overall, over a 5 x 5 grid
of quantiles. hep_ml grows 150 trees of depth 4 with its binned flatness loss at coefficient 10. One
thread.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import uproot
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.harness import SHARED, Row, seconds
from mvatool.events import SIGNAL, Events
from tests.toys import fit

VARIABLES, MASSES = ["Y1", "Y2", "Y3"], ["M2AB", "M2AC"]


def dalitz(shared):
    """The even entries for training, and the odd ones for testing."""
    with uproot.open(shared / "data/dalitz/dalitzdata.root") as file:
        columns = file["tree"].arrays(library="np")
    events = Events.of(np.array([columns[name] for name in VARIABLES]), columns["labels"] != 1)
    events = replace(events, spectators={name: columns[name] for name in MASSES})
    return events.take(slice(0, None, 2)), events.take(slice(1, None, 2))


def quality(score, events):
    """The AUC, and the spread of the signal efficiency."""
    signal, cell = events.label == SIGNAL, 0
    for mass in (events.spectators[name][signal] for name in MASSES):
        cell = 5 * cell + np.searchsorted(np.quantile(mass, [0.2, 0.4, 0.6, 0.8]), mass)
    passed = score[signal] > np.median(score[signal])
    efficiencies = [passed[cell == k].mean() for k in np.unique(cell)]
    return roc_auc_score(signal, score), np.sqrt(np.mean((np.array(efficiencies) - 0.5) ** 2))


def run(folder):
    import pandas
    from hep_ml.gradientboosting import UGradientBoostingClassifier
    from hep_ml.losses import BinFlatnessLossFunction

    def frame(events):
        return pandas.DataFrame(dict(zip(VARIABLES, events.x, strict=True)) | events.spectators)

    def hep_ml():
        loss = BinFlatnessLossFunction(MASSES, uniform_label=1, fl_coefficient=10)
        trees = UGradientBoostingClassifier(
            loss, n_estimators=150, max_depth=4, train_features=VARIABLES, random_state=1
        )
        return trees.fit(frame(train), (train.label == SIGNAL).astype(int))

    train, test = dalitz(SHARED)
    with threadpool_limits(1):
        their_time, theirs = seconds(hep_ml, repeats=2)
    their_auc, their_spread = quality(theirs.decision_function(frame(test)), test)
    flat = {"in": MASSES, "class": "signal"}
    for kind, work, options in (
        ("bdt", "150 trees of depth 4", {"trees": 150, "depth": 4}),
        ("bdt", "defaults", {}),
        ("mlp", "defaults", {}),
    ):
        time, ours = seconds(partial(fit, kind, train, flat=flat, **options))
        auc, spread = quality(ours.predictor.predict(test.x)[0], test)
        check = f"AUC {auc:.4f} and {their_auc:.4f}, spread {spread:.3f} and {their_spread:.3f}"
        yield Row(f"Flat {kind} on 50,000 events, {work}", time, "hep_ml", their_time, 10, check)
