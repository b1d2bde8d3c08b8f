// The twin of _gather_sums in logic.py, one block a model.
#from cismo.engine.modules.logic import A, B
#from cismo.engine.modules.logic import FALSE_CALLS, MISSED, N_SUMS, PRODUCT, SHIFT, STEPS, THRESHOLD
#from cismo.engine.modules.encoding import FIELDS, MAX_SCORE, JOINED, NEGATED

extern "C" __global__ void gather_sums(const unsigned short* __restrict__ scores, const int* __restrict__ row_of,
                                       const int* __restrict__ models, const long long* __restrict__ search_of,
                                       const int* __restrict__ all_labels, const int* __restrict__ all_values,
                                       const long long* __restrict__ costs, long long* sums, int n_promoters,
                                       int n_modules, int n_rows) {
    __shared__ int counts[2][STEPS + 2];
    __shared__ unsigned long long product;
    const int t = threadIdx.x;
    const long long number = blockIdx.x, search = search_of[number];
    const long long miss_cost = costs[2 * search], call_cost = costs[2 * search + 1];
    const int *labels = all_labels + search * n_promoters, *values = all_values + search * n_promoters;
    const int size = n_rows * FIELDS, *rows = row_of + number * n_modules, *model = models + number * n_modules * size;
    long long* own = sums + number * N_SUMS;
    for (int x = t; x < STEPS + 2; x += blockDim.x) counts[B][x] = counts[A][x] = 0;
    if (t == 0) product = 0;
    __syncthreads();

    unsigned long long share = 0;
    for (int p = t; p < n_promoters; p += blockDim.x) {
        if (labels[p] < 0) continue;
        int result = MAX_SCORE;
        for (int m = 0; m < n_modules && rows[m] >= 0;) {
            const bool negated = model[m * size + NEGATED];
            int group = 0;
            do group = max(group, (int)scores[(long long)rows[m] * n_promoters + p]);
            while (++m < n_modules && rows[m] >= 0 && model[m * size + JOINED]);
            result = min(result, negated ? MAX_SCORE - group : group);
        }
        atomicAdd(&counts[labels[p]][result >> SHIFT], 1);
        share += (result >> SHIFT) * values[p];
    }
    atomicAdd(&product, share);
    __syncthreads();

    // The eight power sums and the threshold are independent; the threshold gets a warp of its own.
    if (t < PRODUCT) {
        long long total = 0;
        for (int x = 0; x <= STEPS; x++) {
            const long long square = x * x;
            total += counts[t / 4][x] * (t & 2 ? square : 1) * (t & 1 ? square : x);
        }
        own[t] = total;
    } else if (t == 32) {
        long long missed = 0, calls = 0, least = 1ll << 62, best[3] = {};
        for (int x = 0; x <= STEPS; x++) calls += counts[B][x];
        for (int x = 0; x < STEPS + 2; x++) {
            const long long cost = miss_cost * missed + call_cost * calls;
            if (cost < least) least = cost, best[0] = x, best[1] = missed, best[2] = calls;
            missed += counts[A][x], calls -= counts[B][x];
        }
        own[PRODUCT] = product, own[THRESHOLD] = best[0], own[MISSED] = best[1], own[FALSE_CALLS] = best[2];
    }
}
