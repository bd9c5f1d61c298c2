import numpy as np
import pytest

from mvatool.compose.signs import positive_weights
from mvatool.events import Events
from mvatool.methods.base import Context


@pytest.fixture(scope="module")
def emptied():
    """A uniform sample, from which negative weights take 80% where x0 > 0.7."""
    rng = np.random.default_rng(0)
    x = rng.random((2, 24_800))
    x[0, 20_000:] = 0.7 + 0.3 * x[0, 20_000:]
    return Events.of(x, weight=np.where(np.arange(24_800) < 20_000, 2.0, -2.0))


@pytest.mark.parametrize(("treatment", "left"), [("subtract", 0.2), ("abs", 1.8), ("drop", 1)])
def test_what_is_left_of_a_region(emptied, treatment, left):
    context = Context("classification", ())
    weight = positive_weights(emptied, np.zeros(len(emptied), int), treatment, context)
    inside = emptied.x[0] > 0.7
    assert weight.min() >= 0
    assert weight[inside].sum() / 12_000 == pytest.approx(left, abs=0.03)
    assert weight[~inside].sum() / 28_000 == pytest.approx(1, abs=0.02)


def test_a_few_negative_weights_lower_their_own_sample_evenly():
    events = Events.of(np.arange(200.0)[None], weight=np.append(-1, np.ones(199)))
    weight = positive_weights(events, np.arange(200) // 100, "subtract", Context("density", ()))
    np.testing.assert_allclose(weight, np.repeat([0.98, 1], 100))
