"""Join the pieces that were read into whole arrays, without holding the events twice."""

import ctypes
from itertools import accumulate

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.threads import blocks, map_threads
from mvatool.workflows.training.rows import Piece

STEPS = 16  # After each, the memory of its pieces goes back to the system.


def join(pieces: list[Piece], name: str, threads: int) -> Array:
    """The pieces' arrays of this name in a row. The pieces lose them."""
    filled = [piece for piece in pieces if piece[name].shape[-1]] or pieces[:1]
    ends = [0, *accumulate(piece[name].shape[-1] for piece in filled)]
    shape = (*filled[0][name].shape[:-1], ends[-1])
    joined = np.empty(shape, _common_type([piece[name] for piece in filled], name))

    def move(number: int) -> None:
        joined[..., ends[number] : ends[number + 1]] = filled[number].pop(name)

    for step in blocks(len(filled), max(threads, len(filled) // STEPS)):
        map_threads(move, range(len(filled))[step], threads)
        if joined.ndim > 1:
            release_memory()
    return joined


def _common_type(arrays: list[Array], name: str) -> np.dtype[np.generic]:
    types = {each.dtype for each in arrays}
    if len({dtype.kind in "OUT" for dtype in types}) > 1:
        raise UserError(f"the {name} is text in some files and a number in others")
    # NumPy would make floats of signed and unsigned integers together, and round event numbers.
    dtype = np.result_type(*types)
    if dtype.kind == "f" and all(each.kind in "iub" for each in types):
        return np.dtype("i8" if any(each.min() < 0 for each in arrays) else "u8")
    return dtype


def release_memory() -> None:
    """glibc keeps what small arrays have freed, which large ones cannot use, until it is asked."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
