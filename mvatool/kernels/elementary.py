"""float32 elementary functions without calls or branches, so that loops over them vectorise."""

import numpy as np
from numba import float32, int32

from mvatool.kernels.jit import inner


@inner(allocates=False, forceinline=True, fastmath={"contract"})
def exp32(x: float) -> float:
    """exp(x) to about 2e-7, with x held within +-80."""
    x = min(max(x, float32(-80)), float32(80))
    twos = np.floor(x * float32(1.442695041) + float32(0.5))
    # ln 2 in two parts, the first with few enough bits that its product is exact.
    r = x - twos * float32(0.693359375) + twos * float32(2.12194440e-4)
    series = float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
    series = float32(1) + r * (float32(1) + r * (float32(0.5) + r * (float32(1 / 6) + r * series)))
    result: float = series * np.int32((int32(twos) + 127) << 23).view(np.float32)
    return result


@inner(allocates=False, forceinline=True)
def sigmoid32(x: float) -> float:
    result: float = float32(1) / (float32(1) + exp32(-x))
    return result
