"""Where to cut: chosen on one half of the test events, and quoted on the other."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mvatool.evaluation.roc import Roc
from mvatool.evaluation.settings import Metric, Significance
from mvatool.evaluation.significance import asimov, least_cost_threshold, punzi
from mvatool.events import BACKGROUND, SIGNAL, Array

SIGNAL_STEPS = np.linspace(0.01, 1, 100)
BACKGROUND_STEPS = np.geomspace(1e-6, 1, 49)


@dataclass(frozen=True, eq=False)
class Scan:
    """What passes `score >= cut`, loosest cut first."""

    cuts: list[float]
    yields: Array  # (2, cuts) signal and background
    yield_errors: Array
    efficiencies: Array
    figures: dict[Metric, Array]
    errors: dict[Metric, Array]
    supported: Array  # whether enough simulated background is left to believe the figures


@dataclass(frozen=True, eq=False)
class Choice:
    scan: Scan  # of the quoted events
    best: dict[Metric, int]  # positions in it
    tightest: int  # the last position that was allowed
    prior: float
    least_cost_threshold: float | None  # by Prosper's formula, for a score that is D(x)


def choose_cuts(
    choosing: Roc,
    quoted: Roc,
    settings: Significance,
    *,
    is_probability: bool,
    yield_errors: Callable[[list[float]], Array] | None = None,
) -> Choice | None:
    """The best cut by each metric, or None if even the loosest leaves too little background.

    The quoted events have no say, except that they too must have enough background past the cut.
    `yield_errors` gives their errors at some cuts, if not the root of the summed squared weights.
    """
    prior = settings.prior or float(np.divide(*choosing.truth.totals))
    threshold, cuts = None, _candidates(choosing, min(choosing.scores[-1], quoted.scores[-1]))
    if is_probability:
        threshold = least_cost_threshold(settings.signal_cost, settings.background_cost, prior)
        cuts = sorted({*cuts, short := _shortened(threshold, min(threshold, 1 - threshold) / 500)})
    tried = _scan(choosing, cuts, settings, prior, None)
    scan = _scan(quoted, cuts, settings, prior, yield_errors(cuts) if yield_errors else None)
    allowed = np.flatnonzero(tried.supported & scan.supported)
    if not len(allowed):
        return None
    losses = {metric: -figure for metric, figure in tried.figures.items()}
    losses["cost"] = np.abs(np.subtract(cuts, short)) if is_probability else tried.figures["cost"]
    best = {metric: int(allowed[loss[allowed].argmin()]) for metric, loss in losses.items()}
    return Choice(scan, best, int(allowed[-1]), prior, threshold)


def _candidates(roc: Roc, lowest: float) -> list[float]:
    """Cuts in steps of efficiency, as short decimals: what is printed is what was applied."""
    steps = roc.cuts_keeping(SIGNAL, SIGNAL_STEPS), roc.cuts_keeping(BACKGROUND, BACKGROUND_STEPS)
    exact = np.union1d(np.append(*steps), lowest)
    room = np.append(abs(lowest) / 100, np.diff(exact) / 2)
    return [_shortened(*each) for each in zip(exact.tolist(), room.tolist(), strict=True)]


def _shortened(value: float, room: float) -> float:
    """A number with few digits that lies at most `room` below `value`."""
    if room <= abs(value) * 1e-14 + 1e-300:
        return value
    digits = int(np.ceil(-np.log10(room)))
    nearest = round(value, digits)
    return nearest if nearest <= value else round(nearest - 10.0**-digits, digits)


@np.errstate(divide="ignore", invalid="ignore")  # where no background is left
def _scan(
    roc: Roc, cuts: list[float], settings: Significance, prior: float, known_errors: Array | None
) -> Scan:
    position = roc.position(np.array(cuts))
    yields, errors = roc.passed[:, position], np.sqrt(roc.squares[:, position])
    supported = (yields > 0).all(axis=0)
    supported &= yields[BACKGROUND] ** 2 >= settings.min_events * errors[BACKGROUND] ** 2 * 0.999999
    errors = errors if known_errors is None else known_errors

    def figures(shift: Array | float) -> dict[Metric, Array]:
        return _figures(yields + shift * errors, roc.truth.totals, settings, prior)

    small = 1e-3
    central, moved = figures(0), [figures(small * step[:, None]) for step in np.eye(2)]
    propagated = {m: np.hypot(*(each[m] - central[m] for each in moved)) / small for m in central}
    return Scan(cuts, yields, errors, roc.efficiency[:, position], central, propagated, supported)


def _figures(
    yields: Array, totals: Array, settings: Significance, prior: float
) -> dict[Metric, Array]:
    (s, b), (kept_signal, kept_background) = yields, yields / totals[:, None]
    cost = settings.signal_cost * prior * (1 - kept_signal)
    return {
        "asimov": asimov(s, b, settings.background_error),
        "s_over_sqrt_b": s / np.sqrt(b),
        "s_over_sqrt_s_plus_b": s / np.sqrt(s + b),
        "punzi": punzi(kept_signal, b, settings.punzi_sigmas),
        "cost": (cost + settings.background_cost * kept_background) / (1 + prior),
    }
