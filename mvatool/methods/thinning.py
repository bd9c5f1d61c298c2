"""Fewer events that describe the same densities, for fits whose memory must stay bounded."""

from dataclasses import replace

import numpy as np

from mvatool.events import Events


def thinned(events: Events, most: int) -> Events:
    """About `most` events, an equal number of each class, drawn in proportion to their weights."""
    if len(events) <= most:
        return events
    weight, labels = events.weight.copy(), np.unique(events.label)
    for label in labels:
        own = events.label == label
        if own.sum() > most // len(labels):
            # A comb over the summed weight: an event counts once for each tooth that it catches.
            total = np.cumsum(weight[own])
            teeth = np.floor(total * (most // len(labels) / total[-1]) + 0.5)
            weight[own] = np.diff(teeth, prepend=0)
    return replace(events, weight=weight).take(weight > 0).balanced()
