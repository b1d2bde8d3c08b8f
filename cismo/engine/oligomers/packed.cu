// The twin of _encode in packed.py.
#from cismo.engine.oligomers.packed import WORD_BITS
#from cismo.engine.dna import BREAK, N

// A thread takes the window that begins at one base.
// `windows` has a row for each base, with a column for each strand. Only the rows that are `kept` are written.
extern "C" __global__ void encode(const unsigned char* __restrict__ codes, const long long* __restrict__ offsets,
                                  const int* __restrict__ set_of, int n_sequences, int width, int n_strands,
                                  unsigned* windows, unsigned char* kept) {
    const long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= offsets[n_sequences]) return;
    int sequence = 0;
    for (int beyond = n_sequences; beyond - sequence > 1;) {
        const int middle = (sequence + beyond) / 2;
        if (offsets[middle] <= at) sequence = middle;
        else beyond = middle;
    }
    if (at + width > offsets[sequence + 1]) return;
    unsigned plus = 0, minus = 0;
    for (int pair = 0; pair < width / 2; pair++) {
        const unsigned head = codes[at + pair], tail = codes[at + width - 1 - pair];
        if (head & (pair ? N | BREAK : N) || tail & (N | BREAK)) return;
        plus = plus << 4 | (head & 3) << 2 | (3 - (tail & 3));
        minus = minus << 4 | (3 - (tail & 3)) << 2 | (head & 3);
    }
    const unsigned set = (unsigned)set_of[sequence] << WORD_BITS;
    windows[at * n_strands] = set | (n_strands == 2 ? min(plus, minus) : plus);
    if (n_strands == 2) windows[2 * at + 1] = set | max(plus, minus);
    kept[at] = 1;
}
