// The twins of `_add_words` and `_rank_words` in seeding.py.
#from cismo.engine.motifs.seeding import CLUMP, RANKED
#from cismo.engine.words import N_WORDS

struct Shape {
    long long left, gap, right, first_column;
};

// A block has one shape and some regions of one search; a warp has one region.
extern "C" __global__ void add_words(const long long* bounds, const long long* offsets, const unsigned char* words,
                                     const unsigned char* reach, int both_strands, int* counts,
                                     const long long* layout) {
    const Shape shape = ((const Shape*)layout)[blockIdx.y];
    const int left = shape.left, right = shape.right, apart = left + shape.gap, lane = threadIdx.x % 32;
    int* own = counts + 1ll * N_WORDS * blockIdx.x + shape.first_column;
    const auto column_at = [&](int at) {
        return reach[at] < apart + right ? -1 : py::column_of(words[at], words[at + apart], left, right, both_strands);
    };
    const int warp = (blockIdx.z * blockDim.x + threadIdx.x) / 32, n_warps = gridDim.z * blockDim.x / 32;
    for (int region = bounds[blockIdx.x] + warp; region < bounds[blockIdx.x + 1]; region += n_warps) {
        const int start = offsets[region], stop = offsets[region + 1];
        for (int at = start + lane; at < stop; at += 32) {
            const int column = column_at(at);
            bool is_new = column >= 0;
            for (int before = max(start, at - CLUMP); is_new && before < at; before++)
                is_new = column_at(before) != column;
            if (is_new) atomicAdd(own + column, 1);
        }
    }
}

// A block has one group of one search. It turns the counts into excesses, and takes the best of them one by one.
extern "C" __global__ void rank_words(int* counts, const float* rates, const float* heads, const float* tails,
                                      const long long* groups, const long long* layout, long long* keys) {
    __shared__ unsigned long long best[RANKED];
    if (threadIdx.x < RANKED) best[threadIdx.x] = 0;
    __syncthreads();
    counts += 1ll * N_WORDS * blockIdx.x, heads += 4096 / 3 * blockIdx.x, tails += 17 * 64 * blockIdx.x;
    const Shape* shapes = (const Shape*)layout;
    int end = 0;
    for (int number = groups[blockIdx.y]; number < groups[blockIdx.y + 1]; number++) {
        const Shape shape = shapes[number];
        const int n_heads = 1 << 2 * (shape.left + shape.right - 3);
        for (int word = threadIdx.x; word < 64 * n_heads; word += blockDim.x) {
            const int column = shape.first_column + word, tail = shape.gap ? 16 * 64 + word % 64 : word % (16 * 64);
            const float expected = rates[column] * heads[n_heads / 3 + word / 64] * tails[tail];
            counts[column] = py::excess_of(counts[column], expected);
        }
        end = shape.first_column + 64 * n_heads;
    }
    const auto own_best_under = [&](unsigned long long limit) {
        unsigned long long found = 0;
        for (int column = shapes[groups[blockIdx.y]].first_column + threadIdx.x; column < end; column += blockDim.x) {
            const unsigned long long key = (unsigned long long)counts[column] << 32 | ~(unsigned)column;
            if (counts[column] && key < limit) found = max(found, key);
        }
        return found;
    };
    unsigned long long key = own_best_under(~0ull);
    for (int rank = 0; rank < RANKED; rank++) {
        if (key) atomicMax(best + rank, key);
        __syncthreads();
        if (key && key == best[rank]) key = own_best_under(key);
    }
    if (threadIdx.x < RANKED) keys[RANKED * (gridDim.y * blockIdx.x + blockIdx.y) + threadIdx.x] = best[threadIdx.x];
}
