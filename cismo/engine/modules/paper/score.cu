// Module scores: one block a module, and one thread a promoter, whose sweep is `swept` of score.py.
#from cismo.engine.modules.encoding import FIELDS
#from cismo.engine.modules.paper.score import SHARED_CELLS

extern "C" __global__ void score_modules(const int* __restrict__ spans, const int* __restrict__ centres,
                                         const unsigned short* __restrict__ marks, const int* __restrict__ widths,
                                         const int* __restrict__ modules, const int* __restrict__ row_of,
                                         const int* __restrict__ things, const int* __restrict__ n_things,
                                         unsigned short* scores, int n_promoters, int n_rows) {
    using py::View;
    __shared__ int cells[SHARED_CELLS];
    if (blockIdx.x >= *n_things) return;
    const long long number = things[blockIdx.x], row = row_of[number];
    const View<const int, 2> module{modules + number * n_rows * FIELDS, {n_rows, FIELDS}};
    // The sweep asks for the length of no first axis here.
    const auto index = py::SiteIndex(View<const int, 3>{spans, {0, n_promoters, 2}}, centres, marks, nullptr, widths, nullptr);
    // An odd stride puts the threads' cursors in different banks.
    const View<int, 2> state{cells + threadIdx.x * (4 * n_rows - 3), {4, n_rows - 1}};
    for (int promoter = threadIdx.x; promoter < n_promoters; promoter += blockDim.x)
        scores[row * n_promoters + promoter] = py::swept(index, module, promoter, state);
}
