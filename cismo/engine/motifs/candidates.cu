// The twin of `_scan` in candidates.py. A block has one matrix, a warp one region, and a lane one window.
#from cismo.engine.motifs.candidates import IMPOSSIBLE, SPARE_WINDOWS
#from cismo.engine.motifs.matrices import MAX_WIDTH

// The loss of each two letters under each two columns, on both strands. A table of 128 bytes has no bank conflicts.
__device__ void fill_tables(const double* frequencies, int width, int both_strands, int2* tables) {
    __shared__ int losses[4 * MAX_WIDTH];
    for (int at = threadIdx.x; at < 4 * width; at += blockDim.x) losses[at] = -py::fixed_log(frequencies[at]);
    __syncthreads();
    for (int entry = threadIdx.x; entry < 8 * MAX_WIDTH; entry += blockDim.x) {
        int2 sum = {0, 0};
        for (int side = 0; side < 2; side++) {
            const int at = 8 * (entry / 16) + 4 * side + (entry >> 2 * side & 3);
            if (at < 4 * width) sum.x += losses[at], sum.y += both_strands ? losses[4 * width - 1 - at] : IMPOSSIBLE;
        }
        tables[entry] = sum;
    }
    __syncthreads();
}

// On each strand, for a window that fits.
__device__ int2 scores_at(const int2* tables, const unsigned char* words, const unsigned* costs, int at, int width) {
    const int background = costs[at + width] - costs[at];
    int2 scores = {background, background};
    for (int step = 0; step < width; step += 4) {
        const int word = words[at + step];
        const int2 left = tables[8 * step + (word & 15)], right = tables[8 * step + 16 + (word >> 4)];
        scores.x -= left.x + right.x, scores.y -= left.y + right.y;
    }
    return scores;
}

#define FOR_EACH_CELL                                                                                            \
    for (long long cell = first_cells[k] + (blockIdx.y * blockDim.x + threadIdx.x) / 32; cell < first_cells[k + 1]; \
         cell += gridDim.y * blockDim.x / 32)

extern "C" __global__ void count_candidates(const int* rows, const long long* first_cells, const long long* shifts,
                                            const double* frequencies, const long long* widths, int both_strands,
                                            int least, const long long* offsets, const unsigned char* words,
                                            const unsigned char* reach, const unsigned* costs, int* matrices,
                                            int* n_windows, long long* counts) {
    __shared__ int2 tables[8 * MAX_WIDTH];
    const int k = blockIdx.x, width = widths[k], lane = threadIdx.x % 32;
    fill_tables(frequencies + 4ll * MAX_WIDTH * k, width, both_strands, tables);
    FOR_EACH_CELL {
        const int row = rows[cell + shifts[k]], end = offsets[row + 1];
        int n = 0, n_fitting = 0;
        for (int at = offsets[row] + lane; at < end; at += 32) {
            if (reach[at] < width) continue;
            const int2 scores = scores_at(tables, words, costs, at, width);
            n += (scores.x >= least) + (scores.y >= least), n_fitting++;
        }
        for (int step = 16; step; step /= 2)
            n += __shfl_xor_sync(~0u, n, step), n_fitting += __shfl_xor_sync(~0u, n_fitting, step);
        if (lane == 0)
            matrices[cell] = k, counts[cell + 1] = n, n_windows[cell] = (n_fitting << both_strands) + SPARE_WINDOWS;
    }
}

extern "C" __global__ void list_candidates(const int* rows, const long long* first_cells, const long long* shifts,
                                           const double* frequencies, const long long* widths, int both_strands,
                                           int least, const long long* offsets, const unsigned char* words,
                                           const unsigned char* reach, const unsigned* costs, const float* prior,
                                           int has_prior, const long long* firsts, int* places,
                                           double* ratios) {
    __shared__ int2 tables[8 * MAX_WIDTH];
    const int k = blockIdx.x, width = widths[k], lane = threadIdx.x % 32;
    fill_tables(frequencies + 4ll * MAX_WIDTH * k, width, both_strands, tables);
    FOR_EACH_CELL {
        const int row = rows[cell + shifts[k]], end = offsets[row + 1];
        const long long stop = firsts[cell + 1];
        int at = offsets[row] + lane;
        for (long long n = firsts[cell]; n < stop; at += 32) {
            const bool fits = at < end && reach[at] >= width;
            const int2 scores = fits ? scores_at(tables, words, costs, at, width) : int2{least - 1, least - 1};
            const unsigned forward = __ballot_sync(~0u, scores.x >= least);
            const unsigned reverse = __ballot_sync(~0u, scores.y >= least), earlier = (1u << lane) - 1;
            long long own = n + __popc(forward & earlier) + __popc(reverse & earlier);
            for (int strand = 0; strand < 2; strand++) {
                const double score = strand ? scores.y : scores.x;
                if (score < least) continue;
                places[own] = 2 * at + strand;
                ratios[own++] = py::ratio_of(score) * (has_prior ? py::prior_of(prior, at, width) : 1);
            }
            n += __popc(forward) + __popc(reverse);
        }
    }
}
