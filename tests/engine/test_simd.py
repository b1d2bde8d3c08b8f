"""Each vector operation, on lanes whose answers can be read off."""

import numba
import numpy as np

from cismo.engine import simd
from cismo.engine.simd import load, store

LANES = np.arange(16, dtype=np.int32)


def test_arithmetic_broadcasts_a_scalar_and_shifts_in_zeros():
    @numba.njit
    def run(x, out):
        v = load(x, 1)
        store(out, 0, (v + v) * 3 - 1)
        store(out, 16, (v & 6 | 1) ^ 8)
        store(out, 32, v << 28 >> 28)
        store(out, 48, simd.popcount(v))
        store(out, 64, simd.swap_lanes(v, 1))
        store(out, 80, simd.gather(x, simd.splat(np.int32(16)) - v))

    out = np.zeros((6, 16), np.int32)
    run(np.arange(-1, 16, dtype=np.int32), out)
    assert out[0, :4].tolist() == [-1, 5, 11, 17]
    assert out[1, :8].tolist() == [9, 9, 11, 11, 13, 13, 15, 15]
    assert out[2].tolist() == LANES.tolist()
    assert out[3].tolist() == [0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4]
    assert out[4, :6].tolist() == [1, 0, 3, 2, 5, 4]
    assert out[5].tolist() == LANES[::-1].tolist()


def test_comparisons_follow_the_sign_of_the_type():
    @numba.njit
    def run(x, out):
        v = load(x, 0)
        store(out, 0, simd.where(v < 0, v, 7))
        masks = simd.lane_bits(v < 1), simd.lane_bits(v <= 1), simd.lane_bits(v == 1), simd.lane_bits(v >= 12)
        return masks, simd.lane_bits(simd.within(v, 3))

    out = np.zeros(16, np.int32)
    assert run(LANES - 2, out) == ((0b111, 0b1111, 0b1000, 0xC000), 0b11100)
    assert out[:4].tolist() == [-2, -1, 7, 7]
    unsigned = (LANES - 2).astype(np.uint32)
    assert run(unsigned, np.zeros(16, np.uint32))[0] == (0b100, 0b1100, 0b1000, 0xC003)


def test_bytes_saturate_and_bits_are_counted():
    @numba.njit
    def run(x):
        store(x, 0, simd.saturating_add(load(x, 0), simd.splat(np.uint8(200))))
        return simd.lowest_bit(0b101000), simd.count_bits(np.uint64(0b101100))

    x = np.arange(64, dtype=np.uint8)
    assert run(x) == (3, 3)
    assert x[[0, 54, 55, 56, 63]].tolist() == [200, 254, 255, 255, 255]


def test_floats_convert_and_show_their_bits():
    @numba.njit
    def run(x, whole, floats):
        v = load(x, 0)
        store(whole, 0, simd.truncate(v))
        store(whole, 16, simd.float_bits(v))
        store(floats, 0, simd.bits_float(simd.float_bits(v) + (1 << 23)))
        store(floats, 16, simd.multiply_add(v, 0.5, v))

    whole, floats = np.zeros((2, 16), np.int32), np.zeros((2, 16), np.float32)
    run(np.resize(np.float32([1, -2.75]), 16), whole, floats)
    assert whole[0, :2].tolist() == [1, -2]
    assert whole[1, 0] == 0x3F800000
    assert floats[:, :2].tolist() == [[2, -5.5], [1.5, -4.125]]


def test_aligned_zeros_begin_on_a_cache_line():
    for size in (1, 17, 1000):
        array = simd.aligned_zeros(size, np.int16)
        assert (array.ctypes.data % 64, len(array), array.any()) == (0, size, False)


def test_bytes_are_looked_up_in_a_table_of_sixteen():
    @numba.njit
    def run(table, indices, out):
        store(out, 0, simd.look_up(table, 3, load(indices, 0) & 15))

    (table, indices), out = np.random.default_rng(0).integers(0, 256, (2, 64), np.uint8), np.zeros(64, np.uint8)
    run(table, indices, out)
    assert out.tolist() == table[3 + indices % 16].tolist()
