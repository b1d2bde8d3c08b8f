// The twin of _products in regression.py: one block a module, and one warp a sum.
extern "C" __global__ void products(const short* __restrict__ values, const int* __restrict__ row_of,
                                    const short* __restrict__ targets, const long long* __restrict__ search_of,
                                    int each, long long* sums, int n_promoters, int n_places) {
    const long long module = blockIdx.x;
    const int* rows = row_of + module * n_places;
    const short* target = targets + 2 * search_of[blockIdx.x / each] * n_promoters;
    const short* counted = target + n_promoters;
    const int lane = threadIdx.x % 32, n_columns = n_places + 2;
    for (int cell = threadIdx.x / 32; cell < n_places * n_columns; cell += blockDim.x / 32) {
        const int i = cell / n_columns, j = cell % n_columns;
        if (j < i || rows[i] < 0 || (j < n_places && rows[j] < 0)) continue;
        const short* a = values + (long long)rows[i] * n_promoters;
        const short* b = j < n_places ? values + (long long)rows[j] * n_promoters : j == n_places ? target : counted;
        long long total = 0;
        for (int p = lane; p < n_promoters; p += 32) total += a[p] * b[p] * counted[p];
        for (int step = 16; step; step /= 2) total += __shfl_down_sync(0xffffffffu, total, step);
        if (lane == 0) sums[module * n_places * n_columns + cell] = total;
    }
}
