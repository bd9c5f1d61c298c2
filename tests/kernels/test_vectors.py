"""The vector operations, against NumPy."""

import numpy as np
import pytest

from mvatool.kernels import vectors as v
from mvatool.kernels.jit import inner

RNG = np.random.default_rng(0)


def compiled(function):
    """Without the cache on disk, which would not notice a change in `vectors`."""
    return inner(function, no_cpython_wrapper=False)


def test_floats():
    @compiled
    def calculate(x, result):
        a, b = v.load(x, 1, 16), v.load(x, 17, 16)
        a -= 0.5
        v.store(result, 0, (a + b) * 3 / v.square_root(b * b + 1))
        v.store(result, 16, v.where(a < b, 2, v.where(a > 0, a, v.full(x[0], 16))))
        v.store(result, 32, v.convert(v.convert(b, np.float64) * (1 + 1e-9) - 1, np.float32))
        first, second = v.interleave(v.load(x, 0, 8), v.load(x, 8, 8))
        v.store(result, 48, first)
        v.store(result, 56, second)
        return v.sum_of_lanes(b)

    x, result = RNG.standard_normal(33, np.float32), np.zeros((4, 16), np.float32)
    x[20] = 1
    total, a, b = calculate(x, result), x[1:17] - 0.5, x[17:]
    expected = (
        (a + b) * 3 / np.sqrt(b * b + 1),
        np.where(a < b, 2, np.where(a > 0, a, x[0])),
        b.astype(float) * (1 + 1e-9) - 1,
        x[:16].reshape(2, 8).T.ravel(),
    )
    np.testing.assert_allclose(result, expected, rtol=1e-6)
    assert total == pytest.approx(b.sum(), abs=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8])
def test_comparisons_mind_signs_and_nan(dtype):
    @compiled
    def compare(x):
        a, b = v.load(x, 0, 64), v.load(x, 64, 64)
        words = v.bits(a < b), v.bits(a <= b), v.bits(a > b), v.bits(a == b)
        return words, v.lowest_bit(words[0])

    a, b = x = RNG.integers(-3, 3, (2, 64)).astype(dtype)
    a[:5] = np.nan if dtype == np.float32 else b[:5]
    words, lowest = compare(x)
    expected = np.packbits([a < b, a <= b, a > b, a == b], axis=1, bitorder="little")
    assert list(words) == expected.view("<u8").ravel().tolist()
    assert lowest == np.argmax(a < b)


def test_integers_and_tables():
    @compiled
    def calculate(signed, unsigned, table, result, gathered):
        a, b = v.load(signed, 0, 8), v.load(unsigned, 0, 8)
        v.store(result, 0, v.convert(a, np.int32) - v.convert(b, np.int32))
        v.store(result, 8, v.convert(v.convert(v.load(table, 0, 8), np.uint8) >> 2, np.int32))
        v.store(result, 16, v.convert(a < 0, np.int32))
        v.store(result, 24, v.look_up(v.load(table, 0, 8), v.convert(b & 7, np.int32)))
        v.store(gathered, 0, v.gather(table, 3, unsigned, 1))

    unsigned, table = RNG.integers(256, size=20).astype(np.uint8), RNG.permutation(300).astype("i4")
    signed, result = unsigned[8:16].view(np.int8), np.zeros((4, 8), np.int32)
    calculate(signed, unsigned, table, result, gathered := np.zeros(v.REGISTER, np.int32))
    b = unsigned[:8].astype(int)
    np.testing.assert_array_equal(
        result, [signed - b, table[:8] % 256 // 4, signed < 0, table[b % 8]]
    )
    np.testing.assert_array_equal(gathered, table[3:][unsigned[1 : 1 + v.REGISTER]])


@pytest.mark.parametrize("shape", [0, 1, (3, 5)])
def test_aligned_zeros(shape):
    zeros = v.aligned_zeros(shape, np.float32)
    np.testing.assert_array_equal(zeros, np.zeros(shape, np.float32), strict=True)
    assert not zeros.size or zeros.ctypes.data % 64 == 0


TABLE = RNG.standard_normal((4, 10), np.float32)


@pytest.mark.parametrize(
    ("x", "is_view"),
    [
        (TABLE, True),
        (TABLE[::2, 3:7], True),
        (TABLE[:, 9:], True),
        (TABLE[::-1], False),
        (TABLE[:, ::2], False),
        (TABLE[:, :0], False),
        (TABLE.T, False),
        (TABLE.astype(float)[:, 1:], False),
        (np.broadcast_to(TABLE[0], (4, 10)), False),
    ],
)
def test_a_flat_table_holds_every_row(x, is_view):
    flat, stride = v.flat_table(x)
    assert (flat.dtype, flat.flags.carray) == (np.float32, True)
    np.testing.assert_array_equal([flat[k * stride :][: x.shape[1]] for k in range(len(x))], x)
    assert np.shares_memory(flat, TABLE) == is_view
