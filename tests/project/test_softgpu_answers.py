"""The software GPU gives NumPy's answers for CuPy's arrays, and CUDA's for the intrinsics. So does a real GPU."""

import numpy as np
import pytest

rng = np.random.default_rng(0)
NUMBERS = rng.integers(-50, 50, (6, 70))
HASHES = rng.integers(0, 2**64, 70, dtype=np.uint64)


def scatter_add(xp, a):
    sums = xp.zeros(7, np.int32)
    xp.add.at(sums, a[0] % 7, a[1].astype(np.int32))
    return sums


def mix_bits(xp, _):
    state = xp.asarray(HASHES) * np.uint64(0xBF58476D1CE4E5B9)
    return (state ^ (state >> np.uint64(31))) % np.uint64(1_000_003)


ARRAY_CODE = {
    "sort": lambda xp, a: xp.sort(a, axis=1),
    "argsort": lambda xp, a: xp.take_along_axis(a * a, xp.argsort(a, axis=0, kind="stable"), axis=0),
    "lexsort": lambda xp, a: xp.lexsort(a[:2] % 3),
    "cumsum": lambda xp, a: xp.cumsum(xp.tile(a.ravel(), 3)),
    "cumsum of rows": lambda xp, a: xp.cumsum(a, axis=1),
    "reductions": lambda xp, a: a.sum(axis=1) + a.max() + a.argmin(axis=1),
    "matmul": lambda xp, a: a @ a.T,
    "where": lambda xp, a: xp.where(a > 0, a // 7, a % 5),
    "mask": lambda xp, a: a[a > 3],
    "nonzero": lambda xp, a: xp.stack(xp.nonzero(a > 3)),
    "unique": lambda xp, a: xp.concatenate(xp.unique(a[0], return_inverse=True, return_counts=True)),
    "searchsorted": lambda xp, a: xp.searchsorted(xp.sort(a[0]), a[1]),
    "bincount": lambda xp, a: xp.bincount(a.ravel() + 50),
    "floats": lambda xp, a: xp.floor(xp.sqrt(a + 50.0) * 1000 / 7).astype(np.int32),
    "scatter": scatter_add,
    "hashing": mix_bits,
}


@pytest.mark.parametrize("name", ARRAY_CODE)
def test_array_code_gives_numpys_answer(gpu, name):
    np.testing.assert_array_equal(gpu.get(ARRAY_CODE[name](gpu.xp, gpu.put(NUMBERS))), ARRAY_CODE[name](np, NUMBERS))


def lanes_where(conditions):
    return sum(1 << lane for lane in range(32) if conditions[lane])


# The C for a lane, where `x` is its own value, and the answer from the values of the warp, `w`.
INTRINSICS = {
    "__shfl_sync(~0u, x, 5)": lambda w, lane: w[5],
    "__shfl_up_sync(~0u, x, 3)": lambda w, lane: w[lane - 3 if lane >= 3 else lane],
    "__shfl_down_sync(~0u, x, 3, 8)": lambda w, lane: w[lane + 3 if lane % 8 < 5 else lane],
    "__shfl_xor_sync(~0u, x, 9)": lambda w, lane: w[lane ^ 9],
    "__ballot_sync(~0u, x & 1)": lambda w, lane: lanes_where([x & 1 for x in w]),
    "__match_any_sync(~0u, x % 5)": lambda w, lane: lanes_where([x % 5 == w[lane] % 5 for x in w]),
    "__any_sync(~0u, x & 1) + 2 * __all_sync(~0u, x & 1)": lambda w, lane: 1,
    "__syncthreads_count(x & 1)": lambda w, lane: sum(x & 1 for x in w),
    "__popcll(x)": lambda w, lane: w[lane].bit_count(),
    "__clzll(x >> 7)": lambda w, lane: 64 - (w[lane] >> 7).bit_length(),
    "__ffsll(x)": lambda w, lane: (w[lane] & -w[lane]).bit_length(),
    "__brevll(x)": lambda w, lane: int(f"{w[lane]:064b}"[::-1], 2),
    "__umul64hi(x, 0x9E3779B97F4A7C15ull)": lambda w, lane: w[lane] * 0x9E3779B97F4A7C15 >> 64,
}


def test_intrinsics_do_what_cuda_says(gpu):
    rows = "".join(f"answers[{32 * n} + threadIdx.x] = {code};" for n, code in enumerate(INTRINSICS))
    source = f"""extern "C" __global__ void answer(const unsigned long long* values, unsigned long long* answers) {{
        const unsigned long long x = values[threadIdx.x];
        {rows}
    }}"""
    answers, warp = gpu.xp.zeros((len(INTRINSICS), 32), np.uint64), HASHES[:32].tolist()
    gpu.xp.RawKernel(source, "answer")((1,), (32,), (gpu.put(HASHES), answers))
    expected = {code: [answer(warp, lane) for lane in range(32)] for code, answer in INTRINSICS.items()}
    assert dict(zip(INTRINSICS, answers.tolist(), strict=True)) == expected
