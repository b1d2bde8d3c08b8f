// All pairs, one thread a candidate. Groups and the grid are as in table.cu.
#include "oligomers/folding.cuh"

extern "C" __global__ void all_pairs(const unsigned* __restrict__ windows, const long long* __restrict__ offsets,
                                     const unsigned* __restrict__ candidates, const int* __restrict__ log_background,
                                     const int* __restrict__ log_table, long long* scores, int* n_sequences,
                                     int* totals, const int* __restrict__ groups, int mismatches) {
    const int* group = groups + 4 * blockIdx.x;
    const int c = group[0] + threadIdx.x;
    if (c >= group[1]) return;
    const unsigned candidate = candidates[c];
    long long score = 0;
    int matched = 0, total = 0;
    for (int sequence = group[2] + blockIdx.y; sequence < group[3]; sequence += gridDim.y) {
        const unsigned* own = windows + offsets[sequence];
        const int n_windows = offsets[sequence + 1] - offsets[sequence];
        int best = mismatches, hits = 0;
#pragma unroll 8
        for (int w = 0; w < n_windows; w++) {
            const int d = mismatches_between(own[w], candidate);
            hits = d < best ? 1 : hits + (d == best);
            best = min(best, d);
            total += d <= mismatches;
        }
        if (!hits) continue;
        score += log_table[hits] - log_table[n_windows] - log_background[(long long)c * (mismatches + 1) + best];
        matched++;
    }
    atomicAdd((unsigned long long*)&scores[c], (unsigned long long)score);
    atomicAdd(&n_sequences[c], matched);
    atomicAdd(&totals[c], total);
}
