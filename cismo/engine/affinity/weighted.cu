// The twins of the kernels that weighted.py calls. A block takes a region, and a thread a base.
#from cismo.engine.affinity.odds import CODE_OF_EVEN_ODDS
#from cismo.engine.conservation import WINDOW
#from cismo.engine.dna import LETTER, N
#from cismo.engine.relatives import LONGEST_PERIOD, SHORTEST_REPEAT, SKETCH, WORD

extern "C" __global__ void weigh(const long long* __restrict__ offsets, const short* __restrict__ by_position,
                                 const long long* __restrict__ firsts, const short* __restrict__ by_sum,
                                 const unsigned char* __restrict__ identity, int has_identity, short* log_weights) {
    const long long start = offsets[blockIdx.x];
    const int length = offsets[blockIdx.x + 1] - start;
    for (int at = threadIdx.x; at < length; at += blockDim.x) {
        int weight = by_position[firsts[blockIdx.x] + at];
        if (has_identity) {
            const int left = max(min(at - WINDOW / 2, length - WINDOW), 0);
            int total = 0;
            for (int other = left; other < min(left + WINDOW, length); other++) total += identity[start + other];
            weight += by_sum[total];
        }
        log_weights[start + at] = weight;
    }
}

// Whether `at` is among `needed` bases in a row that each equal the one a period before.
__device__ __forceinline__ bool repeats_at(const unsigned char* codes, int length, int at, int period, int needed) {
    const auto repeats = [&](int place) {
        return place >= period && place < length && codes[place] == codes[place - period];
    };
    int n = 0;
    while (n < needed && repeats(at + n)) n++;
    for (int before = at - 1; n && n < needed && repeats(before); before--) n++;
    return n == needed;
}

extern "C" __global__ void mask_repeats(const unsigned char* __restrict__ codes, const long long* __restrict__ offsets,
                                        unsigned char* masked) {
    const long long start = offsets[blockIdx.x];
    const int length = offsets[blockIdx.x + 1] - start;
    for (int at = threadIdx.x; at < length; at += blockDim.x) {
        bool is_repeat = false;
        for (int period = 1; period <= LONGEST_PERIOD && !is_repeat; period++) {
            const int needed = SHORTEST_REPEAT + period - 2;
            is_repeat = repeats_at(codes + start, length, at, period, needed) ||
                        repeats_at(codes + start, length, at + period, period, needed);
        }
        masked[start + at] = is_repeat ? N : codes[start + at];
    }
}

extern "C" __global__ void count_weighted(const unsigned char* __restrict__ codes,
                                          const long long* __restrict__ offsets, const short* __restrict__ log_weights,
                                          double* counts) {
    const long long start = offsets[blockIdx.x], stop = offsets[blockIdx.x + 1];
    double sums[4] = {};
    for (long long at = start + threadIdx.x; at < stop; at += blockDim.x) {
        const int letter = codes[at] & LETTER;
        const double weight = __int_as_float((log_weights[at] + CODE_OF_EVEN_ODDS) << 16);
        if (letter < N) sums[0] += 1, sums[1] += weight;
        if (letter == 1 || letter == 2) sums[2] += weight;
        if (letter == 2 && at > start && (codes[at - 1] & LETTER) == 1) sums[3] += weight;
    }
#pragma unroll
    for (int kind = 0; kind < 4; kind++) {
        for (int apart = 16; apart; apart /= 2) sums[kind] += __shfl_down_sync(~0u, sums[kind], apart);
        if (threadIdx.x % 32 == 0) atomicAdd(&counts[4ll * blockIdx.x + kind], sums[kind]);
    }
}

extern "C" __global__ void sketch(const unsigned char* __restrict__ codes, const long long* __restrict__ offsets,
                                  unsigned long long* least) {
    // A thread takes a stretch, so that it can roll its word along.
    const long long start = offsets[blockIdx.x], stop = offsets[blockIdx.x + 1];
    const long long stretch = (stop - start) / blockDim.x + 1, first = start + threadIdx.x * stretch;
    unsigned long long forward = 0, reverse = 0;
    int run = 0;
    for (long long at = first; at < min(first + stretch + WORD - 1, stop); at++) {
        const unsigned long long code = codes[at];
        forward = (forward << 2 | (code & 3)) & ((1ull << 2 * WORD) - 1);
        reverse = reverse >> 2 | (~code & 3) << (2 * WORD - 2);
        run = code & N ? 0 : run + 1;
        if (run < WORD) continue;
        unsigned long long hashed = min(forward, reverse) + 1;  // `mix` of randomness.py
        hashed = (hashed ^ hashed >> 30) * 0xBF58476D1CE4E5B9ull;
        hashed = (hashed ^ hashed >> 27) * 0x94D049BB133111EBull;
        hashed ^= hashed >> 31;
        atomicMin(&least[(long long)blockIdx.x * SKETCH + hashed % SKETCH], hashed);
    }
}
