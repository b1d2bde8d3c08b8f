// The twins of the kernels in background.py.
#include "fixed.cuh"
#include "oligomers/folding.cuh"

extern "C" __global__ void frequencies(const double* __restrict__ tables, int core, int width, float* out) {
    const unsigned folded = blockIdx.x * blockDim.x + threadIdx.x;
    if (folded >> 2 * width) return;
    const unsigned word = unfold(folded, width), size = 1u << 2 * core, within = size - 1;
    const int flank = width - core;
    double frequency = tables[word >> flank & within];
    for (int step = 2; step <= flank; step += 2)
        frequency *= tables[size + (word >> (flank + step) & within)] *
                     tables[2 * size + (word >> (flank - step) & within)];
    out[folded] = (float)frequency;
}

extern "C" __global__ void take_logs(const float* __restrict__ shells, int n_shells, int width,
                                     const int* __restrict__ prefixes, int n_rows, int* logs) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x, shift = 2 * (width - PREFIX_LETTERS);
    if (row >= n_rows) return;
    const int word = prefixes[row >> shift] << shift | (row & ((1 << shift) - 1));
    double total = 0;
    for (int shell = 0; shell < n_shells; shell++) {
        total += shells[(shell << 2 * width) + word];
        logs[row * n_shells + shell] = fixed_log(total);
    }
}

// One pass for the letter whose place value is `stride`. A thread owns four sibling words.
template <class T> __device__ __forceinline__ void spread(T* shells, int n_shells, int n_words, int stride) {
    const int thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread >= n_words / 4) return;
    T* at = shells + (thread / stride * 4 * stride + thread % stride);
    T a = at[0], b = at[stride], c = at[2 * stride], d = at[3 * stride];
    for (int shell = 1; shell < n_shells; shell++) {
        at += n_words;
        const T next_a = at[0], next_b = at[stride], next_c = at[2 * stride], next_d = at[3 * stride];
        at[0] = next_a + (b + c + d);
        at[stride] = next_b + (a + d + c);
        at[2 * stride] = next_c + (d + a + b);
        at[3 * stride] = next_d + (c + b + a);
        a = next_a, b = next_b, c = next_c, d = next_d;
    }
}

extern "C" __global__ void spread_floats(float* shells, int n_shells, int n_words, int stride) {
    spread(shells, n_shells, n_words, stride);
}

extern "C" __global__ void spread_counts(int* shells, int n_shells, int n_words, int stride) {
    spread(shells, n_shells, n_words, stride);
}
