// `distinct` of hashing.py, by a hash table of 2 n + 1 cells. The first thing to claim a cell for its key fills the row
// of its own number. Which thing that is varies, and what the row holds does not.
extern "C" __global__ void claim_rows(const unsigned long long* __restrict__ keys, int n, int* owners, int* row_of,
                                      int* things, int* n_things) {
    const int thing = blockIdx.x * blockDim.x + threadIdx.x;
    if (thing >= n) return;
    const unsigned long long key = keys[thing];
    int row = -1;
    for (int cell = (key >> 32) * (2 * n + 1) >> 32; key && row < 0; cell = cell < 2 * n ? cell + 1 : 0) {
        const int owner = atomicCAS(owners + cell, 0, thing + 1) - 1;
        if (owner < 0) things[atomicAdd(n_things, 1)] = row = thing;
        else if (keys[owner] == key) row = owner;
    }
    row_of[thing] = row;
}
