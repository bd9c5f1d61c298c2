"""The two ways in which TMVA smooths a histogram: ROOT's TH1::Smooth, and Gaussian kernels."""

from xml.etree.ElementTree import Element

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mvatool.events import Array
from mvatool.model.limits import limit
from mvatool.model.predictor import require

MOST_PASSES = 1000
MOST_SMOOTHED_BINS = 5_000_000
MOST_KERNELS = 20_000
ADAPTIVE = 2
RENORMALISED, MIRRORED = 2, 3


def smoothed(content: Array, least: int, most: int) -> Array:
    """The float32 histogram after TMVA's MinNSmooth and MaxNSmooth."""
    if most <= 0 or least < 0 or len(content) < 3:
        return content
    limit(most, MOST_PASSES, "smoothing passes")
    calls = [least] if least == most else [1] * _passes_by_error(content, least, most)
    limit(sum(calls) * len(content), MOST_SMOOTHED_BINS, "bins times smoothing passes")
    for passes in calls:
        values = content.astype(float)
        for _ in range(passes):
            smooth = _353qh(values)
            twice = smooth + _353qh(values - smooth)
            values = twice if values.min() < 0 else np.maximum(twice, 0)
        content = values.astype(np.float32)
    return content


def _passes_by_error(content: Array, least: int, most: int) -> int:
    """TMVA means to smooth each run of noisy bins again, but smooths the whole histogram."""
    filled = content > 1
    error = np.where(filled, content.astype(float) ** -0.5, 0)
    mean, spread = (error[filled].mean(), error[filled].std()) if filled.any() else (0, 1)
    wanted = np.trunc((error - mean + spread) / (2 * spread) * (most - least)) + least
    wanted = np.where(filled, wanted, most)
    passes = min(least, most) + 1
    for level in range(least + 1, most + 1):
        noisy = wanted >= level
        passes += int(np.sum(noisy[:-2] & noisy[1:-1] & ~noisy[2:]))
    return limit(passes, MOST_PASSES, "smoothing passes")


def _medians(values: Array, width: int) -> Array:
    """Running medians, over narrower windows near the ends, which themselves stay."""
    result = values.copy()
    for reach in range(1, min(width, len(values) - 1) // 2 + 1):
        windows = sliding_window_view(values, 2 * reach + 1)
        result[reach:-reach] = np.sort(windows, axis=1)[:, reach]
    return result


def _353qh(values: Array) -> Array:
    """Friedman's smoother: medians of 3, 5 and 3, parabolas over flat tops, a running mean."""
    z = _medians(values, 3)
    for end, near, far in ((0, 1, 2), (-1, -2, -3)):
        z[end] = sorted([z[end], z[near], 3 * z[near] - 2 * z[far]])[1]
    z = _medians(_medians(z, 5), 3)
    y = z.copy()
    for k in 2 + np.flatnonzero((z[1:-3] == z[2:-2]) & (z[2:-2] == z[3:-1])):
        before, after = z[k - 2] - z[k], z[k + 2] - z[k]
        if before * after > 0:
            side = -1 if abs(after) > abs(before) else 1
            y[k] = -0.5 * z[k - 2 * side] + z[k] / 0.75 + z[k + 2 * side] / 6
            y[k + side] = 0.5 * (z[k + 2 * side] - z[k - 2 * side]) + z[k]
    y[1:-1] = 0.25 * y[:-2] + 0.5 * y[1:-1] + 0.25 * y[2:]
    return y


def kernel_estimate(pdf: Element, content: Array, low: float, high: float, bins: int) -> Array:
    """A kernel on each bin of the histogram, integrated over `bins` finer ones."""
    limit(len(content), MOST_KERNELS, "kernels in a density")
    border, width = int(pdf.attrib["KDE_border"]), (high - low) / len(content)
    middles, weight = low + np.arange(len(content)) * width + width / 2, content.astype(float)
    spread = np.sqrt(np.average((middles - np.average(middles, None, weight)) ** 2, None, weight))
    # Scott's rule, times the root of two by which erf's argument is divided.
    sigma = np.float32(np.sqrt(2) * (4 / 3) ** 0.2 * spread * weight.sum() ** -0.2)
    require(sigma > 0, "a density's kernels have no width")
    sigmas = np.full(len(content), sigma)
    if int(pdf.attrib["KDE_iter"]) == ADAPTIVE:
        pilot = _add_kernels(content, middles, sigmas, (low, high), len(content), border)
        pilot = pilot / (pilot.sum(dtype=float) * width)
        factor = np.float32(pdf.attrib["KDE_finefactor"]) * sigma
        sigmas = (factor / np.sqrt(pilot.astype(np.float32), dtype=float)).astype(np.float32)
    return _add_kernels(content, middles, sigmas, (low, high), bins, border)


def _add_kernels(
    content: Array, middles: Array, sigmas: Array, ends: tuple[float, float], bins: int, border: int
) -> Array:
    """TMVA leaves out the last bin of both histograms."""
    from scipy.special import erf

    edges = (ends[0] + np.arange(bins + 1) * ((ends[1] - ends[0]) / bins)).astype(np.float32)
    total, count = np.zeros(bins, np.float32), len(content)
    for k in np.flatnonzero(content[:-1]):
        means = [middles[k]]
        if border == MIRRORED and not count // 5 <= k + 1 <= 4 * count // 5:
            means.append(2 * float(edges[0 if k + 1 < count // 5 else -1]) - middles[k])
        for mean in means:
            pulls = (edges.astype(float) - float(np.float32(mean))) / float(sigmas[k])
            below = erf(pulls.astype(np.float32).astype(float)) / 2
            shares = np.diff(below[:-1]) / (below[-1] - below[0] if border == RENORMALISED else 1)
            total[:-1] += content[k] * shares.astype(np.float32)
    return total
