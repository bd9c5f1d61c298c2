from dataclasses import replace

import numpy as np
import pytest

from mvatool.compose.fitting import hold_out
from mvatool.compose.preprocess import fit_fill
from mvatool.events import Events
from mvatool.methods.base import Context

CONTEXT = Context("classification", ())


@pytest.mark.parametrize(("signal", "share"), [(400_000, 1 / 8), (1000, 1 / 5)])
def test_a_large_sample_holds_out_less_unless_a_class_is_rare(signal, share):
    events = Events.of(np.zeros((1, 800_000)), np.arange(800_000) >= signal)
    train, validation = hold_out(replace(events, key=events.key // np.uint64(2)), CONTEXT)
    assert len(train) + len(validation) == len(events)
    assert np.sum(validation.label == 0) == pytest.approx(share * signal, rel=0.02)
    assert not np.isin(validation.key, train.key).any()


def test_a_variable_that_few_events_have_is_filled_with_their_median():
    x = np.full((3, 100_000), np.nan)
    x[:2, :3] = [5, 7, 9]
    fill, needed = fit_fill(Events.of(x), True, CONTEXT)
    assert (fill.value.tolist(), fill.flagged.tolist(), needed) == ([7, 7, 0], [0], True)
