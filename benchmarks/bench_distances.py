"""Neighbours, kernel densities and support vector machines

On one thread, with the options that make each the textbook estimator, so that both sides solve the
same problem. scikit-learn's neighbour search has whichever of its algorithms is fastest on a trial,
and its SVM a cache that holds the whole kernel matrix. The last row is `svm` with no options, which
also learns its metric and tunes itself.
"""

import numpy as np
from scipy.stats import gaussian_kde
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, seconds, synthetic
from mvatool.events import Events
from tests.toys import fit


def standardised(training, test, variables):
    """Training events, and the test events' variables and labels."""
    x, label = synthetic(training + test, variables)
    x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    return Events.of(x[:, :training], label[:training]), x[:, training:].copy(), label[training:]


def aucs(label, ours, theirs):
    return f"AUC {roc_auc_score(label == 0, ours):.4f}, {roc_auc_score(label == 0, theirs):.4f}"


def neighbours(variables, tested, target):
    events, x, label = standardised(100_000, tested, variables)
    predictor = fit("knn", events, k=20, kernel="flat", metric="raw").predictor
    ours, score = seconds(lambda: predictor.predict(x)[0])
    rows = np.ascontiguousarray(x.T)
    peers = [
        KNeighborsClassifier(20, algorithm=algorithm).fit(events.x.T.copy(), events.label)
        for algorithm in ("brute", "kd_tree", "ball_tree")
    ]
    peer = min(peers, key=lambda peer: seconds(lambda: peer.predict_proba(rows[:256]), 1)[0])
    theirs, votes = seconds(lambda: peer.predict_proba(rows)[:, 0], 2)
    work = f"knn: 20 of 100,000 in {variables} dimensions, for {tested:,} events"
    return Row(
        work, ours, f"scikit-learn {peer.algorithm}", theirs, target, aucs(label, score, votes)
    )


def density():
    events, x, _ = standardised(20_000, 5000, 10)
    # SciPy decorrelates too. Ours does so without the validation events, hence a small difference.
    predictor = fit("kde", Events.of(events.x), "density", bandwidth="rule").predictor
    ours, log_density = seconds(lambda: predictor.predict(x)[0])
    peer = gaussian_kde(events.x, "silverman")
    theirs, values = seconds(lambda: peer(x), 2)
    check = f"mean log density {log_density.mean():.3f}, {np.log(values).mean():.3f}"
    return Row("kde: 20,000 in 10 dimensions, for 5,000 events", ours, "SciPy", theirs, 5, check)


def machines():
    events, x, label = standardised(20_000, 4000, 28)
    settings = {"C": 1, "width": 14**0.5, "tolerance": 0.01, "metric": "raw"}
    ours, predictor = seconds(lambda: fit("svm", events, **settings).predictor, 2)
    peer = SVC(C=1, gamma=1 / 28, tol=0.01, class_weight="balanced", cache_size=2000)
    theirs, _ = seconds(lambda: peer.fit(events.x.T, events.label), 1)
    scoring, score = seconds(lambda: predictor.predict(x)[0])
    their_scoring, margin = seconds(lambda: -peer.decision_function(x.T), 1)
    check = aucs(label, score, margin)
    yield Row("svm: train on 20,000 x 28", ours, "scikit-learn", theirs, 5, check)
    yield Row("svm: score 4,000 events", scoring, "scikit-learn", their_scoring, 5, check)
    tuned, predictor = seconds(lambda: fit("svm", events).predictor, 1)
    check = aucs(label, predictor.predict(x)[0], margin)
    yield Row("svm: the same training with no options", tuned, "scikit-learn", theirs, None, check)


def run(folder):
    with threadpool_limits(1):
        yield neighbours(4, 20_000, 1)
        yield neighbours(10, 4000, 2)
        yield neighbours(28, 3000, 2)
        yield density()
        yield from machines()
