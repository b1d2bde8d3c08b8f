// The folded code of packed.py.
#from cismo.engine.oligomers.packed import PREFIX_LETTERS, WORD, WORD_BITS

__device__ __forceinline__ unsigned unfold(unsigned folded, int width) {
    unsigned word = 0;
    for (int pair = 0; pair < width / 2; pair++) {
        const unsigned letters = folded >> (2 * width - 4 - 4 * pair);
        word |= (letters >> 2 & 3) << 2 * (width - 1 - pair) | (3 - (letters & 3)) << 2 * pair;
    }
    return word;
}

__device__ __forceinline__ int mismatches_between(unsigned a, unsigned b) {
    const unsigned x = a ^ b;
    return __popc((x | x >> 1) & 0x555555);
}
