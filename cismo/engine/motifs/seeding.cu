// Counting words and dyads: see seeding.py. A block has one region and one shape.
#from cismo.engine.motifs.seeding import CLUMP

struct Shape {
    int left, gap, right, first_column;
};

// The column of the word that starts at a base, or -1 if it does not fit there.
__device__ int column_at(const unsigned char* words, const unsigned char* reach, const unsigned short* counted,
                         Shape shape, long long at) {
    if (reach[at] < shape.left + shape.gap + shape.right) return -1;
    int left = words[at] & ((1 << 2 * shape.left) - 1);
    int right = words[at + shape.left + shape.gap] & ((1 << 2 * shape.right) - 1);
    return shape.first_column + counted[shape.first_column + (left | right << 2 * shape.left)];
}

extern "C" __global__ void add_words(const long long* offsets, const unsigned char* words, const unsigned char* reach,
                                     const int* layout, const unsigned short* counted, long long* counts) {
    const int* own = layout + 4 * blockIdx.y;
    Shape shape = {own[0], own[1], own[2], own[3]};
    long long start = offsets[blockIdx.x], stop = offsets[blockIdx.x + 1];
    for (long long at = start + threadIdx.x; at < stop; at += blockDim.x) {
        int column = column_at(words, reach, counted, shape, at);
        bool is_new = column >= 0;
        for (long long before = at - 1; is_new && before >= start && before >= at - CLUMP; before--)
            is_new = column_at(words, reach, counted, shape, before) != column;
        if (is_new) atomicAdd((unsigned long long*)counts + column, 1ull);
    }
}
