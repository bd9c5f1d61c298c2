"""Fewer events that describe the same densities, for fits whose cost must stay bounded."""

from dataclasses import replace

import numpy as np

from mvatool.events import Array, Events

# The comb slips at random after this many teeth, so that it cannot fall into step with the rows.
TEETH_IN_STEP = 16
PLENTY = 200_000


def is_plenty(train: Events) -> bool:
    """Whether a second fit, with the validation events too, would gain next to nothing."""
    return bool(train.weight.sum() >= PLENTY)


def thinned(events: Events, most: int) -> Events:
    """At most `most` events, an equal share for each class, with heavy ones more likely to stay."""
    return events if len(events) <= most else thinned_with_positions(events, most)[0]


def thinned_with_positions(events: Events, most: int) -> tuple[Events, Array]:
    """Also where they are among `events`."""
    if len(events) <= most:
        return events, np.arange(len(events))
    weight = thinned_weights(events, most)
    positions = np.flatnonzero(weight)
    return replace(events, weight=weight).take(positions).balanced(), positions


def thinned_weights(events: Events, most: int) -> Array:
    """Zero for the events that are left out. Each class keeps its total."""
    weight, labels = events.weight.copy(), np.flatnonzero(np.bincount(events.label))
    for label in labels:
        own = events.label == label
        weight[own] = _combed(weight[own], max(1, most // len(labels)))
    return weight


def _combed(weight: Array, most: int) -> Array:
    """Heavy events stay. A comb over the others' summed weight gives each tooth's to one event."""
    if np.count_nonzero(weight) <= most:
        return weight
    light, teeth = weight, most
    # Allow for rounding, or events of equal weight could use up all the teeth.
    while (heavy := light > 1.001 * light.sum() / teeth).any():
        light, teeth = np.where(heavy, 0, light), teeth - int(heavy.sum())
    total = np.cumsum(light)
    slip = np.random.default_rng(0).random(teeth // TEETH_IN_STEP + 1).repeat(TEETH_IN_STEP)
    spacing = total[-1] / teeth
    caught = np.searchsorted(total, (np.arange(teeth) + slip[:teeth]) * spacing)
    combed: Array = weight - light + spacing * np.bincount(caught, minlength=len(weight))
    return combed


def thinning_notes(used: Events, given: Events) -> tuple[str, ...]:
    """What to tell the user of a fit to `thinned` events."""
    note = (
        f"Approximation: the fit uses {len(used):,} of the {len(given):,} training events, drawn "
        "by weight. Raise `max_events` to use more."
    )
    return (note,) if len(used) < len(given) else ()
