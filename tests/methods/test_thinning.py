from dataclasses import replace

import numpy as np
import pytest

from mvatool.events import Events
from mvatool.methods.thinning import thinned, thinned_weights
from tests.methods.plain import blobs


def test_it_keeps_the_distribution_and_the_rare_class():
    events = replace(blobs(50_000, 1, classes=1), label=(np.arange(50_000) < 3).astype(np.int32))
    events = replace(events, weight=np.exp(events.x[0].astype(float))).balanced()
    few = thinned(events, 4000)
    assert 1950 < len(few) <= 2003
    assert few.label.sum() == 3
    assert np.average(few.x[0], weights=few.weight * (few.label == 0)) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("period", [2, 5, 10])
def test_it_does_not_fall_into_step_with_the_rows(period):
    """As with a fixed number of jets per event."""
    few = thinned(Events.of(np.arange(200_000)[None] % period), 20_000)
    np.testing.assert_allclose(np.bincount(few.x[0].astype(int)) / len(few), 1 / period, atol=0.04)


def test_heavy_events_stay_as_they_are_and_each_class_keeps_its_total():
    events = replace(blobs(10_000), weight=10 ** np.random.default_rng(0).uniform(0, 12, 10_000))
    weight, heaviest = thinned_weights(events, 1000), np.argsort(events.weight)[-500:]
    np.testing.assert_array_equal(weight[heaviest], events.weight[heaviest])
    totals = (np.bincount(events.label, each) for each in (weight, events.weight))
    np.testing.assert_allclose(*totals)
