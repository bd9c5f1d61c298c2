from dataclasses import replace

import numpy as np
import pytest

from mvatool.compose.signs import positive_weights
from mvatool.events import Events
from mvatool.methods.base import Context


@pytest.fixture(scope="session")
def emptied():
    """Equal Gaussians, but negative weights remove 80% of the background from x > 0.5."""
    rng, count = np.random.default_rng(0), 15_000
    signal, background, minus = rng.normal(size=(3, 3, count))
    minus = minus[:, (minus[0] > 0.5) & (rng.random(count) < 0.8)]
    sizes = [count, count, minus.shape[1]]
    x = np.hstack([signal, background, minus])
    events = Events.of(x, np.repeat([0, 1, 1], sizes), np.repeat([1, 1, -1], sizes))
    weight = positive_weights(events, events.label, "subtract", Context("classification", ()))
    return replace(events, weight=weight).take(weight > 0)
