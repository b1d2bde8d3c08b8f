// The twin of _keep_conserved in masking.py. A block takes a region, and a thread a base.
#from cismo.engine.dna import BREAK, N, REPEAT

extern "C" __global__ void keep_conserved(const unsigned char* __restrict__ bases,
                                          const unsigned short* __restrict__ votes,
                                          const unsigned char* __restrict__ gaps, const long long* __restrict__ offsets,
                                          int needed, int reach, int threshold, unsigned char* codes) {
    const long long start = offsets[blockIdx.x], stop = offsets[blockIdx.x + 1];
    const auto score = [&](long long at) { return bases[at] < N && votes[at] >= needed; };
    for (long long at = start + threadIdx.x; at < stop; at += blockDim.x) {
        int total = score(at);
        for (long long other = at, columns = 0; other > start && (columns += 1 + gaps[other]) <= reach;)
            total += score(--other);
        for (long long other = at + 1, columns = 0; other < stop && (columns += 1 + gaps[other]) <= reach;)
            total += score(other++);
        const bool kept = votes[at] >= needed || (reach && total > threshold);
        codes[at] = (kept && !(bases[at] & (N | REPEAT)) ? bases[at] : N) | (gaps[at] && at > start ? BREAK : 0);
    }
}
