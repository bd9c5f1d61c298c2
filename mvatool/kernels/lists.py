"""Loops over each event's list of objects."""

from numba import uint64

from mvatool.events import Array
from mvatool.kernels.jit import kernel


@kernel(allocates=False)
def select_and_sort(
    offsets: Array, passes: Array, keys: Array, indices: Array, new_offsets: Array
) -> None:
    """The indices of each list's elements that pass, by increasing key and then by position."""
    end = new_offsets[0] = 0
    for event in range(len(offsets) - 1):
        start = end
        for element in range(offsets[event], offsets[event + 1]):
            indices[uint64(end)] = element
            end += passes[uint64(element)]
        new_offsets[event + 1] = end
        # Shell's sort: insertion for a few jets, and still quick for thousands of particles.
        gap = 1
        while 9 * gap < end - start:
            gap = 3 * gap + 1
        while gap:
            for i in range(start + gap, end):
                moving, place = indices[uint64(i)], i
                key = keys[uint64(moving)]
                while place - gap >= start:
                    before = indices[uint64(place - gap)]
                    if (keys[uint64(before)], before) < (key, moving):
                        break
                    indices[uint64(place)] = before
                    place -= gap
                indices[uint64(place)] = moving
            gap //= 3
