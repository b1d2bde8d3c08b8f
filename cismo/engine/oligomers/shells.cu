// One pass of shells.py for the letter whose place value is `stride`. A thread owns four sibling words.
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
