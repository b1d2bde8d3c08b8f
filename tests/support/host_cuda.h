// Runs CUDA kernel source on the CPU: blocks one after another, a block's threads as fibers that switch at
// __syncthreads(). Threads run forwards and backwards in turn, which exposes most missing barriers; a true race or a
// speed it cannot show.
#include <ucontext.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
using std::abs, std::max, std::min;

using U = unsigned;
struct Dim { unsigned x, y, z; };
struct Resume { void* words[5]; };
static Dim threadIdx, blockIdx, blockDim, gridDim;
static Resume scheduler, *running;
static std::function<void()> kernel_body;
static bool finished[1024];

// swapcontext makes a system call; these builtins do not.
__attribute__((noipa)) static void jump(Resume* to) { __builtin_longjmp(to->words, 1); }
__attribute__((noipa)) static void hand_over(Resume* from, Resume* to) {
    if (!__builtin_setjmp(from->words)) jump(to);
}
__attribute__((noipa)) static void start_fiber(ucontext_t* context) {
    if (!__builtin_setjmp(scheduler.words)) setcontext(context);
}

inline void __syncthreads() { hand_over(running, &scheduler); }
inline int __popc(unsigned x) { return std::popcount(x); }
inline int __float_as_int(float x) { return std::bit_cast<int>(x); }
inline float __int_as_float(int x) { return std::bit_cast<float>(x); }
inline long long __double_as_longlong(double x) { return std::bit_cast<long long>(x); }
inline double __longlong_as_double(long long x) { return std::bit_cast<double>(x); }
inline int __float2int_rn(float x) { return std::lrint(x); }
inline unsigned __vaddus4(unsigned a, unsigned b) {
    unsigned sum = 0;
    for (int shift = 0; shift < 32; shift += 8) sum |= min((a >> shift & 255) + (b >> shift & 255), 255u) << shift;
    return sum;
}
template <class T> T atomicAdd(T* at, std::type_identity_t<T> x) { return std::exchange(*at, *at + x); }
template <class T> T atomicMax(T* at, std::type_identity_t<T> x) { return std::exchange(*at, max(*at, x)); }

static void fiber() {
    for (;;) {
        __syncthreads();
        kernel_body();
        finished[threadIdx.x] = true;
    }
}

template <class... A> void launch(void (*kernel)(A...), Dim grid, unsigned threads, void** arguments) {
    constexpr size_t STACK = (1 << 16) + 320;
    std::vector<Resume> fibers(threads);
    std::unique_ptr<char[]> stacks(new char[threads * STACK]);
    gridDim = grid, blockDim = {threads, 1, 1};
    kernel_body = [&] {
        [&]<size_t... I>(std::index_sequence<I...>) { kernel(*(A*)arguments[I]...); }(std::index_sequence_for<A...>{});
    };
    for (unsigned t = 0; t < threads; t++) {
        ucontext_t context;
        getcontext(&context);
        context.uc_stack = {&stacks[t * STACK], 0, STACK};
        makecontext(&context, fiber, 0);
        running = &fibers[t];
        start_fiber(&context);
    }
    bool backwards = false;
    for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < grid.x; blockIdx.x++) {
            std::fill_n(finished, threads, false);
            for (; std::count(finished, finished + threads, false); backwards = !backwards)
                for (unsigned t = 0; t < threads; t++) {
                    threadIdx.x = backwards ? threads - 1 - t : t;
                    if (!finished[threadIdx.x]) hand_over(&scheduler, running = &fibers[threadIdx.x]);
                }
        }
}
