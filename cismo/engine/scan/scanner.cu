// The twin of _scan_tile in scanner.py. A block takes a stretch of positions and one group; a thread, four of its lanes.
#from cismo.engine.scan.scanner import BLOCK_POSITIONS, LANES, SLACK, WHOLE, WHOLE_BITS
#from cismo.engine.scan.scanner import MATRIX_SHIFT, POSITION_SHIFT, REVERSE_SHIFT
#from cismo.engine.scan.scanner import LEVELS

#define QUADS (LANES / 4)

// Hits are counted even when `keys` is full, so that the caller can come back with enough room.
extern "C" __global__ void scan(const unsigned* __restrict__ filters, const int* __restrict__ first_step,
                                const int* __restrict__ lanes, const int* __restrict__ exact, int span,
                                const unsigned char* __restrict__ words, const unsigned char* __restrict__ reach,
                                int n_positions, long long* keys, long long room, unsigned long long* count) {
    const int group = blockIdx.y, quad = threadIdx.x % QUADS;
    const int first = first_step[group], n_steps = first_step[group + 1] - first;
    const int start = blockIdx.x * BLOCK_POSITIONS, stop = min(start + BLOCK_POSITIONS, n_positions);
    for (int at = start + threadIdx.x / QUADS; at < stop; at += blockDim.x / QUADS) {
        unsigned rough = 0;
        for (int step = 0; step < n_steps; step++)
            rough = __vaddus4(rough, filters[((first + step) * 256 + words[at + 4 * step]) * QUADS + quad]);
        if (rough == 0xffffffffu) continue;
        for (int byte = 0; byte < 4; byte++) {
            const int lane = group * LANES + quad * 4 + byte;
            const int* limits = lanes + 4 * lane;
            if ((rough >> 8 * byte & 255) == 255 || limits[1] > reach[at]) continue;
            int loss = 0, core_loss = 0;
            for (int place = 0; place < limits[1]; place++) {
                const int* row = exact + (lane * span + place) * 8 + (words[at + place] & 3);
                loss += row[0], core_loss += row[4];
            }
            if (loss > limits[2] || core_loss > limits[3]) continue;
            const long long slot = atomicAdd(count, 1ull);
            const long long level = (WHOLE + SLACK - loss) * (long long)LEVELS >> WHOLE_BITS;
            if (slot >= room) continue;
            const long long place = (long long)limits[0] << MATRIX_SHIFT | (long long)at << POSITION_SHIFT;
            keys[slot] = place | (lane & 1) << REVERSE_SHIFT | level;
        }
    }
}
