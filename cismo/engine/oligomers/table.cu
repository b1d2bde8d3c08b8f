// The table method of table.py. A block owns the 4,096 words that share all but their last six letters.
#include "oligomers/folding.cuh"
#from cismo.engine.device import THREADS
#from cismo.engine.oligomers.table import EPS, EPS_BITS, FLUSH, GPU_LETTERS, SPAN

#define CELL_BITS (2 * GPU_LETTERS)
#define CELLS (1 << CELL_BITS)
#define PER_THREAD (CELLS / THREADS)
static_assert(GPU_LETTERS == 6 && PER_THREAD == 16, "fill_block makes three passes of two letters, 16 cells a thread");
#define PAD(i) ((i) + ((i) >> 4))

__device__ __forceinline__ float eps_to(int d) { return __int_as_float((127 - EPS_BITS * d) << 23); }

__device__ __forceinline__ void siblings(float& a, float& b, float& c, float& d) {
    const float sum = (a + b) + (c + d);
    a = fmaf(sum, EPS, a), b = fmaf(sum, EPS, b), c = fmaf(sum, EPS, c), d = fmaf(sum, EPS, d);
}

// Clears the cells, and calls add(cell, distance) for each window that is near enough to the prefix.
template <class Add>
__device__ __forceinline__ void add_windows(unsigned* cells, const unsigned* __restrict__ windows, int n_windows,
                                            unsigned prefix, int mismatches, Add add) {
    __syncthreads();
#pragma unroll
    for (int j = 0; j < PER_THREAD; j++) cells[PAD(j * THREADS + threadIdx.x)] = 0;
    __syncthreads();
#pragma unroll 4
    for (int w = threadIdx.x; w < n_windows; w += THREADS) {
        const unsigned window = windows[w] & WORD;
        const int d = mismatches_between(window >> CELL_BITS, prefix);
        if (d <= mismatches) add(&cells[PAD(window & (CELLS - 1))], d);
    }
}

// Leaves in `v` the thread's cells, threadIdx.x + j * THREADS, for these windows.
__device__ __forceinline__ void fill_block(unsigned* cells, const unsigned* __restrict__ windows, int n_windows,
                                           unsigned prefix, int mismatches, float (&v)[PER_THREAD]) {
    const int t = threadIdx.x;
    // Only integers add in one step. So a cell first has six bits for each distance, the nearest highest, and floats
    // are added only in the rare sequence that fills those.
    bool is_full = false;
    add_windows(cells, windows, n_windows, prefix, mismatches, [&](unsigned* cell, int d) {
        const int shift = 24 - 6 * d;
        is_full |= (atomicAdd(cell, 1u << shift) >> shift & FLUSH) == FLUSH;
    });
    if (__syncthreads_or(is_full)) {
        add_windows(cells, windows, n_windows, prefix, mismatches,
                    [](unsigned* cell, int d) { atomicAdd((float*)cell, eps_to(d)); });
        __syncthreads();
#pragma unroll
        for (int j = 0; j < 16; j++) v[j] = __uint_as_float(cells[PAD(16 * t + j)]);
    } else {
#pragma unroll
        for (int j = 0; j < 16; j++) {
            const unsigned counts = cells[PAD(16 * t + j)], field = (31 - __clz(counts | 1)) * 43 >> 8;
            v[j] = (counts >> 6 * field) * eps_to(4 - field);
        }
    }
#pragma unroll
    for (int shift = 0; shift <= 8; shift += 4) {
        const int base = (t >> shift << (shift + 4)) | (t & ((1 << shift) - 1));
        if (shift) __syncthreads();
#pragma unroll
        for (int j = 0; j < 16 && shift; j++) v[j] = __uint_as_float(cells[PAD(base) + PAD(j << shift)]);
#pragma unroll
        for (int i = 0; i < 4; i++) siblings(v[4 * i], v[4 * i + 1], v[4 * i + 2], v[4 * i + 3]);
#pragma unroll
        for (int i = 0; i < 4; i++) siblings(v[i], v[i + 4], v[i + 8], v[i + 12]);
#pragma unroll
        for (int j = 0; j < 16 && shift < 8; j++) cells[PAD(base) + PAD(j << shift)] = __float_as_uint(v[j]);
    }
}

// blockIdx.x is a group: first and stop of its candidates, then of its sequences. A block takes `n_own` of those, at
// most FLUSH. A thread sums for its cells in registers, as _nearest does, and the candidates are looked at only then.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
nearest(const unsigned* __restrict__ windows, const long long* __restrict__ offsets,
        const unsigned* __restrict__ candidates, const int* __restrict__ log_background,
        const int* __restrict__ log_table, long long* scores, int* n_sequences, const int* __restrict__ groups,
        int n_own, int mismatches) {
    __shared__ unsigned cells[PAD(CELLS)], spare[CELLS];
    const int* group = groups + 4 * blockIdx.x;
    const int first = group[2] + (blockIdx.z * gridDim.y + blockIdx.y) * n_own, stop = min(first + n_own, group[3]);
    if (first >= stop) return;
    const unsigned prefix = (candidates[group[0]] & WORD) >> CELL_BITS;
    int log_sums[PER_THREAD] = {};
    unsigned counters[PER_THREAD] = {};  // of sequences, six bits for each best distance

    for (int sequence = first; sequence < stop; sequence++) {
        const int n_windows = offsets[sequence + 1] - offsets[sequence], log_windows = log_table[n_windows];
        for (int span = 0; span < n_windows; span += SPAN) {
            float v[PER_THREAD];
            fill_block(cells, windows + offsets[sequence] + span, min(SPAN, n_windows - span), prefix, mismatches, v);
#pragma unroll
            for (int j = 0; j < PER_THREAD; j++) {
                const unsigned bits = __float_as_uint(v[j]);
                unsigned d = min((127 + EPS_BITS - 1 - (bits >> 23)) * 2731 >> 16, 5u);  // divides by EPS_BITS
                unsigned hits = __float2uint_rn(__uint_as_float(bits + (EPS_BITS * d << 23)));
                if (n_windows > SPAN) {
                    unsigned& earlier = spare[j * THREADS + threadIdx.x];
                    if (span && (earlier & 7) <= d) hits = (earlier >> 3) + (d == (earlier & 7)) * hits, d = earlier & 7;
                    earlier = hits << 3 | d;
                }
                if (d <= mismatches && span + SPAN >= n_windows)
                    log_sums[j] += log_table[hits] - log_windows, counters[j] += 1u << 6 * d;
            }
        }
    }
    __syncthreads();
#pragma unroll
    for (int j = 0; j < PER_THREAD; j++)
        cells[j * THREADS + threadIdx.x] = log_sums[j], spare[j * THREADS + threadIdx.x] = counters[j];
    __syncthreads();
    for (int c = group[0] + threadIdx.x; c < group[1]; c += THREADS) {
        const int cell = candidates[c] & (CELLS - 1);
        long long score = (int)cells[cell];
        int matched = 0;
        for (int d = 0; d <= mismatches; d++) {
            const int n = spare[cell] >> 6 * d & FLUSH;
            score -= (long long)n * log_background[(long long)c * (mismatches + 1) + d], matched += n;
        }
        atomicAdd((unsigned long long*)&scores[c], (unsigned long long)score);
        atomicAdd(&n_sequences[c], matched);
    }
}

// The tables of the sets from `first_set` on lie end to end.
__device__ __forceinline__ int cell_of(unsigned word, int first_set, int width) {
    return ((word >> WORD_BITS) - first_set) << 2 * width | (word & WORD);
}

extern "C" __global__ void count_windows(const unsigned* __restrict__ windows, long long start, long long stop,
                                         int first_set, int width, int* shells) {
    const long long w = start + (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (w < stop) atomicAdd(&shells[cell_of(windows[w], first_set, width)], 1);
}

extern "C" __global__ void sum_shells(const int* __restrict__ shells, int n_shells, int n_cells,
                                      const unsigned* __restrict__ candidates, int first, int stop, int first_set,
                                      int width, int* totals) {
    const int c = first + blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= stop) return;
    const int cell = cell_of(candidates[c], first_set, width);
    int total = 0;
    for (int shell = 0; shell < n_shells; shell++) total += shells[shell * n_cells + cell];
    totals[c] += total;
}
