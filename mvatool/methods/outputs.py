"""A predictor's outputs for `Events`, a block at a time: `events.x` would copy all their rows."""

import numpy as np

from mvatool.events import Array, Events
from mvatool.model.predictor import Predictor
from mvatool.threads import blocks, map_threads

EVENTS_PER_BLOCK = 2000


def outputs_for(predictor: Predictor, events: Events, threads: int, dtype: type = float) -> Array:
    """`predictor.predict(events.x)`."""
    first = predictor.predict(events.take(slice(1)).x)
    outputs: Array = np.empty((len(first), len(events)), dtype)

    def fill(block: slice) -> None:
        outputs[:, block] = predictor.predict(events.table.take(events.rows[block], axis=1))

    map_threads(fill, blocks(len(events), EVENTS_PER_BLOCK), threads)
    return outputs


def transformed(step: Predictor, events: Events, threads: int) -> Events:
    """The same events, described by the step's outputs."""
    return events.with_x(outputs_for(step, events, threads, np.float32))


def both_transformed(
    step: Predictor, train: Events, validation: Events, threads: int
) -> tuple[Events, Events]:
    """Both sets after the step, still as rows of one table."""
    if validation is train:
        return (events := transformed(step, train, threads)), events
    events = transformed(step, train.joined(validation), threads)
    return events.take(slice(len(train))), events.take(slice(len(train), None))
