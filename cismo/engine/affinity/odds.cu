// The twin of _sum_odds in odds.py, in two steps.
#from cismo.engine.affinity.odds import CODE_OF_EVEN_ODDS, HIGHEST, LOWEST, MARGIN, MATRICES_PER_GROUP, ROW
#from cismo.engine.affinity.odds import GPU_THREADS, LANES_PER_THREAD
#from cismo.engine.dna import BREAK, N

// A block takes a region, and a thread a base. It notes 16 letters from there on, the first lowest; and the code of the
// base's weight, above how many bases a window may cover from it on.
extern "C" __global__ void read_ahead(const unsigned char* __restrict__ codes, const short* __restrict__ log_weights,
                                      const long long* __restrict__ offsets, unsigned* words, int* centres) {
    const long long start = offsets[blockIdx.x], stop = offsets[blockIdx.x + 1];
    const long long end = offsets[gridDim.x];
    for (long long at = start - (blockIdx.x ? 0 : MARGIN) + threadIdx.x; at < stop; at += blockDim.x) {
        unsigned word = 0;
        for (int place = 0; place < 16; place++)
            if (at + place >= 0 && at + place < end) word |= (codes[at + place] & 3u) << 2 * place;
        words[at + MARGIN] = word;
        if (at < start) continue;
        int right = 0;
        while (right <= MARGIN && at + right < stop && !(codes[at + right] & (right ? N | BREAK : N))) right++;
        centres[at] = (log_weights[at] + CODE_OF_EVEN_ODDS) << 16 | right;
    }
}

// A thread takes four lanes of one region, whose scores on both strands are one load of 16 bytes: each int is a
// forward score plus 65,536 times a reverse one. A block is so large that it has a multiprocessor, and that one's cache
// for its group's table, to itself.
static_assert(LANES_PER_THREAD == 4, "a row of the table is read as int4");
extern "C" __global__ void __launch_bounds__(GPU_THREADS, 1)
sum_odds(const int* __restrict__ tables, const int* __restrict__ first_step, const short* __restrict__ extents,
         const int* __restrict__ matrix_of, const unsigned* __restrict__ words, const int* __restrict__ centres,
         const long long* __restrict__ offsets, int n_regions, int n_matrices, unsigned short* summed,
         unsigned short* best) {
    const int per_region = MATRICES_PER_GROUP / LANES_PER_THREAD, group = blockIdx.y;
    const int region = blockIdx.x * (GPU_THREADS / per_region) + threadIdx.x / per_region;
    if (region >= n_regions) return;
    const int lane = threadIdx.x % per_region * LANES_PER_THREAD, n_steps = first_step[group + 1] - first_step[group];
    const int4* table = (const int4*)(tables + first_step[group] * 256 * MATRICES_PER_GROUP + lane);
    const short* extent = extents + group * ROW + lane;
    const int length = offsets[region + 1] - offsets[region], half = 2 * n_steps;
    words += offsets[region] + MARGIN - half, centres += offsets[region];

    float total[4] = {};
    int top[4] = {LOWEST, LOWEST, LOWEST, LOWEST}, left = 0;
    for (int centre = 0; centre < length; centre++) {
        const int right = centres[centre] & 0xffff, weight = centres[centre] - right;
        if (right) {
            int both[4] = {0x8000, 0x8000, 0x8000, 0x8000};  // so that the forward half borrows nothing in the end
            for (int step = 0; step < n_steps; step += 4) {
                const unsigned word = words[centre + 4 * step];
#pragma unroll
                for (int k = 0; k < 4; k++) {
                    if (step + k >= n_steps) break;
                    const int4 row = table[((step + k) * 256 + (word >> 8 * k & 255)) * per_region];
                    both[0] += row.x, both[1] += row.y, both[2] += row.z, both[3] += row.w;
                }
            }
            int score[4];
#pragma unroll
            for (int j = 0; j < 4; j++)
                score[j] = min(max(max((both[j] & 0xffff) - 0x8000, both[j] >> 16), LOWEST), HIGHEST);
            if (left < half || right < half) {
#pragma unroll
                for (int j = 0; j < 4; j++)
                    if (extent[j] > left || extent[MATRICES_PER_GROUP + j] > right) score[j] = LOWEST;
            }
#pragma unroll
            for (int j = 0; j < 4; j++) {
                top[j] = max(top[j], score[j]);
                total[j] += __int_as_float(score[j] * 65536 + weight);
            }
        }
        left = right > 1 ? left + 1 : 0;
    }
#pragma unroll
    for (int j = 0; j < 4; j++) {
        const int place = group * MATRICES_PER_GROUP + lane + j;
        if (place >= n_matrices) break;
        const long long cell = (long long)region * n_matrices + matrix_of[place];
        summed[cell] = __float_as_int(total[j]) >> 16, best[cell] = top[j] + CODE_OF_EVEN_ODDS;
    }
}
