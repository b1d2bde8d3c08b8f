// The twin of fixed.py, operation for operation. It needs --fmad=false.
__device__ __forceinline__ int fixed_log(double x) {
    const long long bits = __double_as_longlong(x);
    const long long exponent = (bits - 0x3FE6A09E667F3BCDll) >> 52;
    const double mantissa = __longlong_as_double(bits - exponent * (1ll << 52));
    const double z = (mantissa - 1.0) / (mantissa + 1.0), q = z * z;
    const double series =
        2.0 + q * (2.0 / 3.0 + q * (2.0 / 5.0 + q * (2.0 / 7.0 + q * (2.0 / 9.0 + q * (2.0 / 11.0)))));
    return (int)floor((exponent * 0.6931471805599453 + z * series) * 1048576.0 + 0.5);
}
