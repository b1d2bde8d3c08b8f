"""The software GPU catches what it is there to catch, and its controls work."""

import subprocess
import sys

import numpy as np
import pytest

from cismo.engine.device import COMPILE_OPTIONS, cuda_source

FAULTY = """
extern "C" {
__global__ void copy(int* data, int from, int to) { data[to] = data[from]; }
__global__ void misaligned(int* data, int from, int to) { data[to] = *(int*)((char*)data + from); }
__global__ void through_shared(int* data, int from, int to) {
    __shared__ int first[4], second[4];
    first[to] = data[0], second[data[1]] = data[2];
    data[0] = first[from] + second[data[3]];
}
__global__ void through_local(int* data, int from, int to) {
    int own[40];
    for (int i = 0; i < to; i++) own[i] = data[i % 4];
    data[0] = own[from];
}
__global__ void rotate(int* data, int, int) { data[threadIdx.x] = data[(threadIdx.x + 1) % blockDim.x]; }
__global__ void add_unsafely(int* data, int, int) { if (threadIdx.x == 0) data[0] += 1; }
__global__ void clear_and_add(int* data, int, int) {
    if (threadIdx.x == 0) data[0] = 0;
    atomicAdd(data, 1);
}
__global__ void rotate_in_warp(int* data, int, int synchronise) {
    __shared__ int cells[32];
    cells[threadIdx.x] = data[threadIdx.x];
    if (synchronise) __syncwarp();
    data[threadIdx.x] = cells[(threadIdx.x + 1) % 32];
}
__global__ void shuffle_with_the_absent(int* data, int, int) {
    if (threadIdx.x < 16) data[threadIdx.x] = __shfl_down_sync(0xffffffff, data[threadIdx.x], 1);
    __syncthreads();
}
}"""


@pytest.fixture
def cupy(soft_gpu, gpu):
    return gpu.xp


@pytest.mark.parametrize(
    ("kernel", "n_blocks", "n_threads", "indices", "fault"),
    [
        ("copy", 1, 1, (63, 0), None),
        ("copy", 1, 1, (64, 0), "out of bounds in global memory: 4 bytes at byte 256 of 256"),
        ("copy", 1, 1, (0, 64), "out of bounds in global memory"),
        ("copy", 1, 1, (-1, 0), "at byte -4 of 256"),
        ("copy", 1, 1, (0, 10**9), "out of bounds in global memory"),
        ("misaligned", 1, 1, (2, 0), "misaligned"),
        ("through_shared", 1, 1, (3, 3), None),
        ("through_shared", 1, 1, (3, 4), "out of bounds in shared memory"),
        ("through_local", 1, 1, (39, 40), None),
        ("through_local", 1, 1, (40, 40), "out of bounds in local memory"),
        ("rotate", 1, 64, (0, 0), "race in global memory"),
        ("add_unsafely", 1, 64, (0, 0), None),
        ("add_unsafely", 2, 64, (0, 0), "of another block"),
        ("clear_and_add", 1, 64, (0, 0), "an atomic operation after a write"),
        ("rotate_in_warp", 1, 32, (0, 1), None),
        ("rotate_in_warp", 1, 32, (0, 0), "race in shared memory"),
        ("shuffle_with_the_absent", 1, 32, (0, 0), "lanes that never come"),
        ("copy", 1, 1025, (0, 0), "CUDA refuses a block"),
    ],
)
def test_a_fault_is_caught_and_its_right_twin_is_not(soft_gpu, cupy, kernel, n_blocks, n_threads, indices, fault):
    def launch():
        data = cupy.zeros(64, np.int32)
        cupy.RawModule(code=FAULTY).get_function(kernel)((n_blocks,), (n_threads,), (data, *np.int32(indices)))

    if fault is None:
        launch()
        assert soft_gpu.launches()[-1] == kernel
    else:
        with pytest.raises(cupy.cuda.driver.CUDADriverError, match=fault):
            launch()
        (recorded,) = soft_gpu.take_faults()
        assert recorded.startswith(kernel)


@pytest.mark.parametrize("removed", [0, 1])
def test_a_barrier_removed_from_one_of_our_kernels_is_caught(soft_gpu, cupy, removed):
    def launch(source):
        scores, sums = cupy.zeros(300, np.uint16), cupy.zeros(100, np.int64)
        model, labels = cupy.zeros(100, np.int32), cupy.zeros(300, np.int32)
        search_of, costs = cupy.zeros(1, np.int64), cupy.ones(2, np.int64)
        arguments = scores, labels, model, search_of, labels, labels, costs, sums, *map(np.int32, (300, 1, 1))
        cupy.RawModule(code=source, options=COMPILE_OPTIONS).get_function("gather_sums")((1,), (256,), arguments)

    source = cuda_source("modules/logic.cu")
    launch(source)
    pieces = source.split("__syncthreads();")
    pieces[removed : removed + 2] = [pieces[removed] + pieces[removed + 1]]
    with pytest.raises(cupy.cuda.driver.CUDADriverError):
        launch("__syncthreads();".join(pieces))
    (fault,) = soft_gpu.take_faults()
    assert "gather_sums: race in shared memory" in fault


def test_an_unknown_instruction_is_named(soft_gpu, cupy):
    with pytest.raises(NotImplementedError, match=r"does not know `nanosleep\.u32"):
        cupy.RawKernel('extern "C" __global__ void nap() { __nanosleep(5); }', "nap")((1,), (1,), ())
    assert len(soft_gpu.take_faults()) == 1


def test_launches_copies_and_reads_are_counted(soft_gpu, cupy):
    soft_gpu.reset_counts()
    numbers = cupy.asarray(np.arange(5))
    assert soft_gpu.counts() == {"allocation": 1, "upload": 1}
    soft_gpu.reset_counts()
    assert int((numbers + numbers)[4]) == 8
    assert soft_gpu.counts() == {"allocation": 1, "launch": 1, "blocking read": 1}


def test_memory_runs_out_as_in_cupy(soft_gpu, cupy):
    soft_gpu.limit_allocations(1000)
    assert cupy.empty(1000, np.uint8).nbytes == 1000
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        cupy.empty(1001, np.uint8)


@pytest.mark.parametrize(
    ("call", "status", "words"),
    [
        ("malloc", 46, "busy or unavailable"),
        ("getDeviceCount", 35, "driver version is insufficient"),
        ("moduleLoadData", 209, "no kernel image"),
        ("launchKernel", 700, "illegal memory access"),
    ],
)
def test_the_driver_can_be_made_to_fail(soft_gpu, cupy, call, status, words):
    def work():
        data = cupy.asarray(np.int32([7, 0]))
        cupy.RawModule(code=FAULTY).get_function("copy")((1,), (1,), (data, *np.int32([0, 1])))
        return cupy.cuda.runtime.getDeviceCount(), data.tolist()

    soft_gpu.fail(call, status)
    with pytest.raises(RuntimeError, match=words):
        work()
    soft_gpu.repair()
    assert work() == (1, [7, 7])


def test_a_fault_that_another_process_hides_still_fails_the_test(soft_gpu, write):
    hiding = write(
        "hiding.py",
        f"""import contextlib, cupy, numpy
with contextlib.suppress(RuntimeError):
    cupy.RawModule(code={FAULTY!r}).get_function("copy")((1,), (1,), (cupy.zeros(1, "i"), *numpy.int32([1, 0])))""",
    )
    test = write("test_it.py", f"import subprocess\ndef test(gpu): subprocess.run({[sys.executable, str(hiding)]})")
    command = [sys.executable, "-m", "pytest", "-p", "tests.support.gpu_fixtures", test]
    finished = subprocess.run(command, cwd=test.parent, capture_output=True, text=True)
    assert finished.returncode == 1
    assert "copy: out of bounds in global memory" in finished.stdout
