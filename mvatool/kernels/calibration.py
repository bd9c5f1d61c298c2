"""The calibration's soft steps. NumPy's tanh would take longer than most models do."""

import numpy as np
from numba import int32, int64, uint64

from mvatool.events import Array
from mvatool.kernels.jit import inner, kernel

BLOCK = 512
# The coefficients of exp(r) - 1, from the highest power down.
SERIES = tuple(1 / np.cumprod(np.arange(1.0, 13))[::-1])


@kernel(allocates=False)
def soft_steps(offset: float, slope: float, steps: Array, score: Array, result: Array) -> None:
    """offset + slope * score + the sum of height * tanh((score - centre) / width).

    The rows of `steps` are the heights, centres and widths.
    """
    for start in range(0, len(score), BLOCK):
        some, total = score[start : start + BLOCK], result[start:]
        for i in range(len(some)):
            total[uint64(i)] = offset + slope * some[uint64(i)]
        for k in range(steps.shape[1]):
            height, centre, sharpness = steps[0, k], steps[1, k], 1 / steps[2, k]
            for i in range(len(some)):
                total[uint64(i)] += height * _tanh((some[uint64(i)] - centre) * sharpness)


@inner(allocates=False, forceinline=True)
def _tanh(u: float) -> float:
    """To about 1e-15, without calls or branches, so that loops over it vectorise."""
    exponent = 2 * abs(u) if abs(u) < 20 else 40.0
    twos = int32(exponent * (1 / np.log(2)) + 0.5)
    rest, series = twos * np.log(2) - exponent, 0.0
    for coefficient in SERIES:
        series = (series + coefficient) * rest
    falling = (1 + series) * np.int64((1023 - int64(twos)) << 52).view(np.float64)
    tanh: float = np.copysign((1 - falling) / (1 + falling), u)
    return tanh
