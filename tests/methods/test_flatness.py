"""The flatness penalty, and boosting with it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import energy_distance
from sklearn.metrics import roc_auc_score

import mvatool
from mvatool.errors import UserError
from mvatool.events import Events
from mvatool.methods.flatness import Flat, Flatness
from tests.toys import fit, gaussians, two_class_job


def with_masses(count, seed, separation=1.0):
    """In both classes x0 and x1 follow the masses, which x2 and x3 reveal."""
    rng, label = np.random.default_rng(seed), np.arange(count) % 2
    mass = rng.normal(size=(2, count)) + separation * (label == 0)
    x = np.vstack([rng.normal(separation * (label == 0), 1, (2, count)), mass])
    x[2:] += rng.normal(0, 0.5, (2, count))
    return replace(Events.of(x, label), spectators={"m": mass[0], "n": mass[1]})


def spread(score, mass):
    """Of the efficiency at the median cut, over five equally filled bins."""
    passed = (score > np.median(score))[np.argsort(mass)]
    return np.std([part.mean() for part in np.array_split(passed, 5)])


def test_the_penalty_is_cramers_distance():
    """Two values at the ends of the range make two cells that do not overlap."""
    rng = np.random.default_rng(0)
    side, weight = np.arange(4000) % 2, np.ones(4000)
    score = rng.normal(side, 1)
    events = replace(Events.of(score[None], np.ones(4000), weight), spectators={"m": side})
    penalty = Flatness(Flat.model_validate({"in": "m", "bins": 5, "strength": 3}), events).penalty
    # Each half is half as far from the whole as from the other half.
    cramer = energy_distance(score[side == 0], score[side == 1]) ** 2 / 2
    assert penalty(score) == pytest.approx(3 * 4000 * cramer / 4, rel=0.01)


@pytest.mark.parametrize("spectators", [["m"], ["m", "n"]])
def test_the_gradient_is_that_of_the_penalty(spectators):
    events, rng = with_masses(6000, 1), np.random.default_rng(2)
    events = replace(events, weight=rng.uniform(0.2, 2, 6000))
    events.spectators["m"][::7] = np.nan
    flatness, score = (
        Flatness(Flat.model_validate({"in": spectators}), events),
        events.x.sum(axis=0),
    )
    direction = np.sin(events.x[2]) + events.x[3] / 3
    change = flatness.penalty(score + 0.01 * direction) - flatness.penalty(score - 0.01 * direction)
    slope = flatness.gradient(score) @ direction[flatness.rows]
    assert slope == pytest.approx(change / 0.02, rel=0.02)


@pytest.mark.parametrize(
    ("label", "spectators", "separation"), [(1, ["m"], 1), (0, ["m", "n"], 1), (1, ["m"], 0.2)]
)
def test_boosting_gets_flat_and_still_separates(label, spectators, separation):
    train, test = with_masses(12_000, 3, separation), with_masses(20_000, 4, separation)
    flat = {"in": spectators, "class": ["signal", "background"][label]}
    plain, flattened = (
        fit("bdt", train, **options).predictor.predict(test.x)[0]
        for options in ({}, {"flat": flat})
    )
    own = test.label == label
    for name in spectators:
        mass = test.spectators[name][own]
        assert spread(flattened[own], mass) < 0.045 < 0.1 < spread(plain[own], mass)
    blind = roc_auc_score(test.label == 0, test.x[0] + test.x[1])
    assert roc_auc_score(test.label == 0, flattened) > blind - 0.025


def test_a_job_reads_the_spectator_but_the_model_does_not(tmp_path):
    methods = {"bdt": {"flat": {"in": "2 * b"}}}
    job = two_class_job(tmp_path, gaussians(4000, 1, 1), gaussians(4000, 0, 2), methods)
    mvatool.train(job | {"variables": ["a", "ab := a + b"]}, plots=False)
    fresh = gaussians(10_000, 0, 3)
    model = mvatool.load(tmp_path / "results" / "weights" / "bdt.weights.npz")
    assert model.expressions == ["a", "a + b"]
    assert spread(model.predict(fresh)["bdt"], fresh["b"]) < 0.045


@pytest.mark.parametrize(
    ("value", "message"), [(1.0, "constant or missing"), (np.nan, "or missing"), ("a", "a number")]
)
def test_a_useless_spectator_is_refused(value, message):
    events = replace(with_masses(200, 0), spectators={"m": np.full(200, value)})
    with pytest.raises(UserError, match=message):
        fit("bdt", events, flat={"in": "m"})


@pytest.mark.parametrize("kind", ["bdt", "mlp"])
def test_flatness_beats_hep_ml_on_the_dalitz_plot(kind, shared):
    from benchmarks.bench_flatness import dalitz, quality

    train, test = dalitz(shared)
    flat = {"in": list(train.spectators), "class": "signal"}
    auc, spread = quality(fit(kind, train, flat=flat).predictor.predict(test.x)[0], test)
    # hep_ml 0.8 with its binned flatness loss at coefficient 10.
    assert auc > 0.9238
    assert spread < 0.043
