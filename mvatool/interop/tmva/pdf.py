"""TMVA's one-dimensional densities.

A weight file holds only the raw histogram. The Reader smooths it, interpolates it and tabulates the
result each time that it loads the file; so do we, in float32 wherever TMVA's rounding shows.
"""

from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from mvatool.events import Array
from mvatool.interop.source import unsupported
from mvatool.interop.tmva.document import child, numbers
from mvatool.interop.tmva.smoothing import kernel_estimate, smoothed
from mvatool.model.limits import limit
from mvatool.model.predictor import require

TABLE_BINS = 10_000
MOST_BINS = 100_000
FLOOR = 1e-12
KERNELS = 5  # the `InterpolMethod` after the splines of degree 0, 1, 2, 3 and 5


class Pdf(NamedTuple):
    low: float
    high: float
    content: Array  # float32, in equal bins
    stepwise: bool


def centres(low: float, high: float, bins: int) -> Array:
    width = (high - low) / bins
    return low + np.arange(bins) * width + width / 2


def read_pdf(element: Element, normalised: bool) -> Pdf:
    histogram, method = child(element, "Histogram"), int(element.attrib["InterpolMethod"])
    bins = limit(int(histogram.attrib["NBins"]), MOST_BINS, "bins in a histogram")
    content = numbers(histogram, bins).astype(np.float32)
    if int(histogram.attrib["HasEquidistantBins"]):
        low, high = float(histogram.attrib["XMin"]), float(histogram.attrib["XMax"])
        edges, middles = np.linspace(low, high, bins + 1), centres(low, high, bins)
    elif method in (0, KERNELS):
        raise unsupported("a density with unequal bins and no spline")
    else:
        edges = numbers(child(element, "HistogramBinning"), bins + 1)
        low, high, middles = edges[0], edges[-1], edges[:-1] + np.diff(edges) / 2
    require(bins and low < high and np.isfinite(high - low), "a histogram has no range")

    if method == KERNELS:
        table = kernel_estimate(element, content, low, high, TABLE_BINS)
    else:
        table = smoothed(content, *(int(element.attrib[f"{end}NSmooth"]) for end in ("Min", "Max")))
        if method:
            x = centres(low, high, TABLE_BINS)
            curve, steps = _spline(method, middles, table, x), table[_bin_of(edges[:-1], x)]
            table = np.maximum(np.where(curve <= FLOOR, steps, curve), FLOOR).astype(np.float32)
    integral = table.sum(dtype=float) * (high - low) / len(table)
    if normalised and integral > 0:
        table = (table.astype(float) * (1 / integral)).astype(np.float32)
    return Pdf(low, high, table, method == 0)


def _bin_of(starts: Array, x: Array) -> Array:
    return np.clip(np.searchsorted(starts, x, side="right") - 1, 0, None)


def _spline(method: int, knots: Array, content: Array, x: Array) -> Array:
    """At `x`, and beyond the outer knots as the nearest piece goes on."""
    y, below = content.astype(float), _bin_of(knots, x)
    if len(y) < min(method + 1, 3):
        return np.asarray(y[below])
    if method == 1:
        k = np.minimum(below, len(y) - 2)
        return np.asarray(y[k] + (x - knots[k]) * (y[k + 1] - y[k]) / (knots[k + 1] - knots[k]))
    if method == 2:  # The mean of the two parabolas that pass through both neighbours.
        first, second = (np.clip(below - back, 0, len(y) - 3) for back in (1, 0))
        return np.asarray((_parabola(knots, y, first, x) + _parabola(knots, y, second, x)) / 2)

    from scipy.interpolate import CubicSpline, make_interp_spline

    if method == 3:
        return np.asarray(CubicSpline(knots, y)(x))
    if method == 4:  # The natural quintic, which goes on as a parabola above its last knot.
        natural = [(3, 0.0), (4, 0.0)]
        quintic = make_interp_spline(knots, y, 5, bc_type=(natural, natural))
        inside = np.minimum(x, knots[-1])
        beyond = x - inside
        curve = quintic(inside) + beyond * (quintic(inside, 1) + beyond * quintic(inside, 2) / 2)
        return np.asarray(curve)
    raise unsupported(f"a density with InterpolMethod {method}")


def _parabola(knots: Array, y: Array, first: Array, x: Array) -> Array:
    """Through three points from `first` on. Its expanded form loses digits, as TMVA's does."""
    (p, q, r), (u, v, w) = (
        [points.astype(np.float32)[first + k] for k in range(3)] for points in (knots, y)
    )
    x = x.astype(np.float32)
    square = u * (q - r) + v * (r - p) + w * (p - q)
    linear = u * (q * q - r * r) + v * (r * r - p * p) + w * (p * p - q * q)
    constant = u * (q - r) * q * r + v * (r - p) * r * p + w * (p - q) * p * q
    scale = (q - r) * (r - p) * (p - q)
    return np.where(scale != 0, (-square * x * x + linear * x - constant) / scale, 0).astype(float)
