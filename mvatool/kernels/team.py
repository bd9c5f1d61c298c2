"""For kernels that several threads run together, and that give the same bits for any number."""

from numba import uint32

from mvatool.events import Array
from mvatool.kernels.intrinsics import atomic_add, yield_processor
from mvatool.kernels.jit import inner

# A yield takes microseconds, and most waits are shorter than this many looks.
EAGER_LOOKS = 2000


@inner(allocates=False)
def wait_for_team(arrivals: Array, team: int) -> None:
    """Return once all `team` threads have come here. `arrivals` is a shared int64 counter."""
    if team > 1:
        everyone = (atomic_add(arrivals, 0, 1) // team + 1) * team
        looks = 0
        while atomic_add(arrivals, 0, 0) < everyone:
            looks += 1
            if looks > EAGER_LOOKS:
                yield_processor()


@inner(allocates=False, forceinline=True)
def mix(number: int) -> int:
    """32 scrambled bits. Random numbers come from row numbers, so that any thread finds them."""
    bits = uint32(uint32(number) * uint32(0x9E3779B1))
    bits = uint32(uint32(bits ^ (bits >> uint32(16))) * uint32(0x85EBCA6B))
    bits = uint32(uint32(bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
    return int(uint32(bits ^ (bits >> uint32(16))))
