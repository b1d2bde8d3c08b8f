// The twins of `_bisect_shares` and `_tally` in likelihood.py. A block has one matrix.
#from cismo.engine.fixed import ONE
#from cismo.engine.motifs.likelihood import COLUMNS, FLANK, HALVINGS
#from cismo.engine.motifs.matrices import MAX_WIDTH

__device__ long long sum_over_block(long long value) {
    __shared__ long long by_warp[32];
    for (int step = 16; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = 0;
    for (int warp = 0; warp < blockDim.x / 32; warp++) value += by_warp[warp];
    __syncthreads();
    return value;
}

extern "C" __global__ void bisect_shares(const long long* firsts, const long long* shifts, const double* exposure,
                                         const double* odds, double with_sites, double without, double* shares,
                                         double* likelihood) {
    const int k = blockIdx.x;
    double share = 0.5, step = 0.25;
    for (int halving = 0; halving < HALVINGS; halving++, step /= 2) {
        long long total = 0;
        for (long long cell = firsts[k] + threadIdx.x; cell < firsts[k + 1]; cell += blockDim.x)
            total += py::surplus(share, exposure[cell + shifts[k]], odds[cell]);
        share += (double)sum_over_block(total) / ONE + with_sites * (1 - share) > without * share ? step : -step;
    }
    long long total = 0;
    for (long long cell = firsts[k] + threadIdx.x; cell < firsts[k + 1]; cell += blockDim.x)
        total += py::log_ratio(share, exposure[cell + shifts[k]], odds[cell]);
    total = sum_over_block(total);
    if (threadIdx.x) return;
    shares[k] = share;
    likelihood[k] = (double)total / ONE + with_sites * py::exact_log(share) + without * py::exact_log(1 - share);
}

// A thread has one column, and some of the sites.
extern "C" __global__ void tally(const unsigned char* words, const unsigned char* reach, const unsigned* costs,
                                 const long long* first_cells, const long long* firsts, const int* places,
                                 const int* weights, const long long* widths, int most_flank, long long* sums) {
    const int k = blockIdx.x, width = widths[k], flank = min(most_flank, MAX_WIDTH - width);
    const int column = (int)threadIdx.x - FLANK;
    if (column < -flank || column >= width + flank) return;
    long long own[5] = {};
    for (long long i = firsts[first_cells[k]] + blockIdx.y; i < firsts[first_cells[k + 1]]; i += gridDim.y) {
        const int start = places[i] >> 1, reverse = places[i] & 1, offset = reverse ? width - 1 - column : column;
        const int at = start + offset;
        if (at < 0 || reach[min(at, start)] <= abs(offset)) continue;
        const long long weight = weights[i];
#pragma unroll
        for (int letter = 0; letter < 4; letter++) own[letter] += (words[at] & 3 ^ 3 * reverse) == letter ? weight : 0;
        if (most_flank) own[4] += weight * (costs[at + 1] - costs[at]) >> 20;
    }
    sums += 5 * (1ll * COLUMNS * k + threadIdx.x);
#pragma unroll
    for (int part = 0; part < 5; part++) atomicAdd((unsigned long long*)sums + part, (unsigned long long)own[part]);
}
