"""Evaluation and plots

One method is evaluated on 1 million test and 2.3 million training events with signed weights: all
the figures, curves, cuts and checks of its summary, apart from permutation importance. The peer
computes only the two AUCs, the ROC curve and two unweighted KS tests. The quickstart is timed as a
whole process, and its plots cost what `--no-plots` saves.
"""

import numpy as np
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score, roc_curve

from benchmarks.harness import MVATOOL, REPOSITORY, Row, process_seconds, seconds
from mvatool.dataset import Dataset, SampleInfo
from mvatool.events import Events
from mvatool.formula import Definitions, Variable
from mvatool.job.loading import load_job
from mvatool.model.linear import Affine
from mvatool.model.model import Member, Model
from mvatool.workflows.summary import classification
from mvatool.workflows.summary.scores import score_dataset
from mvatool.workflows.summary.study import Study

TEST_EVENTS, EVENTS = 1_000_000, 3_333_333
QUICKSTART = REPOSITORY / "configs" / "quickstart.yaml"


def large_dataset():
    rng = np.random.default_rng(0)
    label, is_test = np.arange(EVENTS) * 2 // EVENTS, rng.permutation(EVENTS) < TEST_EVENTS
    events = Events.of(rng.normal(0.5 - label, size=(3, EVENTS)), label, rng.normal(1, 0.5, EVENTS))
    events.spectators["mass"] = rng.exponential(size=EVENTS)
    classes, variables = ("signal", "background"), tuple(Variable(x, x) for x in "abc")
    scale = EVENTS / TEST_EVENTS
    samples = tuple(SampleInfo(name, k, "train", (), scale) for k, name in enumerate(classes))
    described = "classification", classes, (), variables, 3, (Variable("mass", "mass"),)
    return Dataset(*described, samples, events, label, ~is_test, is_test)


def evaluation():
    dataset, job = large_dataset(), load_job(QUICKSTART, ())
    members = (Member(Affine(np.ones((1, 3)), np.zeros(1))),)
    model = Model("exact", "classification", dataset.variables, Definitions(), members, "logistic")
    scores = score_dataset(model, dataset, 1)
    ours, found = seconds(lambda: classification.assess(Study(job, dataset, 1), scores))

    def peer():
        score, label, weight = scores.unseen[0], dataset.events.label, dataset.events.weight
        train, test = dataset.is_train, dataset.is_test
        for own in (label == 0, label == 1):
            ks_2samp(score[own & train], score[own & test])
        # Its AUC refuses the curves that negative weights make, so it gets their sizes.
        for rows in (train, test):
            area = roc_auc_score(label[rows] == 0, score[rows], sample_weight=abs(weight[rows]))
        roc_curve(label[test] == 0, score[test], sample_weight=weight[test])
        return area

    theirs, area = seconds(peer, repeats=1)
    work, check = "Evaluating 1 million test events", f"AUC {found.figure.value:.4f}, {area:.4f}"
    yield Row(work, ours, "the limit", 2.0, 1)
    yield Row(work, ours, "scikit-learn and SciPy", theirs, None, check)


def run(folder):
    yield from evaluation()
    command = [*MVATOOL, "train", QUICKSTART, "--retrain", "--output", folder]
    without, whole = process_seconds([*command, "--no-plots"]), process_seconds(command)
    plots = len(list((folder / "plots").iterdir()))
    yield Row(f"The quickstart's {plots} plots", whole - without, "the whole quickstart", whole, 2)
