"""Logarithms and exponentials from IEEE operations alone, as in fixed.cuh: libraries differ in the last bit.

Sums are made in fixed point, where they are exact, so no device or order of work changes a score.
"""

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel

ONE = 1 << 20
LN_2 = 0.6931471805599453
SQRT_HALF_BITS = 0x3FE6A09E667F3BCD  # sqrt(1/2) as a float64


@helper
def exact_log(x: float) -> float:
    """Within 1e-10 of ln(x)."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - SQRT_HALF_BITS) >> 52  # leaves the mantissa within a factor sqrt(2) of 1
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    q = z * z
    series = 2.0 + q * (2.0 / 3.0 + q * (2.0 / 5.0 + q * (2.0 / 7.0 + q * (2.0 / 9.0 + q * (2.0 / 11.0)))))
    return float(exponent * LN_2 + z * series)


@helper
def fixed_log(x: float) -> int:
    """`round(ln(x) * ONE)`"""
    return int(np.floor(exact_log(x) * ONE + 0.5))


@helper
def exact_exp(x: float) -> float:
    """Within a factor of 1 + 1e-9 of e^x, for an x that is taken to lie between -700 and 700."""
    x = min(max(x, -700.0), 700.0)
    exponent = np.floor(x * (1 / LN_2) + 0.5)
    r = x - exponent * LN_2
    high = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0 + r * (1.0 / 40320.0))))
    series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * high)))
    return float(series * np.int64(np.int64(exponent) + 1023 << 52).view(np.float64))


@helper
def log_gamma(x: float) -> float:
    """For x of 1 or more, by Stirling's series at x + 4."""
    y = x + 4.0
    q = 1.0 / (y * y)
    series = 0.9189385332046728 + (1.0 / 12.0 - q * (1.0 / 360.0 - q * (1.0 / 1260.0))) / y
    return (y - 0.5) * exact_log(y) - y + series - exact_log(x * (x + 1.0) * (x + 2.0) * (x + 3.0))


def logs(values: Array) -> Array:
    """`exact_log` of each."""
    results = np.array(values, float, order="C")
    _apply(results.reshape(-1), True)
    return results


def exps(values: Array) -> Array:
    """`exact_exp` of each."""
    results = np.array(values, float, order="C")
    _apply(results.reshape(-1), False)
    return results


@kernel
def _apply(values: Array, is_log: bool) -> None:
    for at in range(len(values)):
        values[at] = exact_log(values[at]) if is_log else exact_exp(values[at])


@kernel
def log_table(largest: int) -> Array:
    """`fixed_log` of 0 to `largest`, with 0 for 0."""
    table = np.zeros(largest + 1, np.int32)
    for count in range(1, largest + 1):
        table[count] = fixed_log(float(count))
    return table
